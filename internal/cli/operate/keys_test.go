package operate_test

import (
	"fmt"
	"os"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

func keygen(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		key, err := age.GenerateX25519Identity()
		ts.Check(err)
		ts.Check(os.WriteFile(ts.Getenv("WORK")+"/"+name+".key", []byte(key.String()+"\n"), 0o600))
		ts.Setenv(name, key.Recipient().String())
	}
}

func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

func unseal(ts *testscript.TestScript, _ bool, args []string) {
	keys, err := sealed.ParseKeys([]byte(ts.ReadFile(ts.Getenv("WORK") + "/" + args[0] + ".key")))
	ts.Check(err)
	files, err := resolve.ReadDir(ts.MkAbs("."))
	ts.Check(err)
	resolution, err := resolve.New(args[1]).Apply(files)
	ts.Check(err)
	show := func(key manifest.Key, name, text string) {
		if value, err := keys.Open(key.Project, text); err == nil {
			fmt.Fprintf(ts.Stdout(), "%s %s %q\n", key, name, value)
		}
	}
	fmt.Fprintln(ts.Stdout(), "opened:")
	for _, outcome := range resolution.Services {
		if outcome.Manifest == nil {
			continue
		}
		for _, variable := range outcome.Manifest.Service.Env {
			show(outcome.Key, variable.Name, variable.Sealed)
		}
		for mount, file := range outcome.Manifest.Service.Files {
			show(outcome.Key, mount, file.Sealed)
		}
	}
}
