package series

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// MaxLength is the most bytes that a selector may have.
const MaxLength = 2000

const example = `http_requests_total{code=~"5.."}`

var (
	metricName = regexp.MustCompile(`^[a-zA-Z_:][a-zA-Z0-9_:]*`)
	labelName  = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*`)
)

// Parse reads a selector of a service's own series. It must name one metric, and leave
// the labels namespace and pod to sorsa.
func Parse(text string) (Selector, error) {
	if len(text) > MaxLength {
		return Selector{}, fmt.Errorf("a selector may have %d bytes, and this has %d", MaxLength, len(text))
	}
	p := parser{rest: strings.TrimSpace(text)}
	s := Selector{metric: p.name(metricName)}
	if p.take("{") {
		if err := p.matchers(&s); err != nil {
			return Selector{}, err
		}
	}
	switch {
	case p.rest != "":
		return Selector{}, fmt.Errorf("unexpected %s: write one counter with no function, range or arithmetic, such as %s", p.next(), example)
	case s.metric == "":
		return Selector{}, fmt.Errorf("name a metric, such as %s", example)
	}
	return s, nil
}

// ParseHistogram is Parse for a histogram, which is named without the suffixes of its series.
func ParseHistogram(text string) (Selector, error) {
	s, err := Parse(text)
	if base, found := strings.CutSuffix(s.metric, "_bucket"); found {
		return Selector{}, fmt.Errorf("name the histogram without _bucket: %s", base)
	}
	for _, m := range s.matchers {
		if m.label == "le" {
			return Selector{}, errors.New("leave out the label le: over picks the bucket")
		}
	}
	return s, err
}

// parser holds the text that is still to be read, which never starts with a space.
type parser struct{ rest string }

func (p *parser) skip(bytes int) { p.rest = strings.TrimSpace(p.rest[bytes:]) }

func (p *parser) take(token string) bool {
	found := strings.HasPrefix(p.rest, token)
	if found {
		p.skip(len(token))
	}
	return found
}

func (p *parser) name(form *regexp.Regexp) string {
	name := form.FindString(p.rest)
	p.skip(len(name))
	return name
}

// next describes what follows, for a message.
func (p *parser) next() string {
	if p.rest == "" {
		return "the end"
	}
	return strconv.Quote(phrase.Clip(p.rest, 20))
}

// matchers reads up to and including the closing brace.
func (p *parser) matchers(s *Selector) error {
	for !p.take("}") {
		m, err := p.matcher()
		if err != nil {
			return err
		}
		switch {
		case m.label == Namespace || m.label == Pod:
			return fmt.Errorf("leave out the label %s: sorsa adds it, to tell the canary from the stable", m.label)
		case m.label != "__name__":
			s.matchers = append(s.matchers, m)
		case m.operator != Equal || s.metric != "":
			return fmt.Errorf("name exactly one metric, such as %s", example)
		default:
			s.metric = m.value
		}
		if !p.take(",") && !strings.HasPrefix(p.rest, "}") {
			return fmt.Errorf("expected a comma or }, and found %s", p.next())
		}
	}
	return nil
}

func (p *parser) matcher() (m matcher, err error) {
	quoted := false
	if m.label = p.name(labelName); m.label == "" {
		if m.label, err = p.quoted("a label's name"); err != nil {
			return m, err
		}
		quoted = true
	}
	for _, operator := range []Operator{Match, NotMatch, NotEqual, Equal} {
		if m.operator == "" && p.take(string(operator)) {
			m.operator = operator
		}
	}
	switch {
	case m.operator == "" && quoted: // {"http.server.requests"} names a metric
		return matcher{"__name__", Equal, m.label}, nil
	case m.label == "":
		return m, errors.New("a label's name is empty")
	case m.operator == "":
		return m, fmt.Errorf("expected =, !=, =~ or !~ after %s, and found %s", m.label, p.next())
	}
	if m.value, err = p.quoted("a value in quotes"); err != nil {
		return m, err
	}
	if m.operator == Match || m.operator == NotMatch {
		_, err = regexp.Compile(m.value)
	}
	return m, err
}

// quoted reads a string in any of PromQL's three kinds of quotes.
func (p *parser) quoted(expected string) (string, error) {
	if p.rest == "" || !strings.ContainsRune("\"'`", rune(p.rest[0])) {
		return "", fmt.Errorf("expected %s, and found %s", expected, p.next())
	}
	quote, rest := p.rest[0], p.rest[1:]
	var value []byte
	for rest != "" && rest[0] != quote {
		if quote == '`' || rest[0] != '\\' {
			value, rest = append(value, rest[0]), rest[1:]
			continue
		}
		r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		switch {
		case err != nil:
			return "", fmt.Errorf(`unknown escape in %s: write a backslash as \\`, p.next())
		case multibyte:
			value = utf8.AppendRune(value, r)
		default:
			value = append(value, byte(r))
		}
		rest = tail
	}
	switch {
	case rest == "":
		return "", fmt.Errorf("%s has no closing quote", p.next())
	case !utf8.Valid(value):
		return "", fmt.Errorf("%s is not UTF-8", p.next())
	}
	p.skip(len(p.rest) - len(rest) + 1)
	return string(value), nil
}
