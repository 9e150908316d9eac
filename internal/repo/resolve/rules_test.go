package resolve

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// withService is a descriptor whose line 4 is the first of body.
func withService(body string) tree {
	return tree{cartFile: cartYAML + "  " + strings.ReplaceAll(body, "\n", "\n  ") + "\n"}
}

func TestEachRuleNamesThePlaceAndTheFix(t *testing.T) {
	const web = "\nhosting: web"
	const storage = "%s…set provisionObjectStorage: true"
	for body, want := range map[string]string{
		"runtime: 0.14":                             `4:12: runtime cannot be "0.14"…such as 0.14.0`,
		"hosting: procss":                           `4:12: …did you mean "process"?`,
		"hosting: process":                          `4:3: process hosting needs…set protocol`,
		"hosting: wasm":                             `4:3: wasm hosting needs…set protocol`,
		"protocol: 1.2":                             `4:3: protocol is only for process and wasm`,
		"protocol: 1\nhosting: wasm":                `4:13: protocol cannot be "1"`,
		"http: false" + web:                         `4:3: web hosting always serves HTTP`,
		"http: false\nhosting: wasm\nprotocol: 1.0": `4:3: wasm hosting always serves HTTP`,
		"http: no":                                  `4:9: http cannot be "no": write true or false`,
		`http: "false"`:                             `4:9: …remove the quotes`,
		"port: 0\nhttp: false":                      `4:9: …from 1 to 65535`,
		"port: 65536":                               `4:9: …from 1 to 65535`,
		"port: 80.5":                                `4:9: …whole number`,
		"port: 1e999":                               `4:9: …whole number`,
		`port: "80"`:                                `4:9: …remove the quotes`,
		"port: 0x50":                                `4:9: …decimal digits`,
		"port: 8_080":                               `4:9: …decimal digits`,
		"port: [80]":                                `4:9: port must be a single value, and is a list`,
		"prot: 80":                                  `4:3: the key "prot" is unknown in service: did you mean "port"?`,
		"Port: 80":                                  `4:3: …did you mean "port"?`,
		"image_pull_secret: a":                      `4:3: …did you mean "imagePullSecret"?`,
		"minInstances: 2":                           `4:3: …move it under resources.autoscaling`,
		"rollout: {maxSurge: 1}":                    `4:13: …write service.rollout.maxExtra`,
		"limits: {cpu: 1}":                          `4:3: …move it under resources`,
		"replicas: 2":                               `4:3: …write service.resources.autoscaling.minInstances`,
		"paused: true":                              `4:3: …environments/<environment>.yaml`,
		"image: cart:2":                             `4:3: the key "image" is on line 3 and again on line 4`,
		"resources: large":                          `4:14: resources must be a map`,
		"resources: {instanceType: huge}":           `4:29: …choose from small, medium, large`,
		"resources: {process: {cpu: 1}}":            `4:25: …needs both cpu and memory`,
		"resources: {process: {cpu: 9, memory: 1Gi}}":     `4:30: …up to 8`,
		"resources: {process: {cpu: 1, memory: 1G}}":      `4:41: …in Ki, Mi, Gi or Ti`,
		"resources: {autoscaling: {minInstances: 010}}":   `4:43: …is ambiguous…remove the leading zero`,
		"resources: {autoscaling: {minInstances: 0}}":     `4:43: …from 1 to`,
		"resources: {autoscaling: {minInstances: 11}}":    `4:29: …raise maxInstances`,
		"resources: {autoscaling: {targetCpuPercent: 0}}": `4:47: …from 1 to 100`,

		"env: {A: b}":       `4:8: env must be a list…- {name: NAME, value: text}`,
		"env: [A=b]":        `4:9: env[0] is a single value`,
		"env: [{name: A}]":  `4:9: the variable A has neither`,
		"env: [{value: b}]": `4:9: env[0] has no name`,
		"env: [{name: A, value: b, secretKeyRef: {name: s, key: k}}]":       `4:9: the variable A has both`,
		"env: [{name: 1A, value: b}]":                                       `4:16: env[0].name is not a variable's name`,
		"env: [{name: POD_IP, value: b}]":                                   `4:16: …which the platform sets`,
		"env: [{name: ANKKA_SECRET_VERSIONS_KEPT, value: b}]":               `4:16: …which the platform sets`,
		`env: [{name: A, value: "\0"}]`:                                     `4:26: …NUL`,
		"env: [{name: A, valueFrom: {}}]":                                   `4:19: …write secretKeyRef`,
		"env: [{name: A, secretKeyRef: {name: s}}]":                         `4:33: env[0].secretKeyRef has no key`,
		"env: [{name: A, secretKeyRef: {name: s, key: a/b}}]":               `4:48: …cannot be "a/b"`,
		"env: [{name: A, secretKeyRef: {name: a-storage, key: k}}]":         `4:40: …keeps such names`,
		"env: [{name: A, secretKeyRef: {name: ankka-db-x, key: k}}]":        `4:40: …keeps such names`,
		"env: [{name: A, secretKeyRef: {name: a.b, key: k}}]":               `4:40: …with no dot`,
		"env:\n- {name: A, value: b}\n- {name: A, value: b}":                `6:5: the variable "A" is on line 5 and again on line 6`,
		"env: [{name: A, value: $(B)}, {name: B, value: $(A)}]":             `4:9: …cycle: A -> B -> A`,
		"env: [{name: PORT, value: 1}]" + web:                               `4:9: a web service cannot set PORT`,
		"env: [{name: ANKKA_DB_HOST, value: h}]" + web:                      `4:9: a web service cannot set ANKKA_DB_HOST`,
		"env: [{name: ANKKA_DB_HOST, value: h}]\ndatabase: none":            `4:9: …and database is none`,
		"env: [{name: ANKKA_S3_X, value: h}]\nprovisionObjectStorage: true": `4:9: …supplies an object store`,

		"labels: {a b: c}":                          `4:12: a key of labels cannot be "a b"`,
		"labels: {a: b c}":                          `4:15: labels.a cannot be "b c"…make it an annotation`,
		"annotations: {Big.com/a: b}":               `4:17: a key of annotations has a prefix that`,
		"database: supplied":                        `4:13: …choose from none, platform`,
		"grpc: true" + web:                          `4:3: grpc is only for embedded`,
		"grpc: true\nport: 9090":                    `5:3: port and grpcPort are both 9090`,
		"grpc: true\nruntime: 0.9.9":                `5:3: …0.10.0 or later`,
		"runtime: 0.14.0" + web:                     `4:3: …remove runtime`,
		"port: 7627" + web:                          `4:3: …proxy uses port 7627`,
		"port: 8080" + web:                          `4:3: port and processPort are both 8080`,
		"processPort: 17355" + web:                  `4:3: the platform uses port 17355`,
		"processPort: 3000":                         `4:3: processPort is only for web`,
		"callers: [a]":                              `4:3: callers is only for web`,
		"callers: a" + web:                          `4:12: callers must be a list`,
		"callers: [a/b/c]" + web:                    `4:13: …write service, project/service or *`,
		"callers: [a, a]" + web:                     `4:16: the caller "a" is on line 4 and again`,
		"mounts: [{path: /a, service: a}]":          `4:3: mounts is only for web`,
		"mounts: [{path: /, service: a}]" + web:     `4:19: mounts[0].path cannot be "/"`,
		"mounts: [{path: /a/, service: a}]" + web:   `4:19: …no trailing /`,
		"mounts: [{path: /a, service: cart}]" + web: `4:3: the service mounts itself`,
		"mounts: [{path: /a/b, service: a}, {path: /a, service: a}]" + web: `4:12: the mount /a/b is inside /a`,

		"exposeObjectStorage: true":                    fmt.Sprintf(storage, "4:3: exposeObjectStorage"),
		"objectStorageOrigins: ['*']":                  fmt.Sprintf(storage, "4:3: objectStorageOrigins"),
		"objectStorageCredential: false":               fmt.Sprintf(storage, "4:3: objectStorageCredential"),
		"objectStorageVersionAgeDays: 3":               fmt.Sprintf(storage, "4:3: objectStorageVersionAgeDays"),
		"objectStorageOrigins: ['https://a.example/']": `4:26: …with no path`,
		"buckets: [{name: A}]":                         `4:20: buckets[0].name cannot be "A"`,
		"buckets: [{name: a}, {name: a}]":              `4:24: the bucket "a" is on line 4 and again`,
		"buckets: [{name: a, origins: ['*']}]":         `4:13: …set exposure: signed`,
		"buckets: [{name: a, exposure: public, supplied: {endpoint: 'https://s3.example', region: r, bucket: b, credential: c}}]": `4:13: …remove exposure`,

		"imagePullSecret: Registry":                                                            `4:20: imagePullSecret cannot be "Registry"`,
		"readiness: {path: healthz}":                                                           `4:21: …such as /healthz`,
		"readiness: {path: /h}\nhttp: false":                                                   `4:3: …set readiness.port`,
		"init: [{name: a, command: run now}]":                                                  `4:29: init[0].command must be a list`,
		"init: [{name: a, command: []}]":                                                       `4:10: the init step a has no program`,
		"init: [{name: a, command: [b], timeout: 30}]":                                         `4:43: …with a unit`,
		"rollout: {maxExtra: 0}":                                                               `4:13: …both 0`,
		"rollout: {deadline: 0s}":                                                              `4:13: …fails every rollout`,
		"scaling: {stabilization: {up: 5s}}":                                                   `4:29: scaling has nothing to follow`,
		"scaling: {cpuPercent: 5, stabilization: {down: 2h}}":                                  `4:44: …at most 1h`,
		"scaling: {metrics: [{name: m, target: 0}]}":                                           `4:41: …from 0.001`,
		"scaling: {queues: [{name: q}]}":                                                       `4:22: scaling.queues[0] has no perInstance`,
		"scaling: {schedules: [{from: 8:00, to: 09:00, minimum: 2}]}":                          `4:32: …from 00:00 to 23:59`,
		"scaling: {schedules: [{days: workdays, from: 08:00, to: 09:00, minimum: 2}]}":         `4:32: …write daily, weekdays`,
		"scaling: {schedules: [{timezone: Europe/Espoo, from: 08:00, to: 09:00, minimum: 2}]}": `4:36: …IANA name`,
	} {
		t.Run(body, func(t *testing.T) {
			wantProblems(t, problemsIn(resolveTree(t, withService(body))), cartFile+":"+want)
		})
	}
}

func TestAllProblemsComeAtOnceAndNoneFollowsFromAnother(t *testing.T) {
	const file = "name: cart\nservice:\n  imgae: cart:1\n  port: 0\n  hosting: process\n  labels: {a: b c}\n"
	wantProblems(t, problemsIn(resolveTree(t, tree{cartFile: file})), `:3:3: …did you mean "image"?`, ":4:9: port", ":5:3: process hosting", ":6:15: labels.a")
	wantProblems(t, problemsIn(resolveTree(t, tree{cartFile: "name: cart\nservice: {}"})), ":1:1: the service has no image")
	wantProblems(t, problemsIn(resolveTree(t, tree{cartFile: "name: cart\nservice: {image: ''}"})), `:2:18: image cannot be ""`)
	wantProblems(t, problemsIn(resolveTree(t, tree{cartFile: "name: cart\nservice:\nimage: a:1"})), ":1:1: a descriptor has no service", ":3:1: …move it under service")
}

func TestNamesAtTheirLimits(t *testing.T) {
	named := func(project, name, body string) []string {
		return problemsIn(resolveTree(t, tree{"projects/" + project + "/a.yaml": fmt.Sprintf("name: %s\nservice: {image: a:1, %s}", name, body)}))
	}
	letters := func(n int) string { return strings.Repeat("a", n) }
	wantProblems(t, named(letters(46), letters(63), ""))
	wantProblems(t, named("shop", letters(64), ""), ":1:7: name has 64 characters: shorten it to 63")
	wantProblems(t, named(letters(47), "a", ""), ":1:1: …folder has 47 characters")
	wantProblems(t, named("shop", letters(52), "grpc: true"))
	wantProblems(t, named("shop", letters(53), "grpc: true"), "at most 52 characters")
	wantProblems(t, named("shop", "1a", ""), "starting with a letter")
	for _, project := range []string{"platform", "local", "cloud-provider", "machine", "a-rehearsal"} {
		wantProblems(t, named(project, "a", ""), "which the platform reserves")
	}
}

func TestSizesThatKubernetesWouldRefuse(t *testing.T) {
	text := func(kib int) string { return strings.Repeat("x", kib<<10) }
	wantProblems(t, problemsIn(resolveTree(t, withService("annotations: {a: "+text(249)+"}"))))
	wantProblems(t, problemsIn(resolveTree(t, withService("annotations: {a: "+text(251)+"}"))), "keep them under 250 KiB")
	wantProblems(t, problemsIn(resolveTree(t, withService("env: [{name: A, value: "+text(128)+"}]"))), "is over 127 KiB")
	body := "env:"
	for i := range 5 {
		body += fmt.Sprintf("\n- {name: A%d, value: %s}", i, text(110))
	}
	wantProblems(t, problemsIn(resolveTree(t, withService(body))), "keep it under 512 KiB")
}

func TestNamesAreJudgedAsKubernetesJudgesThem(t *testing.T) {
	words := []string{"", "a", "A", "1", "-", "_", ".", "/", " ", "é", "a.b", strings.Repeat("a", 62)}
	for _, a := range words {
		for _, b := range words {
			for _, c := range words {
				text := a + b + c
				agree := func(what, ours string, theirs []string) {
					if (ours == "") != (len(theirs) == 0) {
						t.Errorf("%s %q: we say %q, and Kubernetes %q", what, text, ours, theirs)
					}
				}
				agree("label key", qualifiedName(text), validation.IsQualifiedName(text))
				agree("label value", labelValue(text), validation.IsValidLabelValue(text))
				agree("Secret", secretName(text), validation.IsDNS1123Subdomain(text))
				agree("service", serviceName(text), validation.IsDNS1035Label(text))
				agree("variable", variableName(text), validation.IsEnvVarName(text))
				agree("Secret's key", secretKey(text), validation.IsConfigMapKey(text))
			}
		}
	}
}

func TestRuntimeAndProtocolAgainstThePlatform(t *testing.T) {
	for body, want := range map[string]string{
		"runtime: 0.14.9+build":            "",
		"runtime: 0.13.0-rc1":              "",
		"runtime: 0.12.0":                  "runtime 0.12.0 cannot run on platform 0.14.0",
		"runtime: 0.15.0":                  "runtime 0.15.0 cannot run on platform 0.14.0",
		"runtime: 1.14.0":                  "runtime 1.14.0 cannot run on platform 0.14.0",
		"hosting: process\nprotocol: 1.9":  "",
		"hosting: process\nprotocol: 1.22": "",
		"hosting: process\nprotocol: 1.30": "protocol 1.30 cannot run on a platform that speaks 1.22",
		"hosting: process\nprotocol: 2.0":  "protocol 2.0 cannot run on a platform that speaks 1.22",
	} {
		if got, _, _ := strings.Cut(only(t, resolveTree(t, withService(body))).Refusal, ","); got != want {
			t.Errorf("%q: refusal %q, want %q", body, got, want)
		}
	}
	newer := tree{RootFile: "platform: {version: 0.12.0}\nenvironments: {default: {platform: {version: 0.16.0}}}", "projects/shop/environments/default.yaml": ""}
	if got := only(t, resolveTree(t, withService("runtime: 0.15.0").with(newer))).Refusal; got != "" {
		t.Errorf("on the environment's own platform: %s", got)
	}
}

func TestProblemsNeverQuoteAVariablesValue(t *testing.T) {
	const secret = "hunter2"
	for _, body := range []string{
		"env: {PASSWORD: %s}", "env: PASSWORD=%s", "env: [PASSWORD=%s]", "env: [{PASSWORD: %s}]", "env: [{name: PASSWORD=%s}]",
		"env: [{name: A, value: x,%s}]", "env: [{name: A, value:%s}]", "env: [{name: A, value: {%s}}]", "env: [{name: A, value: [%s]}]",
		"env: [{name: A, value: *%s}]", "env: [{name: A, value: !%s }]", "env: [{name: A, value: '%s}]", `env: [{name: A, value: "\%s"}]`,
		"env: [{name: A, value: %s, value: %[1]s}]", "env: [{name: A, value: %s$(A)}]", "env: [{name: B, value: %s}]",
		"env: [{name: A, secretKeyRef: %s}]", "env: [{name: POD_IP, value: %s}]",
	} {
		files := withService(fmt.Sprintf(body, secret)).with(tree{"layers/a.yaml": "precedence: 100\nservice: {env: [{name: B, value: x" + secret + "}]}"})
		if problems := strings.Join(problemsIn(resolveTree(t, files)), "\n"); problems == "" || strings.Contains(problems, secret) {
			t.Errorf("%s gives %q", body, problems)
		}
	}
}

func TestAnkkasOwnDescriptorsRunUnchanged(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Data(t, "ankka/descriptors"), "*.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d descriptors: %v", len(paths), err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if m := only(t, resolveTree(t, tree{"projects/shop/service.json": string(data)})); m.Refusal != "" {
				t.Error(m.Refusal)
			}
		})
	}
}

func TestEveryTagNamesARule(t *testing.T) {
	var walk func(s *shape.Shape)
	walk = func(s *shape.Shape) {
		if s.Elem != nil {
			walk(s.Elem)
		}
		for _, f := range s.Fields {
			for _, rule := range []string{f.Check, f.Keys} {
				if rule != "" && textRules[rule] == nil {
					t.Errorf("%s names the rule %s, which does not exist", f.Name, rule)
				}
			}
			walk(f.Shape)
		}
	}
	for _, format := range formatShapes {
		walk(format)
	}
}
