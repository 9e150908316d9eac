package resolve

import (
	"strings"
	"testing"
)

func TestASettingWithNoEffectGetsAWarning(t *testing.T) {
	const process = "resources: {process: {cpu: 1, memory: 4Gi}}"
	for body, want := range map[string]string{
		process:                    "4:25: resources.process has no effect without process hosting",
		process + "\nhosting: web": "4:25: resources.process has no effect",

		"resources: {autoscaling: {maxInstances: 5}}":      "4:29: …maxInstances has no effect without scaling",
		"resources: {autoscaling: {targetCpuPercent: 50}}": "4:29: …write scaling.cpuPercent",
		"hosting: wasm\nprotocol: 1.0":                     "4:3: sorsa-operator does not support wasm",
		"mounts: [{path: /a, service: a}]\nhosting: web":   "4:3: sorsa-operator does not support mounts",
		"port: 80\nhttp: false":                            "4:3: port has no effect with http: false",
		"grpcPort: 81":                                     "4:3: grpcPort has no effect without grpc",
		"init: [{name: a, command: [a], timeout: 1h}]":     "4:3: the step a may take 1h, but the rollout fails after 10m",

		"scaling: {schedules: [{from: 08:00, to: 09:00, minimum: 20}]}": "4:13: …asks for 20 instances, and gets maxInstances, which is 10",
	} {
		t.Run(body, func(t *testing.T) {
			wantProblems(t, warningsIn(t, DefaultEnvironment, withService(body)), cartFile+":"+want)
		})
	}
	wantProblems(t, warningsIn(t, DefaultEnvironment, withService(process+"\nhosting: process\nprotocol: 1.0")))
	wantProblems(t, warningsIn(t, DefaultEnvironment, withService("resources: {autoscaling: {minInstances: 3, maxInstances: 3}}")))
}

func TestAnImageIsJudgedByTheKubeletsParser(t *testing.T) {
	for image, want := range map[string]string{
		"cart:1.2.0+build.7":                  "a tag has no +",
		"registry.example.com/Acme/cart:1":    "in lower case",
		"https://registry.example.com/cart:1": "remove its scheme",
		"cart@sha256:abc":                     "64 hexadecimal digits",
		"registry.example.com//cart:1":        "write a reference",
		"cart:" + strings.Repeat("1", 129):    "write a reference",

		"localhost:5000/cart:1": "", "[::1]:5000/cart:1": "", "cart:1@sha256:" + strings.Repeat("a", 64): "",
	} {
		problems := problemsIn(resolveTree(t, tree{cartFile: "name: cart\nservice:\n  image: '" + image + "'"}))
		if want == "" {
			wantProblems(t, problems)
		} else {
			wantProblems(t, problems, cartFile+":3:10: image cannot be…"+want)
		}
	}
}

func TestWhatThePlatformWouldOverwriteIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		"labels: {app.kubernetes.io/name: other}":             "4:12: sorsa sets the label app.kubernetes.io/name to cart",
		"labels: {pod-template-hash: a}":                      "4:12: the platform sets the label",
		"annotations: {deployment.kubernetes.io/revision: 2}": "4:17: the platform sets the annotation",
		"port: 7626": "4:3: ankka's runtime uses port 7626",
		"port: 9011\nhosting: process\nprotocol: 1.0": "4:3: ankka's runtime uses port 9011",
	} {
		wantProblems(t, problemsIn(resolveTree(t, withService(body))), cartFile+":"+want)
	}
	only(t, resolveTree(t, withService("labels: {app.kubernetes.io/name: cart}")))
}

func TestAKubeletsExpansionGetsAWarningWhereItWouldSurprise(t *testing.T) {
	for value, want := range map[string]string{
		"http://$(POD_IP):80": "A cites $(POD_IP), which is set after it",
		"pa$$word":            "turns each $$ in env.A into one $",
		"$(MISSING)":          "A cites $(MISSING), and its container has no such variable",
		"pa$(ssword)":         "A cites a variable that its container does not have",

		"$(B)": "", "$$(POD_IP)": "", "pa$$$$word": "", "5$": "", "$(date +%s)": "", "$(ANKKA_DB_HOST)": "",
	} {
		warnings := warningsIn(t, DefaultEnvironment, withService("env: [{name: A, value: '"+value+"'}, {name: B, value: b}]"))
		if want == "" {
			wantProblems(t, warnings)
		} else if wantProblems(t, warnings, cartFile+":4:9: …"+want); strings.Contains(strings.Join(warnings, ""), "word") {
			t.Errorf("the value is quoted: %q", warnings)
		}
	}
	wantProblems(t, warningsIn(t, DefaultEnvironment, withService("init: [{name: a, command: [sh, -c, 'echo $(POD_IP) $(hostname) $(NONE)']}]")), "init cites $(NONE)")
}
