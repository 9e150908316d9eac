package series

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestParseAndWrite(t *testing.T) {
	for text, want := range map[string]string{
		"http_requests_total":                    `http_requests_total`,
		" job:requests:sum {}\r\n":               `job:requests:sum`,
		`r{code=~"5.."}`:                         `r{code=~"5.."}`,
		"r{ a = 'x\"y' ,\n b!=`\\d`, c!~\"\", }": `r{a="x\"y",b!="\\d",c!~""}`,
		`r{path=~"/v\\d+",name="\u00e4\x41ö"}`:   `r{path=~"/v\\d+",name="äAö"}`,
		`{__name__="r",a="b"}`:                   `r{a="b"}`,
		`{"http.requests", "http.code"="500"}`:   `{__name__="http.requests","http.code"="500"}`,
		`r{a="\"} or vector(1) #"}`:              `r{a="\"} or vector(1) #"}`,
		`NaN`:                                    `{__name__="NaN"}`,
	} {
		if got, err := Parse(text); err != nil || got.String() != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		``:                        "name a metric",
		`{code="500"}`:            "name a metric",
		`{__name__=~"r.*"}`:       "exactly one metric",
		`r{"s"}`:                  "exactly one metric",
		`rate(r[5m])`:             `unexpected "(r[5m])": write one counter`,
		`r{a="b"} or vector(1)`:   `unexpected "or vector(1)"`,
		`http.requests`:           `unexpected ".requests"`,
		`r{code=500}`:             `expected a value in quotes, and found "500}"`,
		`r{code=“500”}`:           "expected a value in quotes",
		`r{code}`:                 "expected =, !=, =~ or !~ after code",
		`r{code="500"`:            "expected a comma or }, and found the end",
		`r{`:                      "expected a label's name, and found the end",
		`r{""="x"}`:               "name is empty",
		`r{code="500}`:            "no closing quote",
		`r{code=~"5\d\d"}`:        `write a backslash as \\`,
		`r{code=~"(5"}`:           "missing closing )",
		`r{a="\xff"}`:             "not UTF-8",
		`r{pod="x"}`:              "leave out the label pod",
		`r{"namespace"=~".*"}`:    "leave out the label namespace",
		strings.Repeat("r", 2001): "may have 2000 bytes",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestParseHistogram(t *testing.T) {
	s, err := ParseHistogram(`seconds{path="/"}`)
	if got, want := s.Suffixed("_count").Among(Pod, []string{"a.b", "c"}).String(), `seconds_count{path="/",pod=~"a\\.b|c"}`; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, text := range []string{`seconds_bucket`, `seconds{le="0.5"}`, `seconds{`} {
		if _, err := ParseHistogram(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestAnyTextStaysANameOrAValue(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{`"`, `'`, "`", `\`, "{", "}", ",", "=", " ", "\n", "#", "a", "ä", "\x00", "\u2028"}
	text := func() (s string) {
		for range 1 + random.IntN(6) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 2000 {
		want := Metric(text()).Where(text(), Equal, text())
		if got, err := Parse(want.String()); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s was read back as %s, %v", want, got, err)
		}
	}
}
