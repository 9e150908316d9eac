package manifest

import (
	"regexp"
	"slices"
	"strings"
)

// CycleError reports variables that cite each other, and so have no order.
type CycleError struct {
	// Names is the cycle: each cites the next, and the last cites the first.
	Names []string
}

func (e *CycleError) Error() string {
	return "variables cite each other in a cycle: " + strings.Join(e.Names, " -> ") + " -> " + e.Names[0]
}

// SortEnv puts variables, whose names must differ, in their one order: each place
// takes the first by name of those whose cited variables are all placed. Kubernetes
// expands $(NAME) only from earlier variables. A cycle is a *CycleError, and
// leaves env sorted by name.
func SortEnv(env []EnvVar) error {
	slices.SortFunc(env, func(a, b EnvVar) int { return strings.Compare(a.Name, b.Name) })
	if !slices.ContainsFunc(env, func(v EnvVar) bool { return strings.Contains(v.Value, "$(") }) {
		return nil
	}
	cites, citedBy := make([][]int, len(env)), make([][]int, len(env))
	waiting := make([]int, len(env))
	var ready []int
	for i := range env {
		cites[i] = citedPlaces(env, env[i].Value)
		for _, cited := range cites[i] {
			citedBy[cited] = append(citedBy[cited], i)
		}
		if waiting[i] = len(cites[i]); waiting[i] == 0 {
			ready = append(ready, i)
		}
	}
	sorted := make([]EnvVar, 0, len(env))
	for len(ready) > 0 {
		next := ready[0]
		ready, sorted = ready[1:], append(sorted, env[next])
		for _, i := range citedBy[next] {
			if waiting[i]--; waiting[i] == 0 {
				at, _ := slices.BinarySearch(ready, i)
				ready = slices.Insert(ready, at, i)
			}
		}
	}
	if len(sorted) < len(env) {
		return findCycle(env, cites, waiting)
	}
	copy(env, sorted)
	return nil
}

var citation = regexp.MustCompile(`\$\$|\$\(([^)]*)\)`)

// Citations returns the names that a text cites as $(NAME), by a kubelet's rule: it reads
// from the left, and $$ is one plain $, so $$(NAME) cites nothing.
func Citations(text string) (names []string) {
	if !strings.Contains(text, "$(") {
		return nil
	}
	for _, match := range citation.FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			names = append(names, match[1])
		}
	}
	return names
}

// ReplaceCitations returns a text with each of its Citations replaced.
func ReplaceCitations(text string, replacement func(name string) string) string {
	return citation.ReplaceAllStringFunc(text, func(match string) string {
		if name := citation.FindStringSubmatch(match)[1]; name != "" {
			return replacement(name)
		}
		return match
	})
}

// citedPlaces returns the places, in env sorted by name, of the variables that value cites.
func citedPlaces(env []EnvVar, value string) []int {
	var places []int
	for _, name := range Citations(value) {
		at, found := slices.BinarySearchFunc(env, name, func(v EnvVar, name string) int { return strings.Compare(v.Name, name) })
		if found {
			places = append(places, at)
		}
	}
	return places
}

// findCycle follows unplaced variables, each of which cites another, until one repeats.
func findCycle(env []EnvVar, cites [][]int, waiting []int) *CycleError {
	var names []string
	seen := map[int]int{}
	for at := slices.IndexFunc(waiting, func(n int) bool { return n > 0 }); ; {
		if start, again := seen[at]; again {
			return &CycleError{Names: names[start:]}
		}
		seen[at], names = len(names), append(names, env[at].Name)
		at = cites[at][slices.IndexFunc(cites[at], func(i int) bool { return waiting[i] > 0 })]
	}
}

var secretEndings = []string{
	"PASSWORD", "PASSWD", "_PASS", "_PWD", "PASSPHRASE", "TOKEN", "SECRET", "CREDENTIAL", "CREDENTIALS",
	"APIKEY", "API_KEY", "ACCESS_KEY", "SECRET_KEY", "SECRET_KEY_BASE", "PRIVATE_KEY", "SIGNING_KEY", "ENCRYPTION_KEY",
}

var underscores = strings.NewReplacer("-", "_", ".", "_")

// LooksSecret reports whether a variable's name suggests that its value is a
// credential. DB_PASSWORD does; PASSWORD_FILE and TOKEN_URL do not.
func LooksSecret(name string) bool {
	name = underscores.Replace(strings.ToUpper(name))
	return slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}
