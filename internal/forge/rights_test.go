package forge_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
)

func TestRightsAreCheckedWithoutChangingAnything(t *testing.T) {
	onEach(t, func(t *testing.T, server *forgetest.Server, client forge.Forge) {
		server.Change(func(state *forgetest.State) { state.Unknown = []string{strings.Repeat("0", 40)} })
		must(t, client.CheckRights(t.Context(), "main", true))
		equal(t, "statuses and comments", len(server.State().Statuses)+len(server.State().Comments), 0)

		for operation, forbidden := range map[string]string{"set a commit status": "/statuses/", "comment on a pull request": "/0/"} {
			server.Change(func(state *forgetest.State) {
				state.Intercept = func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
					refuse := r.Method == http.MethodPost && strings.Contains(r.URL.Path, forbidden)
					if refuse {
						w.WriteHeader(http.StatusForbidden)
					}
					return refuse
				}
			})
			err := client.CheckRights(t.Context(), "main", true)
			if class, _ := forge.Classify(err); class != forge.Denied || !strings.HasPrefix(err.Error(), operation) {
				t.Errorf("without the right to %s: %v", operation, err)
			}
		}
	})
}
