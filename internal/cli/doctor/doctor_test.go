package doctor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func TestTheRightsAreTheShippedOnes(t *testing.T) {
	file, err := os.ReadFile(filepath.Join(testenv.Root(), "manifests/control-plane/rbac.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var shipped, checked []rbacv1.PolicyRule
	for document := range strings.SplitSeq(string(file), "\n---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		shipped = append(shipped, role.Rules...)
	}
	for _, r := range append(clusterRights, electionRight("")) {
		rule := rbacv1.PolicyRule{APIGroups: []string{r.group}, Resources: []string{r.resource}, Verbs: r.verbs}
		if r.name != "" {
			rule.ResourceNames = []string{r.name}
		}
		checked = append(checked, rule)
	}
	if !reflect.DeepEqual(checked, shipped) {
		t.Errorf("doctor checks\n%v\nand the manifests give\n%v", checked, shipped)
	}
}

func TestTheShippedCRDLacksNothing(t *testing.T) {
	file, err := os.ReadFile(filepath.Join(testenv.Root(), "manifests/crd", resource.Group+"_"+resource.Plural+".yaml"))
	var crd apiextensions.CustomResourceDefinition
	if err := errors.Join(err, yaml.Unmarshal(file, &crd)); err != nil {
		t.Fatal(err)
	}
	if lacking := projection.SchemaOf(&crd).Undeclared(); len(lacking) > 0 {
		t.Errorf("it lacks %v", lacking)
	}
}

func TestACheckThatIgnoresItsDeadlineIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errors.New("too late"))
		defer cancel()
		release := make(chan struct{})
		defer close(release)
		findings := check{"stuck", func(context.Context) []Finding {
			<-release
			return ok("at last")
		}}.within(ctx)
		if f := findings[0]; f.Check != "stuck" || f.State != Fault || f.Detail != "too late" {
			t.Errorf("got %v", findings)
		}
	})
}

func TestAServersTextCannotMoveTheCursor(t *testing.T) {
	var out strings.Builder
	if err := BadSettings(errors.New("a\nb\x1b[2J")).Write(&out, "text"); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.Contains(text, "\x1b") || strings.Count(text, "\n") != 4 || !strings.HasSuffix(text, "\n1 fault\n") {
		t.Errorf("got %q", text)
	}
}
