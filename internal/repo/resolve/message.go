package resolve

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// maxProblems bounds what one service or one file reports, since problems are stored and posted.
const maxProblems = 100

func problemAt(file string, at document.Position, format string, args ...any) manifest.Problem {
	return manifest.Problem{File: file, Line: int(at.Line), Column: int(at.Column), Message: fmt.Sprintf(format, args...)}
}

// tidy returns a sorted copy of problems, without repeats and no longer than the limit.
func tidy(problems []manifest.Problem) []manifest.Problem {
	problems = manifest.SortProblems(slices.Clone(problems))
	if len(problems) > maxProblems {
		problems = slices.Clone(problems[:maxProblems+1])
		problems[maxProblems].Message = fmt.Sprintf("more problems follow: mend these %d first", maxProblems)
	}
	return problems
}

// shorten keeps a user's text from swamping a message.
func shorten(text string) string { return shortenTo(text, 80) }

func shortenTo(text string, characters int) string {
	count := 0
	for at := range text {
		if count++; count > characters {
			return text[:at] + "…"
		}
	}
	return text
}

func quote(text string) string { return strconv.Quote(shorten(text)) }

// nearest returns the choice that word is most likely a slip for, or "".
func nearest(word string, choices []string) string {
	fold := func(text string) string { return strings.ToLower(separators.Replace(text)) }
	word = fold(shorten(word))
	best, least := "", max(2, len(word)/4)+1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, fold(choice)); distance < least && distance < len(choice) {
			best, least = choice, distance
		}
	}
	return best
}

var separators = strings.NewReplacer("_", "", "-", "")

// suggest says what to write in place of word.
func suggest(word string, choices []string) string {
	switch near := nearest(word, choices); {
	case near != "":
		return fmt.Sprintf("did you mean %q?", near)
	case len(choices) == 1:
		return "the only choice is " + choices[0]
	}
	return "choose from " + strings.Join(choices, ", ")
}

const (
	inEnvironmentFile = "it is set in the project's environments/<environment>.yaml, under services.<name>"
	inPodPatch        = "write it under service.pod.spec"
	inFiles           = "write service.files, a map from each path to what is mounted there"
)

// foreignKeys are keys that people bring from other files and other tools.
var foreignKeys = map[string]string{
	"replicas":                      "write service.resources.autoscaling.minInstances",
	"maxSurge":                      "write service.rollout.maxExtra",
	"readinessProbe":                "write service.readiness",
	"livenessProbe":                 "write service.liveness",
	"startupProbe":                  "write service.startup",
	"securityContext":               "write service.security, or for what that lacks, service.pod",
	"terminationGracePeriodSeconds": "write service.stopTimeout, such as 60s",
	"volumes":                       inFiles,
	"volumeMounts":                  inFiles,
	"nodeSelector":                  inPodPatch,
	"tolerations":                   inPodPatch,
	"affinity":                      inPodPatch,
	"hostnames":                     inEnvironmentFile,
	"valueFrom":                     "write secretKeyRef: {name, key} beside the variable's name, or for a fieldRef, put the variable under service.pod",
	"apiVersion":                    "Kubernetes objects are not read; keep them outside projects/ and layers/",
	"paused":                        inEnvironmentFile,
	"exposed":                       inEnvironmentFile,
	"urgent":                        inEnvironmentFile,
	"dependsOn":                     "write release.needs",
	"enabled":                       inEnvironmentFile,
}

// adviseOnKey says what to do about a key that object lacks, and which field it seems to mean.
func adviseOnKey(key string, object *shape.Shape) (advice, meant string) {
	names := make([]string, len(object.Fields))
	for i, field := range object.Fields {
		names[i] = field.Name
	}
	if advice, ok := foreignKeys[key]; ok {
		return advice, ""
	}
	if advice := misplacedRelease(key, object); advice != "" {
		return advice, ""
	}
	if strings.HasPrefix(key, "\u00a0") {
		return "it starts with a no-break space; indent with ordinary ones", ""
	}
	if parent := findBelow(object, key); parent != "" {
		return "move it under " + parent, ""
	}
	meant = nearest(key, names)
	if meant == "" && len(names) > 12 {
		return "remove it, or check its indentation (sorsa schema lists the keys)", ""
	}
	return suggest(key, names), meant
}

// misplacedRelease says where a release block or one of its keys belongs, if it is in the wrong kind of place.
func misplacedRelease(key string, object *shape.Shape) string {
	switch {
	case object == manifest.ServiceShape && (key == "release" || ReleaseShape.Field(key) != nil):
		return "release goes beside service, and not inside it"
	case object == ReleaseShape && GatesShape.Field(key) != nil:
		return "it is set for a whole environment, under release in " + RootFile
	case object == GatesShape && ReleaseShape.Field(key) != nil:
		return "it is set for a service, under release in its descriptor or in a layer"
	}
	return ""
}

// findBelow returns the path of the nested object that has this key, or "".
func findBelow(object *shape.Shape, key string) string {
	for _, field := range object.Fields {
		if field.Field(key) != nil {
			return field.Name
		}
		if below := findBelow(field.Shape, key); below != "" {
			return field.Name + "." + below
		}
	}
	return ""
}
