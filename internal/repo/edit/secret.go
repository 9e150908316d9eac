package edit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

// SetSecret gives a service a variable or, if the name is an absolute path, a file, sealed to the
// environment's sealTo. It calls read only once it knows that there is a key to seal to.
func SetSecret(name string, read func() ([]byte, error)) Operation {
	return func(e *editor) error {
		if err := e.begin("Set the secret " + name + " of"); err != nil {
			return err
		}
		sealTo := e.resolvers[e.Environment].SealTo()
		if len(sealTo) == 0 {
			return errNoRecipient(e.Environment)
		}
		value, err := read()
		if err != nil {
			return err
		}
		text, err := sealed.Seal(sealTo, e.Key.Project, value)
		if err != nil {
			return err
		}
		service, field, wasPlain := &e.intended.Service, "env."+name, false
		if strings.HasPrefix(name, "/") {
			_, wasPlain = service.Files[name].Bytes()
			files := map[string]resource.File{}
			maps.Copy(files, service.Files)
			files[name], field = resource.File{Sealed: text}, "files."+name
			service.Files = files
		} else {
			service.Env = append(slices.DeleteFunc(slices.Clone(service.Env), func(variable manifest.EnvVar) bool {
				wasPlain = wasPlain || variable.Name == name && variable.Value != ""
				return variable.Name == name
			}), manifest.EnvVar{Name: name, Sealed: text})
			_ = manifest.SortEnv(service.Env) // a sealed value cites nothing, so it makes no cycle
		}
		if wasPlain {
			e.note("The value that %s had was not sealed, and stays readable in Git's history: treat it as disclosed.", e.qualify(name))
		}
		return e.setIntended(field, name)
	}
}

func errNoRecipient(environment string) error {
	return fmt.Errorf("the environment %s has no key to seal to: put its operator's public key (age1…) in sorsa.yaml as sealTo, at the top or under the environment, and commit that", environment)
}
