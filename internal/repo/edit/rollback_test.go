package edit

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// container is a repository whose cart is a plain container with these lines under service.
func container(lines ...string) tree {
	return one.With(tree{cartFile: "name: cart\nservice:\n  image: cart:1\n  hosting: container\n  " + strings.Join(lines, "\n  ") + "\n"})
}

func rollBack(t *testing.T, now, then tree, environment string) (tree, *Edit) {
	t.Helper()
	target := Target{Key: cart, Environment: environment}
	if _, err := RequireManifestAt(then, target); err != nil {
		t.Fatal(err)
	}
	made, err := Make(now, environment, keys("shop/cart"), to(then, environment))
	if err != nil {
		t.Fatal(err)
	}
	result := now.With(nil)
	for _, file := range made.Files {
		data, _ := file.Read()
		result[file.Path] = string(data)
	}
	return result, made
}

func TestARollbackRestoresEveryFieldInEitherDirection(t *testing.T) {
	const plain = "command: [run]"
	for _, lines := range [][2]string{
		{"command: [run, --fast]", plain},
		{"args: [--config, /etc/a.yaml]"},
		{"ports: [{name: grpc, port: 5000, protocol: grpc}]", "ports: [{name: web, port: 80}, {name: dns, port: 53, protocol: udp}]"},
		{"resources: {requests: {cpu: 100m}, limits: {example.com/gpu: 1}}", "resources: {instanceType: large}"},
		{"readiness: {path: /up, headers: {X-Y: z}}", "readiness: {grpc: true}"},
		{"liveness: {}", "liveness: {path: /live, period: 5s}"},
		{"startup: {command: [check]}"},
		{"security: {restricted: true, capabilities: [NET_BIND_SERVICE]}", "security: {readOnly: true, user: 0}"},
		{"files: {/etc/a.yaml: {content: x}, /tmp: {scratch: true}}", "files: {/etc/a.yaml: {secret: s, key: k}}"},
		{"envFrom: [{secret: shop}]"},
		{"init: [{name: m, image: m:7, command: [up], once: true}]", "rollout: {autoRollback: false}"},
		{"init: [{name: m, command: [up]}]\n  rollout: {autoRollback: true}", "init: [{name: m, command: [up]}]"},
		{"stopTimeout: 0s", "stopTimeout: 1m"},
		{"serviceAccount: {annotations: {iam.example.com/role: a}}"},
		{"http: false\n  schedule: {cron: '0 3 * * *', timezone: UTC}", "http: false"},
		{"pod: {spec: {nodeSelector: {kubernetes.io/os: linux}}}", "pod: {metadata: {annotations: {a.b/c: d}}, spec: {priorityClassName: high}}"},
		{"pod: {spec: {containers: [{name: cart, workingDir: /a, stdin: true}]}}", "pod: {spec: {containers: [{name: cart, workingDir: /b}]}}"},
	} {
		versions := []tree{container(lines[0]), container(lines[1]), container(plain)}
		if lines[1] == "" || lines[1] == plain {
			versions = []tree{versions[0], versions[2]}
		}
		for i, now := range versions {
			for j, then := range versions {
				if i == j {
					continue
				}
				t.Run("", func(t *testing.T) {
					t.Logf("from:\n%s\nto:\n%s", now[cartFile], then[cartFile])
					result, made := rollBack(t, now, then, "default")
					got, _ := ManifestAt(result, Target{cart, "default"})
					want, _ := ManifestAt(then, Target{cart, "default"})
					if got.Digest != want.Digest || len(made.Notes) > 0 {
						t.Errorf("got %q and:\n%s", made.Notes, result[cartFile])
					}
				})
			}
		}
	}
}

func TestARollbackWritesOnlyWhatIsNeededAndKeepsComments(t *testing.T) {
	then := container("args:", "  - --size=1 # see the runbook", "liveness:", "  path: /live")
	result, _ := rollBack(t, container("args:", "  - --size=2 # see the runbook", "  - --new"), then, "default")
	if diff := cmp.Diff(then, result); diff != "" {
		t.Error(diff)
	}
}

func TestARollbackRestoresAMountedFileAndNobodyElses(t *testing.T) {
	const (
		mount   = "files: {/etc/a.conf: {from: files/a.conf}}"
		ownCopy = "files/shop/cart/default/a.conf"
	)
	before, after := tree{"files/a.conf": "old\n"}, tree{"files/a.conf": "new\n"}
	sharer := tree{"projects/mail/relay.yaml": "{name: relay, service: {image: relay:1, " + mount + "}}"}
	both := tree{"files/a.conf": "old\n", "files/b.conf": "new\n"}
	inline := func(text string) tree {
		return container("files:", "  /etc/a.conf:", "    content: | # tuned", "      "+text, "      end")
	}
	for name, c := range map[string]struct{ now, then, want tree }{
		"its own file": {container(mount).With(after), container(mount).With(before), container(mount).With(before)},
		"a file that is still there": {
			container("files: {/etc/a.conf: {from: files/b.conf}}").With(both), container(mount).With(both), container(mount).With(both),
		},
		"a file that another project mounts": {
			container(mount).With(after).With(sharer), container(mount).With(before).With(sharer),
			container("files: {/etc/a.conf: {from: " + ownCopy + "}}").With(after).With(sharer).With(tree{ownCopy: "old\n"}),
		},
		"bytes that are no text": {container(mount).With(after), container(mount).With(tree{"files/a.conf": "\xff\x00"}), container(mount).With(tree{"files/a.conf": "\xff\x00"})},
		"text in the descriptor": {inline("new"), inline("old"), inline("old")},
	} {
		t.Run(name, func(t *testing.T) {
			result, _ := rollBack(t, c.now, c.then, "default")
			if diff := cmp.Diff(c.want, result); diff != "" {
				t.Error(diff)
			}
		})
	}

	t.Run("a file that another environment mounts", func(t *testing.T) {
		now := two.With(container(mount)).With(after)
		result, made := rollBack(t, now, now.With(before), "prod")
		want := now.With(tree{
			"files/shop/cart/prod/a.conf": "old\n",
			prodFile:                      "services:\n  cart:\n    service:\n      files:\n        /etc/a.conf:\n          from: files/shop/cart/prod/a.conf\n",
		})
		if diff := cmp.Diff(want, result); diff != "" || len(made.Plans) != 1 {
			t.Errorf("%d plans; %s", len(made.Plans), diff)
		}
		if overridden := made.Plans[0].Services[0].Overridden; len(overridden) > 0 {
			t.Errorf("the descriptor, which was not edited, is shown as an edit that loses: %v", overridden)
		}
	})
}

func TestARollbackEmptiesAListThatASharedDescriptorGained(t *testing.T) {
	then := two.With(container("port: 8080"))
	now := two.With(container("command: [serve]", "args: [--new-flag]", "ports: [{name: grpc, port: 5000, protocol: grpc}]", "init: [{name: m, command: [up]}]"))
	result, made := rollBack(t, now, then, "prod")
	got, _ := ManifestAt(result, Target{cart, "prod"})
	want, _ := ManifestAt(then, Target{cart, "prod"})
	if got.Digest != want.Digest || len(made.Notes)+len(made.Plans[0].Warnings) > 0 || result[cartFile] != now[cartFile] {
		t.Errorf("got %q, %v and:\n%s", made.Notes, made.Plans[0].Warnings, result[prodFile])
	}
}
