// Package series reads and writes Prometheus series selectors, such as
// http_requests_total{code=~"5.."}.
//
// A query is always written from a parsed Selector and never from a user's text,
// so that text can only ever be a name or a value. Prometheus' own parser would
// bring its whole query engine with it, for this one rule of its grammar.
package series

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Operator says how a matcher compares a label with its value.
type Operator string

// The operators. A regular expression must match the whole label.
const (
	Equal    Operator = "="
	NotEqual Operator = "!="
	Match    Operator = "=~"
	NotMatch Operator = "!~"
)

// The labels that sorsa adds to a user's selector.
const (
	Namespace = "namespace"
	Pod       = "pod"
)

type matcher struct {
	label    string
	operator Operator
	value    string
}

// Selector picks some series of one metric.
type Selector struct {
	metric   string
	matchers []matcher
}

// Metric returns the selector of all of a metric's series.
func Metric(name string) Selector { return Selector{metric: name} }

// Name returns the metric's name.
func (s Selector) Name() string { return s.metric }

// Labels returns the labels that the selector has a matcher for.
func (s Selector) Labels() (labels []string) {
	for _, m := range s.matchers {
		labels = append(labels, m.label)
	}
	return labels
}

// Suffixed returns the same selector for a related metric, such as a histogram's "_count".
func (s Selector) Suffixed(suffix string) Selector {
	s.metric += suffix
	return s
}

// Where returns the selector with one more matcher.
func (s Selector) Where(label string, operator Operator, value string) Selector {
	s.matchers = append(slices.Clip(s.matchers), matcher{label, operator, value})
	return s
}

// Among returns the selector narrowed to series whose label is exactly one of the values.
func (s Selector) Among(label string, values []string) Selector {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return s.Where(label, Match, strings.Join(quoted, "|"))
}

// String returns the selector in PromQL.
func (s Selector) String() string {
	var parts []string
	name := s.metric
	if metricName.FindString(name) != name || keywords.MatchString(name) {
		name, parts = "", []string{"__name__=" + strconv.Quote(name)}
	}
	for _, m := range s.matchers {
		label := m.label
		if labelName.FindString(label) != label {
			label = strconv.Quote(label) // needs Prometheus 3
		}
		parts = append(parts, label+string(m.operator)+strconv.Quote(m.value))
	}
	if len(parts) == 0 {
		return name
	}
	return name + "{" + strings.Join(parts, ",") + "}"
}

// keywords are the names that PromQL would not read as a metric's.
var keywords = regexp.MustCompile(`^(?i:inf|nan|bool|on|ignoring|group_left|group_right|atan2)$`)
