package resolve

import "testing"

func warningsIn(t *testing.T, environment string, files tree) (lines []string) {
	t.Helper()
	r := New(environment)
	apply(t, r, files)
	for _, warning := range r.Warnings() {
		lines = append(lines, warning.String())
	}
	return lines
}

func TestASecretIsToldByItsNameOrItsValue(t *testing.T) {
	for variable, warns := range map[string]bool{
		`{name: A, value: "postgres://cart:hunter2@db/cart"}`:     true,
		`{name: A, value: "redis://:hunter2@cache"}`:              true,
		`{name: A, value: "-----BEGIN EC PRIVATE KEY-----\nabc"}`: true,
		`{name: SMTP_PASS, value: hunter2}`:                       true,
		`{name: SECRET_KEY_BASE, value: hunter2}`:                 true,
		`{name: stripe.api-key, value: hunter2}`:                  true,
		`{name: A, value: "postgres://cart:$(P)@db/cart"}`:        false,
		`{name: A, value: "https://example.com:8443/@me"}`:        false,
		`{name: A, value: "ssh://git@example.com"}`:               false,
		`{name: CACHE_BYPASS, value: all}`:                        false,
	} {
		if got := warningsIn(t, DefaultEnvironment, withService("env: ["+variable+", {name: P, value: p}]")); (len(got) == 1) != warns {
			t.Errorf("%s: warnings %q", variable, got)
		}
	}
}

func TestAFolderNamedForAnEnvironmentConfinesNothing(t *testing.T) {
	const staging = "projects/shop/environments/staging.yaml"
	for _, file := range []string{"projects/shop/prod/cart.yaml", "projects/shop/environments/prod/cart.yaml"} {
		files := tree{RootFile: "environments: {staging: {}, prod: {}}", staging: "", "projects/shop/environments/prod.yaml": "", file: cartYAML}
		wantProblems(t, warningsIn(t, "staging", files), file+":1:1: a folder named prod does not keep cart out of staging…"+staging)
		wantProblems(t, warningsIn(t, "prod", files))
		wantProblems(t, warningsIn(t, "staging", files.with(tree{staging: "services: {cart: {enabled: false}}"})))
	}
}

func TestMisnamedSettingsAreNotIgnoredInSilence(t *testing.T) {
	for _, file := range []string{"sorsa.json", "Sorsa.yaml"} {
		wantProblems(t, warningsIn(t, DefaultEnvironment, tree{cartFile: cartYAML, file: "{}"}), file+":1:1: this file is not read…sorsa.yaml")
	}
}

func TestAFileOfAnotherKindGetsOneProblemAndHoldsDeletions(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"kustomization.yaml", "apiVersion: v1\nkind: Kustomization\nresources: [a.yaml]", "Kubernetes objects are not read"},
		{"environments/default.json", `{"services": {}}`, "name it projects/shop/environments/<environment>.yaml"},
		{"environment/default.yaml", "services: {}", "looks like an environment file"},
		{"layers/size.yaml", "precedence: 200\nservice: {port: 80}", "looks like a layer"},
		{"project.json", `{"labels": {}}`, "name it projects/shop/project.yaml"},
	} {
		file := "projects/shop/" + c.file
		resolution := resolveTree(t, tree{file: c.content})
		wantProblems(t, problemsIn(resolution), file+":1:1: …"+c.want)
		if got := summary(resolution); got != file+"[shop]" {
			t.Errorf("%s: got %s", file, got)
		}
	}
}
