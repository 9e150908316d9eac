package plan

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// maxCallers bounds the variables that are listed for one deleted service.
const maxCallers = 5

// hostLike finds each word of a value that could be a host's name.
var hostLike = regexp.MustCompile(`[\w.-]+`)

// noteCallers tells each deletion which variables of the remaining services still name its service.
func noteCallers(transitions []*transition, after *state.State) {
	deleted := map[string][]*transition{}
	for _, t := range transitions {
		if t.has(state.KindDeleted) || t.has(state.KindDeletionHeld) {
			for _, label := range []string{t.Key.Name, manifest.HostLabel(t.Key)} {
				deleted[label] = append(deleted[label], t)
			}
		}
	}
	if len(deleted) == 0 {
		return
	}
	for service := range after.Services() {
		if !service.InGit() {
			continue
		}
		for _, v := range service.Asked.Service.Env {
			for _, host := range hostLike.FindAllString(v.Value, -1) {
				first, rest, _ := strings.Cut(host, ".")
				for _, t := range deleted[first] {
					if first != t.Key.Name || isInNamespace(rest, t.Key.Project, service.Key.Project) {
						t.callers = append(t.callers, v.Name+" of "+service.Key.String())
					}
				}
			}
		}
	}
}

// isInNamespace reports whether the domain that follows a service's name leads a caller to the
// project. A namespace is the project's name after a prefix, which only the control plane knows.
func isInNamespace(domain, project, callersProject string) bool {
	namespace, _, _ := strings.Cut(domain, ".")
	return namespace == "" && project == callersProject || strings.HasSuffix(namespace, "-"+project)
}

func listCallers(callers []string) string {
	return phrase.Some(sets.List(sets.New(callers...)), maxCallers)
}
