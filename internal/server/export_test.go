package server

// Patterns lists the routes, for the test that checks the manual.
func Patterns() (patterns []string) {
	for _, route := range (&Server{}).routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}
