package resolve

import (
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

// withContainer is withService for container hosting.
func withContainer(body string) tree { return withService(body + "\nhosting: container") }

func newRecipient(t *testing.T) string {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	return key.Recipient().String()
}

func TestEachRuleOfAContainerNamesThePlaceAndTheFix(t *testing.T) {
	for body, want := range map[string]string{
		"runtime: 0.14.0":     `4:3: a container service has no ankka runtime`,
		"command: run now":    `4:12: command must be a list`,
		`command: [""]`:       `4:3: command has no program`,
		"livenessProbe: {}":   `4:3: …write service.liveness`,
		"nodeSelector: {}":    `4:3: …under service.pod.spec`,
		"ports: [{port: 80}]": `4:11: ports[0] has no name`,
		"ports: [{name: a, port: 80, protocol: TCP}]":         `4:41: …did you mean "tcp"?`,
		"ports: [{name: a, port: 80}, {name: a, port: 81}]":   `4:32: the port "a" is on line 4 and again`,
		"ports: [{name: a, port: 80}, {name: b, port: 80}]":   `4:32: the port "80" is on line 4 and again`,
		"port: 80\nports: [{name: a, port: 80}]":              `4:3: ports takes the place of port`,
		"resources: {instanceType: small, limits: {cpu: 1}}":  `4:15: resources.limits takes the place of resources.instanceType`,
		"resources: {limits: {memory: 1GB}}":                  `4:32: …such as 100m`,
		"resources: {limits: {memory: -1}}":                   `4:32: …not negative`,
		"resources: {limits: {memory: 1e999999999}}":          `4:32: …such as 100m`,
		"resources: {limits: {gpu: 1}}":                       `4:24: …such as nvidia.com/gpu`,
		"resources: {requests: {cpu: 2}, limits: {cpu: 1}}":   `4:26: cpu has a request of 2, above its limit of 1`,
		"resources: {requests: {nvidia.com/gpu: 1}}":          `4:26: …a limit that equals its request`,
		"liveness: {path: /, grpc: true}":                     `4:23: liveness takes one of path, grpc and command`,
		"liveness: {}\nhttp: false":                           `4:3: …set liveness.port`,
		"liveness: {successThreshold: 2}":                     `4:14: …takes only 1`,
		"startup: {period: 0s}":                               `4:13: …write 1s or more`,
		"readiness: {headers: {A: b}}":                        `4:25: …set readiness.path`,
		"readiness: {path: /, headers: {A b: c}}":             `4:34: a key of readiness.headers`,
		"security: {restricted: true, user: 0}":               `4:32: …cannot run as root`,
		"security: {restricted: true, capabilities: [CHOWN]}": `4:32: …only NET_BIND_SERVICE`,
		"files: {etc/a: {content: b}}":                        `4:11: …write an absolute path`,
		"files: {/a/: {content: b}}":                          `4:11: …no trailing /`,
		"files: {/.sorsa/a: {content: b}}":                    `4:11: …the platform mounts /.sorsa`,
		"files: {/a: text}":                                   `4:15: files./a must be a map`,
		"files: {/a: {}}":                                     `4:11: the file /a takes exactly one of`,
		"files: {/a: {content: b, scratch: true}}":            `4:11: the file /a takes exactly one of`,
		"files: {/a: {content: b, key: k}}":                   `4:11: …add secret, or remove key`,
		"files: {/a: {binary: '!'}}":                          `4:24: …is not base64`,
		"files: {/a: {from: ../a}}":                           `4:22: …name a file under files/`,
		"files: {/a: {from: files/../sorsa.yaml}}":            `4:22: …name a file under files/`,
		"files: {/a: {secret: ankka-db-app}}":                 `4:24: …keeps such names`,
		"files: {/a: {secret: s}, /a/b c: {content: x}}":      `4:28: /a/b c is inside /a`,
		"env: [{name: A, sealed: aHVudGVyMg==}]":              `4:27: env[0].sealed is not sealed…set-secret`,
		"env: [{name: A, sealed: ''}]":                        `4:9: the variable A has neither`,
		"envFrom: [{prefix: A}]":                              `4:13: …exactly one of secret and configMap`,
		"stopTimeout: 60":                                     `4:16: …with a unit`,
		"init: [{name: a, command: [b], image: 'A/B/c:1'}]":   `4:41: …in lower case`,
		"schedule: {cron: every day}":                         `4:20: …write minute, hour, day, month and weekday`,
		"schedule: {cron: TZ=UTC}":                            `4:20: …set schedule.timezone`,
		"schedule: {cron: 0 0 30 2 *}":                        `4:20: …that day never comes`,
		"schedule: {timezone: Europe/Helsinki}":               `4:14: …set schedule.cron`,

		"schedule: {cron: '@daily'}\nscaling: {cpuPercent: 50}":      `5:13: a scheduled service runs one pod at a time`,
		"env: [{name: ANKKA_DB_HOST, value: h}]\ndatabase: platform": `4:9: …and database is platform`,
	} {
		t.Run(body, func(t *testing.T) {
			wantProblems(t, problemsIn(resolveTree(t, withContainer(body))), cartFile+":"+want)
		})
	}
	wantProblems(t, problemsIn(resolveTree(t, withService("ports: [{name: a, port: 80}]"))), "ports is only for container hosting")
	wantProblems(t, problemsIn(resolveTree(t, withService("schedule: {cron: '@daily'}"))), "schedule is only for container hosting")
	exposed := tree{stateFile: "services: {cart: {exposed: true}}"}
	wantProblems(t, problemsIn(resolveTree(t, withContainer("ports: [{name: a, port: 1, protocol: tcp}]").with(exposed))), "has no http or grpc port")
	wantProblems(t, problemsIn(resolveTree(t, withContainer("schedule: {cron: '@daily'}").with(exposed))), "runs on a schedule")
}

func TestAContainerIsDigestedByWhatItAsksFor(t *testing.T) {
	for body, want := range map[string]string{
		"database: none\nstopTimeout: 30s\nsecurity: {readOnly: false}\npod: {}": ``,

		"resources: {instanceType: small}":                             `,"resources":{"instanceType":"small"}`,
		"resources: {requests: {cpu: 0.10, memory: 1024Mi}}":           `,"resources":{"requests":{"cpu":"100m","memory":"1Gi"}}`,
		"security: {user: 0}":                                          `,"security":{"user":0}`,
		"stopTimeout: 0s":                                              `,"stopTimeout":"0s"`,
		"liveness: {period: 10s, timeout: 1s, failureThreshold: 3}":    `,"liveness":{"port":9000}`,
		"ports: [{name: a, port: 80, targetPort: 80, protocol: http}]": `,"ports":[{"name":"a","port":80}]`,

		"ports: [{name: a, port: 1}, {name: b, port: 2, targetPort: 3, protocol: grpc}]\nreadiness: {grpc: true}": `,"ports":[{"name":"a","port":1},{"name":"b","port":2,"protocol":"grpc","targetPort":3}],"readiness":{"grpc":true,"port":3}`,
	} {
		m := only(t, resolveTree(t, withContainer(body)))
		checkRoundTrip(t, m)
		want = `{"name":"cart","project":"shop","service":{"hosting":"container","image":"cart:1"` + want + "}}"
		if got := string(manifest.Canonical(cart, m.Service)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", body, got, want)
		}
	}
}

func TestAContainerMayUseTheNamesThatAnkkaKeeps(t *testing.T) {
	files := withService("env: [{name: POD_IP, value: a}, {name: B, secretKeyRef: {name: photo-storage, key: k}}]")
	wantProblems(t, problemsIn(resolveTree(t, files)), "which the platform sets", "keeps such names")
	only(t, resolveTree(t, files.with(tree{projectFile: "service: {hosting: container}"})))
}

func TestASealedValueIsCheckedForFormAlone(t *testing.T) {
	text, err := sealed.Seal([]string{newRecipient(t)}, "another-project", []byte("hunter2"))
	if err != nil {
		t.Fatal(err)
	}
	files := withContainer("env: [{name: API_KEY, sealed: " + text + "}]\nfiles: {/key: {sealed: " + text + "}}")
	m := only(t, resolveTree(t, files))
	checkRoundTrip(t, m)
	if m.Service.Env[0].Sealed != text || m.Service.Files["/key"].Sealed != text {
		t.Errorf("got %+v", m.Service)
	}
	wantProblems(t, warningsIn(t, DefaultEnvironment, files))
	if problems := problemsIn(resolveTree(t, withContainer("env: [{name: A, sealed: hunter2}]"))); len(problems) != 1 || strings.Contains(problems[0], "hunter2") {
		t.Errorf("got %q", problems)
	}
}

func TestAnEnvironmentsOwnSealToWins(t *testing.T) {
	shared, first, second := newRecipient(t), newRecipient(t), newRecipient(t)
	files := tree{RootFile: "sealTo: " + shared + "\nenvironments: {staging: {}, prod: {sealTo: [" + first + ", " + second + "]}}"}
	for environment, want := range map[string]string{"staging": shared, "prod": first + second} {
		r := New(environment)
		if apply(t, r, files); strings.Join(r.SealTo(), "") != want {
			t.Errorf("%s seals to %q", environment, r.SealTo())
		}
	}
	problems := problemsIn(resolveTree(t, tree{RootFile: "sealTo: AGE-SECRET-KEY-1PRIVATE"}))
	if wantProblems(t, problems, "sorsa.yaml:1:9: …not an age public key"); strings.Contains(strings.Join(problems, ""), "PRIVATE") {
		t.Errorf("the key is quoted: %q", problems)
	}
}

func TestAHostnameIsUniqueInTheEnvironment(t *testing.T) {
	const blogState = "projects/blog/environments/default.yaml"
	files := tree{
		RootFile: "platform: {baseDomain: apps.example.com}", cartFile: cartYAML, "projects/blog/web.yaml": "name: web\nservice: {image: web:1}",
		stateFile: "services: {cart: {exposed: true, hostnames: [www.example.com, example.com]}}",
	}
	r := New(DefaultEnvironment)
	apply(t, r, files)
	if got, _ := r.Explain(cart); strings.Join(got.Manifest.State.Hostnames, " ") != "example.com www.example.com" ||
		got.Provenance["state.hostnames"].File != stateFile || got.Manifest.Digest != only(t, resolveTree(t, tree{cartFile: cartYAML})).Digest {
		t.Errorf("got %+v", got)
	}
	wantProblems(t, problemsIn(apply(t, r, tree{blogState: "services: {web: {hostnames: [example.com]}}"})),
		blogState+":1:30: blog/web and shop/cart would both answer at the hostname example.com", stateFile+":1:63: shop/cart and blog/web")
	wantProblems(t, problemsIn(apply(t, r, tree{blogState: "services: {web: {hostnames: [cart-shop.apps.example.com]}}"})),
		blogState+":1:30: blog/web and shop/cart would both answer")
	if got := summary(apply(t, r, tree{stateFile: gone})); got != "blog/web shop/cart" {
		t.Errorf("once the rival is not exposed: %s", got)
	}
	for hostname, want := range map[string]string{"Example.com": "lower-case", "localhost": "a whole name", "10.0.0.1": "a whole name", "a.b, a.b": "and again", "https://a.b": "lower-case"} {
		wantProblems(t, problemsIn(resolveTree(t, files.with(tree{stateFile: "services: {cart: {hostnames: [" + hostname + "]}}"}))), stateFile+":1:…"+want)
	}
}

func TestABrokenEnvironmentFileKeepsItsHostnames(t *testing.T) {
	const (
		blogState = "projects/blog/environments/default.yaml"
		claim     = "services: {cart: {exposed: true, hostnames: [example.com]}}"
	)
	r := New(DefaultEnvironment)
	apply(t, r, tree{cartFile: cartYAML, stateFile: claim, "projects/blog/web.yaml": "name: web\nservice: {image: web:1}"})
	apply(t, r, tree{stateFile: claim + "\nstray: key"})
	wantProblems(t, problemsIn(apply(t, r, tree{blogState: "services: {web: {exposed: true, hostnames: [example.com]}}"})),
		blogState+":1:45: blog/web and shop/cart would both answer", stateFile+":2:1: …is unknown")
}
