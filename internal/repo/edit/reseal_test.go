package edit

import (
	"slices"
	"testing"

	"filippo.io/age"

	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

func TestResealPassesOverFilesThatAreNotDeploymentFiles(t *testing.T) {
	old, _ := age.GenerateX25519Identity()
	current, _ := age.GenerateX25519Identity()
	keys, err := sealed.ParseKeys([]byte(old.String()))
	if err != nil {
		t.Fatal(err)
	}
	value, err := sealed.Seal([]string{old.Recipient().String()}, "shop", []byte("hunter2"))
	if err != nil {
		t.Fatal(err)
	}
	made, err := Reseal(tree{
		"sorsa.yaml":             "sealTo: " + current.Recipient().String(),
		cartFile:                 "name: cart\nservice:\n  image: cart:1\n  env: [{name: KEY, sealed: '" + value + "'}]\n",
		"projects/shop/Makefile": "check:\n\tsorsa validate ../..\n",
	}, "", keys)
	if err != nil {
		t.Fatal(err)
	}
	if got := plan.Paths(made.Files); !slices.Equal(got, []string{cartFile}) {
		t.Errorf("the edit changes %q", got)
	}
}
