package resolve

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

const prodFile = "projects/shop/environments/prod.yaml"

// twoProjects runs shop/cart, shop/till and bank/vault in prod.
var twoProjects = tree{
	RootFile:                               "environments: {prod: , staging: }\norganizations: {acme: {}}",
	cartFile:                               cartYAML,
	"projects/shop/sub/till.json":          `{"name": "till", "service": {"image": "till:1"}}`,
	prodFile:                               "services:\n  cart: {paused: true}\n  till: {exposed: true}\n",
	"projects/bank/vault.yaml":             "name: vault\nservice: {image: vault:1}",
	"projects/bank/environments/prod.yaml": "",
}

func startProd(t *testing.T) *Resolver {
	t.Helper()
	r := New("prod")
	if first := apply(t, r, twoProjects); !first.Full || summary(first) != "bank/vault shop/cart shop/till" {
		t.Fatalf("the first resolution: %s, full: %t", summary(first), first.Full)
	}
	return r
}

func TestABadFileStopsOnlyWhatItFeeds(t *testing.T) {
	const both = "shop/cart:fault shop/till:fault "
	for name, c := range map[string]struct {
		changes       tree
		want, problem string
	}{
		"a bad value":       {withService("port: 0"), "shop/cart:fault", "port cannot be 0"},
		"a second claim":    {tree{"projects/shop/copy.yaml": cartYAML}, "shop/cart:fault", "copy.yaml:1:1: shop/cart is declared here and at " + cartFile + ":1"},
		"unparseable":       {tree{cartFile: "{"}, "shop/cart:absent " + cartFile + "[shop]", "close every {"},
		"no valid name":     {tree{cartFile: "name: Cart\nservice: {}"}, "shop/cart:absent " + cartFile + "[shop]", `name cannot be "Cart"`},
		"a symlink":         {tree{cartFile: symlink}, "shop/cart:absent " + cartFile + "[shop]", "symbolic link"},
		"a linked folder":   {tree{"projects/shop/v1.2": symlink}, "projects/shop/v1.2[shop]", "symbolic link"},
		"a project as link": {tree{"projects/new": submodule}, "projects/new[new]", "submodule"},
		"a folder as submodule": {
			tree{"projects/shop/sub/till.json": gone, "projects/shop/sub": submodule}, "shop/till:absent projects/shop/sub[shop]", "submodule",
		},

		"project.yaml":             {tree{projectFile: "lables: {}"}, both + projectFile + "[shop]", `did you mean "labels"?`},
		"its organization":         {tree{projectFile: "organization: acne"}, both + projectFile + "[shop]", `lists no organization "acne"…did you mean "acme"?`},
		"two of them":              {tree{projectFile: "", "projects/shop/project.yml": ""}, both + projectFile + "[shop]", "project.yml plays the same part"},
		"an environment file":      {tree{prodFile: "service: {}"}, both + prodFile + "[shop]", `did you mean "services"?`},
		"with two documents":       {tree{prodFile: "services: {}\n---\nservices: {}"}, both + prodFile + "[shop]", "holds one document"},
		"as a link":                {tree{prodFile: symlink}, both + prodFile + "[shop]", "symbolic link"},
		"its folder as a link":     {tree{prodFile: gone, "projects/shop/environments": symlink}, both + "projects/shop/environments[shop]", "symbolic link"},
		"one entry":                {tree{prodFile: "services:\n  cart: {paused: yes}\n  till: {exposed: true}"}, "shop/cart:fault", "write true or false"},
		"a bad entry, disabled":    {tree{prodFile: "services:\n  cart: {enabled: false, oops: 1}\n  till: {exposed: true}"}, "shop/cart:fault", `"oops" is unknown`},
		"an entry with no service": {tree{prodFile: twoProjects[prodFile] + "  crat: {paused: true}"}, "shop/crat:absent " + prodFile + "[]", `has the name crat…did you mean "cart"?`},
		"a misspelt environment": {
			tree{prodFile: gone, "projects/shop/environments/prd.yaml": ""},
			"shop/cart:absent shop/till:absent projects/shop/environments/prd.yaml[shop]", `no environment "prd": sorsa.yaml lists prod, staging`,
		},

		"a layer":                   {tree{"layers/a.yaml": "precedence: 1\nmatch: {project: bank}\nservice: {port: 0}"}, "bank/vault:fault", "port cannot be 0"},
		"without a precedence":      {tree{"layers/a.yaml": "match: {project: bank}"}, "bank/vault:fault", "a layer has no precedence"},
		"that matches nothing":      {tree{"layers/a.yaml": "precedence: x\nmatch: {project: none}"}, "layers/a.yaml[]", "precedence cannot be"},
		"unparseable layer":         {tree{"layers/a.yaml": "["}, "halted layers/a.yaml[]", "close every"},
		"a misspelt match":          {tree{"layers/a.yaml": "precedence: 1\nmacth: {project: bank}"}, "halted layers/a.yaml[]", `did you mean "match"?`},
		"a misspelt condition":      {tree{"layers/a.yaml": "precedence: 1\nmatch: {projcet: bank}"}, "halted layers/a.yaml[]", `did you mean "project"?`},
		"a blank condition":         {tree{"layers/a.yaml": "precedence: 1\nmatch:\n  project:"}, "halted layers/a.yaml[]", "has no value"},
		"this environment misspelt": {tree{"layers/a.yaml": "precedence: 1\nmatch: {environment: PROD}"}, "halted layers/a.yaml[]", `2:1: there is no environment "PROD"`},
		"a blank match":             {tree{"layers/a.yaml": "precedence: 1\nmatch:\n"}, "halted layers/a.yaml[]", "has no value"},
		"a condition out of place":  {tree{"layers/a.yaml": "precedence: 1\nmatch: {}\nproject: bank"}, "halted layers/a.yaml[]", "move it under match"},
		"layers as a link":          {tree{"layers": symlink}, "halted layers[]", "symbolic link"},
		"projects as a submodule":   {tree{"projects": submodule}, "halted projects[]", "submodule"},
		"sorsa.yaml":                {tree{RootFile: "deletionLimit: many"}, "halted sorsa.yaml[]", "decimal digits"},
		"a later version":           {tree{RootFile: "version: 2"}, "halted sorsa.yaml[]", "upgrade sorsa"},
		"a bad pattern":             {tree{RootFile: "allowDelete: [cart]"}, "halted sorsa.yaml[]", "write project/service"},
		"an unlisted environment": {
			tree{RootFile: "environments: {eu: , us: }", prodFile: "", "projects/bank/environments/prod.yaml": ""},
			"halted sorsa.yaml[]", `sorsa.yaml:1:1: there is no environment "prod": sorsa.yaml lists eu, us`,
		},
		"no sorsa.yaml": {tree{RootFile: gone}, "halted sorsa.yaml[]", `no environment "prod", only default`},
	} {
		t.Run(name, func(t *testing.T) {
			r := startProd(t)
			resolution := apply(t, r, c.changes)
			if got := summary(resolution); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			wantProblems(t, problemsIn(resolution), c.problem)
			if later := apply(t, r, tree{"README.md": "hello"}); later.Touched || !cmp.Equal(later.Faults, resolution.Faults) || later.Halted != resolution.Halted {
				t.Errorf("after an unrelated change: %+v", later)
			}
		})
	}
}

func TestAChangeCostsWhatItTouches(t *testing.T) {
	for name, c := range map[string]struct {
		changes tree
		parsed  int
		want    string
	}{
		"a descriptor":        {withService("port: 81"), 1, "shop/cart"},
		"a move":              {tree{cartFile: gone, "projects/shop/new/home.yml": cartYAML}, 1, "shop/cart"},
		"a deletion":          {tree{"projects/bank/vault.yaml": gone}, 0, "bank/vault:absent"},
		"one entry":           {tree{prodFile: "# moved down\nservices:\n  till: {exposed: true}\n  cart: {paused: false}"}, 1, "shop/cart"},
		"disabling":           {tree{prodFile: "services:\n  till: {exposed: true}\n  cart: {enabled: false}"}, 1, "shop/cart:absent"},
		"leaving prod":        {tree{prodFile: gone}, 0, "shop/cart:absent shop/till:absent"},
		"another environment": {tree{"projects/shop/environments/staging.yaml": "{"}, 0, ""},
		"project.yaml":        {tree{projectFile: "labels: {a: b}"}, 1, "shop/cart shop/till"},
		"a layer":             {tree{"layers/a.yaml": "precedence: 1\nmatch: {service: [till, vault]}"}, 1, "bank/vault shop/till"},
		"a staging layer":     {tree{"layers/a.yaml": "precedence: 1\nmatch: {environment: staging}\nservice: {port: 0}"}, 1, ""},
		"the settings":        {tree{RootFile: twoProjects[RootFile] + "\nallowDelete: [shop/*]"}, 1, ""},
		"the platform":        {tree{RootFile: twoProjects[RootFile] + "\nplatform: {version: 1.0.0}"}, 1, "bank/vault shop/cart shop/till"},
		"other files":         {tree{"projects/shop/.draft.yaml": "{", "projects/shop/Makefile": "{", "projects/shop/README.md": symlink, "app/a.yaml": "{"}, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := startProd(t)
			before := r.Stats()
			resolution := apply(t, r, c.changes)
			want := Stats{FilesParsed: before.FilesParsed + c.parsed, ServicesResolved: before.ServicesResolved + len(strings.Fields(c.want))}
			if got := summary(resolution); got != c.want || r.Stats() != want || resolution.Full || resolution.Touched != (name != "other files") {
				t.Errorf("got %q for %+v (full %t, touched %t); want %q for %+v", got, r.Stats(), resolution.Full, resolution.Touched, c.want, want)
			}
		})
	}
}

func TestTheEndOfAHaltCoversWhatChangedMeanwhile(t *testing.T) {
	r := startProd(t)
	apply(t, r, tree{"layers/a.yaml": "["})
	if got := summary(apply(t, r, withService("port: 81").with(tree{"projects/bank/vault.yaml": gone}))); got != "halted layers/a.yaml[]" {
		t.Errorf("during the halt: %s", got)
	}
	if got := summary(apply(t, r, tree{"layers/a.yaml": gone})); got != "bank/vault:absent shop/cart" {
		t.Errorf("after it: %s", got)
	}

	r = New("prod")
	apply(t, r, twoProjects.with(tree{RootFile: "["}))
	if first := apply(t, r, tree{RootFile: twoProjects[RootFile]}); !first.Full || len(first.Services) != 3 {
		t.Errorf("the first good resolution: %s, full: %t", summary(first), first.Full)
	}
}

func TestSettings(t *testing.T) {
	if got := resolveTree(t, nil).Settings; !cmp.Equal(got, manifest.Settings{DeletionLimit: 5}) {
		t.Errorf("by default: %+v", got)
	}
	files := tree{RootFile: "platform: {baseDomain: a.example}\nenvironments: {eu: , us: {platform: {baseDomain: us.example}}}\ndeletionLimit: 0\nallowDelete: [a/*]"}
	for environment, domain := range map[string]string{"eu": "a.example", "us": "us.example"} {
		if got := apply(t, New(environment), files).Settings; !cmp.Equal(got, manifest.Settings{BaseDomain: domain, AllowDelete: []string{"a/*"}}) {
			t.Errorf("in %s: %+v", environment, got)
		}
	}
}

func TestAFingerprintFollowsContentAndNotLines(t *testing.T) {
	r := startProd(t)
	const broken, neighbour = "name: cart\nservice: {image: cart:1, port: 0}\n", "name: other\nservice: {image: other:1}\n---\n"
	fault := func(changes tree) *manifest.Fault { return apply(t, r, changes).Services[0].Fault }
	first := fault(tree{cartFile: broken})
	moved := fault(tree{cartFile: neighbour + broken})
	if moved.Fingerprint != first.Fingerprint || moved.Problems[0].Line != first.Problems[0].Line+3 {
		t.Errorf("after a neighbour's edit: %+v, from %+v", moved, first)
	}
	if blocked := fault(tree{prodFile: "services: {cart: {paused: false}}"}); blocked.Fingerprint == first.Fingerprint {
		t.Error("an edit that the fault blocks left its fingerprint alone")
	}
}

func TestAFailedReadIsAnErrorAndNoOutcome(t *testing.T) {
	failure := errors.New("object not found")
	files := append(fleet(100).files(), File{Path: cartFile, Read: func() ([]byte, error) { return nil, failure }})
	if resolution, err := New("prod").Apply(files); !errors.Is(err, failure) || !strings.Contains(err.Error(), cartFile) || resolution.Full {
		t.Errorf("got %s, %v", summary(resolution), err)
	}
}

func TestAPathGivenAsRemovedAndPresentIsPresent(t *testing.T) {
	removed, link := File{Path: cartFile, Removed: true}, File{Path: cartFile, Kind: Symlink}
	for _, changes := range [][]File{{removed, link}, {link, removed}} {
		if resolution, err := startProd(t).Apply(changes); err != nil || len(resolution.Faults) != 1 {
			t.Errorf("got %s, %v", summary(resolution), err)
		}
	}
}

func TestProjectsToLoad(t *testing.T) {
	projects := []string{"shop", "eu-shop", "us-shop", "workshop", "bank"}
	for changed, want := range map[string]string{
		"README.md projects/bank/README.md projects/stray.yaml": "",
		"projects/bank/a/b.json projects/workshop":              "bank workshop",
		"projects/eu-shop/environments/prod.yaml":               "eu-shop shop us-shop",
		"sorsa.yaml":      "bank eu-shop shop us-shop workshop",
		"layers/a/b.yaml": "bank eu-shop shop us-shop workshop",
		"projects":        "bank eu-shop shop us-shop workshop",
	} {
		if got := strings.Join(ProjectsToLoad(strings.Fields(changed), projects), " "); got != want {
			t.Errorf("%s: got %q, want %q", changed, got, want)
		}
	}
}

func TestReadDirSeesAFolderAsGitWould(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		RootFile, cartFile, ".git/HEAD", "app/config.yaml", "projects/shop/.old/a.yaml", "projects/shop/notes", "projects/vendored/.git", "projects/vendored/a.yaml",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("shop", filepath.Join(dir, "projects", "linked")); err != nil {
		t.Fatal(err)
	}
	files, err := ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]Kind{}
	for _, file := range files {
		if got[file.Path] = file.Kind; file.Kind == Regular {
			if data, err := file.Read(); err != nil || string(data) != file.Path || file.Size != int64(len(data)) {
				t.Errorf("%s has size %d and reads as %q, %v", file.Path, file.Size, data, err)
			}
		}
	}
	if diff := cmp.Diff(map[string]Kind{RootFile: Regular, cartFile: Regular, "projects/linked": Symlink, "projects/vendored": Submodule}, got); diff != "" {
		t.Error(diff)
	}
}
