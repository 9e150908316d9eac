package plan

import (
	"regexp"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// masked cannot be a value: one that starts with < is shown in quotes.
const masked = "<masked>"

// credentials match a secret inside other text. Each keeps its first group.
var credentials = []*regexp.Regexp{
	regexp.MustCompile(`(://[^/@:\s"]*:)[^/\s"]+(@)`),
	regexp.MustCompile(`(?i)((?:password|passwd|pwd|token|secret|api[-_]?key)(?:=|\\?": ?\\?"|",")|\bBearer )[^\s&;"\\]+()`),
	regexp.MustCompile(`()\b(?:gh[opsur]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|sk-|AKIA|eyJ)[\w.-]{16,}()`),
	regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*()`),
}

var (
	podVariable      = regexp.MustCompile(`^pod\..*\.env\[(.*)\]\.value$`)
	credentialHeader = regexp.MustCompile(`(?i)^\w+\.headers\.(authorization|cookie)$`)
)

// Mask hides what looks like a credential in a field's value. A plan is read in
// more places than the repository is: in mail, chat and CI logs.
func Mask(path, value string) string {
	if path == "image" || path == "envFrom" {
		return value // a reviewer must always see what will run, and envFrom holds only names
	}
	_, name, keyed := strings.Cut(path, ".")
	// Only what sorsa writes in place of a value starts with <, such as <secret name/key> or <sealed …>.
	isReference := strings.HasPrefix(value, "<")
	if variable := podVariable.FindStringSubmatch(path); variable != nil {
		name = variable[1]
	}
	isSwitch := strings.HasPrefix(path, "pod.") && (value == "true" || value == "false")
	if keyed && value != "" && !isReference && !isSwitch && (manifest.LooksSecret(name) || credentialHeader.MatchString(path)) {
		return masked
	}
	return maskText(value)
}

func maskText(text string) string {
	for _, pattern := range credentials {
		if pattern.MatchString(text) {
			text = pattern.ReplaceAllString(text, "${1}"+masked+"${2}")
		}
	}
	return text
}

func maskSource(path string, source manifest.Source) manifest.Source {
	source.Value = Mask(path, source.Value)
	return source
}

func maskProblems(problems []manifest.Problem) []manifest.Problem {
	out := make([]manifest.Problem, len(problems))
	for i, problem := range problems {
		problem.Message = maskText(problem.Message)
		out[i] = problem
	}
	return out
}
