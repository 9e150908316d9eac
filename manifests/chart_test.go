// Package manifests_test renders the chart with real helm, and the kustomize install with real kubectl.
package manifests_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

const (
	home = "sorsa-system"
	repo = "repo: https://git.example.com/acme/deploy.git\n"
	keep = "helm.sh/resource-policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// objects are an installation's, by Kind/name.
type objects map[string]metav1.Object

// decode refuses a field that Kubernetes does not know, or that is there twice.
func decode(t *testing.T, output string, err error) objects {
	t.Helper()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	scheme, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, rbacv1.AddToScheme, apiextensions.AddToScheme)
	must(t, builder.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	all := objects{}
	for document := range strings.SplitSeq(output, "\n---\n") {
		object, kind, err := decoder.Decode([]byte(document), nil, nil)
		must(t, err)
		named := object.(metav1.Object)
		all[kind.Kind+"/"+named.GetName()] = named
	}
	return all
}

func helm(t *testing.T, values string, args ...string) (string, error) {
	cmd := exec.Command(testenv.Program(t, "helm"), append(args, "sorsa", "chart", "--values=-")...)
	cmd.Stdin, cmd.Env = strings.NewReader(values), []string{"HOME=" + t.TempDir()}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func chart(t *testing.T, namespace, values string) objects {
	t.Helper()
	output, err := helm(t, values, "template", "--namespace="+namespace)
	return decode(t, output, err)
}

func kustomize(t *testing.T, overlay string) objects {
	t.Helper()
	clone := t.TempDir()
	must(t, os.CopyFS(filepath.Join(clone, "manifests"), os.DirFS(".")))
	must(t, os.Mkdir(filepath.Join(clone, "overlay"), 0o755))
	must(t, os.WriteFile(filepath.Join(clone, "overlay/kustomization.yaml"), []byte(overlay), 0o644))
	output, err := exec.Command(testenv.Program(t, "kubectl"), "kustomize", filepath.Join(clone, "overlay")).CombinedOutput()
	return decode(t, string(output), err)
}

// example returns the first block under a heading of the page on installing.
func example(t *testing.T, heading string) string {
	return manual.Read(t, "install.md").Under(t, heading)[0].Text
}

func TestEveryPagesValuesRender(t *testing.T) {
	t.Parallel()
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks {
			if block.File == "values.yaml" {
				chart(t, home, block.Text)
			}
		}
	}
}

func (o objects) pod(name string) *corev1.PodSpec {
	return &o["Deployment/"+name].(*appsv1.Deployment).Spec.Template.Spec
}

// settings gives each variable and flag of a program. A path reads as where its file comes from.
func (o objects) settings(name string) map[string]string {
	pod, settings := o.pod(name), map[string]string{}
	for _, variable := range pod.Containers[0].Env {
		settings[variable.Name] = variable.Value
	}
	for _, arg := range pod.Containers[0].Args {
		flag, value, _ := strings.Cut(arg, "=")
		settings[flag] = value
	}
	for _, mount := range pod.Containers[0].VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		source := mount.MountPath + "/"
		if volume.Secret != nil {
			source = "secret " + volume.Secret.SecretName + ":"
		} else if volume.ConfigMap != nil {
			source = "configMap " + volume.ConfigMap.Name + ":"
		}
		for setting, value := range settings {
			settings[setting] = strings.ReplaceAll(value, mount.MountPath+"/", source)
		}
	}
	return settings
}

func (o objects) expectSettings(t *testing.T, name string, want map[string]string) {
	t.Helper()
	got := o.settings(name)
	maps.DeleteFunc(got, func(setting, _ string) bool { return want[setting] == "" })
	equal(t, "the settings of "+name, got, want)
}

func TestTheChartEqualsTheKustomizeInstall(t *testing.T) {
	t.Parallel()
	values, overlay := example(t, "Install with Helm"), example(t, "Install with kustomize")
	t.Run("as the manual has them", func(t *testing.T) { expectSame(t, values, overlay) })
	t.Run("with TLS", func(t *testing.T) {
		const tls = "flags: {tls-cert-file: {secret: sorsa-tls, key: tls.crt}, tls-key-file: {secret: sorsa-tls, key: tls.key}}"
		expectSame(t, values+tls, overlay+"components: [../manifests/tls]")
	})
}

func expectSame(t *testing.T, values, overlay string) {
	// The chart always states these, and they are run's defaults.
	defaults := []corev1.EnvVar{
		{Name: "SORSA_BRANCH", Value: "main"}, {Name: "SORSA_PATH", Value: "."},
		{Name: "SORSA_ENVIRONMENT", Value: "default"}, {Name: "SORSA_NAMESPACE_PREFIX", Value: "ankka"},
	}
	got, want := chart(t, home, values), kustomize(t, overlay)

	// Helm makes the namespace, and with kustomize the user makes the token.
	delete(want, "Namespace/"+home)
	delete(got, "Secret/sorsa")
	// Kustomize keeps in a ConfigMap what the chart writes into the pod.
	container := &want.pod("sorsa").Containers[0]
	settings := "ConfigMap/" + container.EnvFrom[0].ConfigMapRef.Name
	for name, value := range want[settings].(*corev1.ConfigMap).Data {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	container.Env, container.EnvFrom = append(container.Env, defaults...), nil
	delete(want, settings)
	want["Service/sorsa"].(*corev1.Service).Spec.Type = corev1.ServiceTypeClusterIP
	// These two must outlast helm uninstall.
	for _, name := range []string{"CustomResourceDefinition/" + resource.CRDName, "PersistentVolumeClaim/sorsa"} {
		annotations := map[string]string{keep: "keep"}
		maps.Copy(annotations, want[name].GetAnnotations())
		want[name].SetAnnotations(annotations)
	}
	for _, pod := range []*corev1.PodSpec{got.pod("sorsa"), want.pod("sorsa")} {
		slices.SortFunc(pod.Volumes, func(a, b corev1.Volume) int { return cmp.Compare(a.Name, b.Name) })
		slices.SortFunc(pod.Containers[0].VolumeMounts, func(a, b corev1.VolumeMount) int { return cmp.Compare(a.Name, b.Name) })
		slices.SortFunc(pod.Containers[0].Env, func(a, b corev1.EnvVar) int { return cmp.Compare(a.Name, b.Name) })
	}
	equal(t, "the chart's objects; make generate copies the CRD and the rights", got, want)
}

func TestFlagsReachThePrograms(t *testing.T) {
	t.Parallel()
	team := chart(t, home, example(t, "Give it credentials and other flags"))
	team.expectSettings(t, "sorsa", map[string]string{
		"SORSA_ENVIRONMENT": "prod", "SORSA_PROJECTS": "shop,team-*", "SORSA_TOKEN_FILE": "secret sorsa:token",
		"SORSA_GIT_TOKEN_FILE": "secret forge:token", "SORSA_FORGE_TOKEN_FILE": "secret forge:token", "SORSA_TRUSTED_KEYS": "configMap signers:keys",
		"SORSA_PEER": "staging=https://sorsa.staging.example.com", "SORSA_PEER_TOKEN_FILE": "staging=secret peers:staging",
	})
	team.expectSettings(t, "sorsa-operator", map[string]string{"--base-domain": "apps.example.com", "--age-key-file": "secret age:prod.key"})

	odd := chart(t, home, `
repo: "git@example.com:acme/deploy.git"
branch: 2027
path: "a: b #c"
namespacePrefix: team
flags: {reviews: false, github-app-id: 12345678, token-file: {secret: my.tokens, key: api}, log-format: text, oidc-groups: ["cn=ops,dc=example", dev]}
env: {HTTPS_PROXY: "http://proxy:3128", SORSA_WEBHOOK_SECRET: {secret: hooks, key: secret}}
storage: {existingClaim: journal}
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
operator: {nodeSelector: {pool: system}, tolerations: [{operator: Exists}], podLabels: {a: b}}`)
	odd.expectSettings(t, "sorsa", map[string]string{
		"SORSA_REPO": "git@example.com:acme/deploy.git", "SORSA_BRANCH": "2027", "SORSA_PATH": "a: b #c", "SORSA_NAMESPACE_PREFIX": "team",
		"SORSA_REVIEWS": "false", "SORSA_GITHUB_APP_ID": "12345678", "SORSA_TOKEN_FILE": "secret my.tokens:api", "SORSA_LOG_FORMAT": "text",
		"HTTPS_PROXY": "http://proxy:3128", "GOMEMLIMIT": "400MiB", "SORSA_OIDC_GROUPS": `"cn=ops,dc=example",dev`,
	})
	odd.expectSettings(t, "sorsa-operator", map[string]string{"--namespace-prefix": "team"})
	equal(t, "the token and the claim", []metav1.Object{odd["Secret/sorsa"], odd["PersistentVolumeClaim/sorsa"]}, []metav1.Object{nil, nil})
	equal(t, "the claim in use", odd.pod("sorsa").Volumes[0].PersistentVolumeClaim.ClaimName, "journal")
	equal(t, "the user", odd.pod("sorsa").SecurityContext.RunAsUser, nil)
	equal(t, "the nodes", fmt.Sprint(odd.pod("sorsa").NodeSelector, odd.pod("sorsa-operator").NodeSelector), "map[] map[pool:system]")
}

func TestASecondReleaseSharesNoObjectWithTheFirst(t *testing.T) {
	t.Parallel()
	first, second := chart(t, home, repo), chart(t, "staging", repo+"crd: {enabled: false}")
	for name, object := range second {
		if object.GetNamespace() != "staging" && first[name] != nil {
			t.Errorf("both have %s", name)
		}
		if binding, ok := object.(*rbacv1.ClusterRoleBinding); ok && (second["ClusterRole/"+binding.RoleRef.Name] == nil || binding.Subjects[0].Namespace != "staging") {
			t.Errorf("%s binds %v to %v", name, binding.RoleRef, binding.Subjects)
		}
	}
}

func TestWithoutTheOperatorOnlyTheControlPlaneIsInstalled(t *testing.T) {
	t.Parallel()
	equal(t, "objects", slices.Sorted(maps.Keys(chart(t, home, repo+"operator: {enabled: false}\ncrd: {enabled: false}"))), []string{
		"ClusterRole/sorsa", "ClusterRoleBinding/sorsa", "Deployment/sorsa", "PersistentVolumeClaim/sorsa",
		"Role/sorsa", "RoleBinding/sorsa", "Secret/sorsa", "Service/sorsa", "ServiceAccount/sorsa",
	})
}

func TestWrongValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, place := range map[string]string{
		"branch: main": "'repo'",
		"repo: https://me:hunter2@example.com/deploy.git": "flags.git-token-file",
		repo + "environmental: prod":                      "environmental",
		repo + "namespacePrefix: Team":                    "/namespacePrefix",
		repo + "image: {tag: 1.10}":                       "/image/tag",
		repo + "operator: {enabled: 'no'}":                "/operator/enabled",
		repo + "operator: {flags: {base-domian: a}}":      "base-domian",
		repo + "flags: {intervall: 5s}":                   "intervall",
		repo + "flags: {interval: 5}":                     "/flags/interval",
		repo + "flags: {listen: ':80'}":                   "listen",
		repo + "flags: {log-level: loud}":                 "/flags/log-level",
		repo + "flags: {git-token-file: hunter2}":         "/flags/git-token-file",
		repo + "flags: {git-token-file: {secret: a}}":     "'key'",
	} {
		output, err := helm(t, values, "template")
		if err == nil || !strings.Contains(output, place) || strings.Contains(output, "hunter2") {
			t.Errorf("%q gave %v, and should name %s:\n%.500s", values, err, place, output)
		}
	}
}

func TestAnOldKubernetesIsRefused(t *testing.T) {
	t.Parallel()
	for version, refused := range map[string]bool{"v1.29.4-eks-1": true, "v1.30.0": false} {
		output, err := helm(t, repo, "template", "--kube-version="+version)
		equal(t, "the refusal of "+version, err != nil && strings.Contains(output, "1.30 or later"), refused)
	}
}

func TestTheNotesSayWhatToDoNext(t *testing.T) {
	t.Parallel()
	output, err := helm(t, repo+"flags: {token-file: {secret: mine, key: api.txt}}", "install", "--dry-run=client", "--namespace=staging")
	_, notes, _ := strings.Cut(output, "NOTES:")
	for _, want := range []string{"kubectl -n staging exec deployment/sorsa -- sorsa doctor", `get secret mine -o jsonpath='{.data.api\.txt}'`, "make image"} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q: %v\n%s", want, err, cmp.Or(notes, output))
		}
	}
}
