package plan_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

func TestMarkdown(t *testing.T) {
	head := shop.With(tree{cartFile: cart("image: cart:2"), defaultFile: "services: {cart: {exposed: true}}"})
	want := "### Plan for `default`: 1 to update\n\n**Update `shop/cart`**\n\n- rolls 1 pod\n- ⚠️ goes public: `cart-shop.example.com`\n\n" +
		"```diff\n- image: cart:1\n+ image: cart:2   # projects/shop/cart.yaml:2\n" +
		"- state.exposed: false\n+ state.exposed: true   # projects/shop/environments/default.yaml:1\n```\n"
	if got := compute(t, shop, head, plan.Options{}).Markdown(0); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestMarkdownKeepsToItsLimitAndCountsTheRest(t *testing.T) {
	base := fleet(20, 50)
	layered := compute(t, base, base.With(tree{"layers/all.yaml": "precedence: 200\nservice: {port: 80}"}), plan.Options{})
	created := compute(t, tree{}, base, plan.Options{})
	broken := compute(t, base, base.With(tree{"layers/clash.yaml": "precedence: 100\nservice: {image: app:1}"}), plan.Options{})
	for _, limit := range []int{plan.MinMarkdown, 1500, 4000, 20_000, 65_536} {
		for _, p := range []*plan.Plan{layered, created, broken} {
			if got := p.Markdown(limit); len(got) > limit || !strings.Contains(got, p.Summary()) || !utf8.ValidString(got) {
				t.Errorf("limit %d: %d bytes for %q", limit, len(got), p.Summary())
			}
		}
		if got := layered.Markdown(limit); strings.Count(got, "+ port: 80") != 1 || !strings.Contains(got, "rolls 1000 pods") {
			t.Errorf("limit %d: the identical changes are not summed up:\n%s", limit, got)
		}
		got, omitted := created.Markdown(limit), 0
		if match := regexp.MustCompile(`no room for (\d+) more`).FindStringSubmatch(got); match != nil {
			omitted, _ = strconv.Atoi(match[1])
		}
		if shown := strings.Count(got, "**Create"); shown+omitted != 1000 {
			t.Errorf("limit %d: %d services are shown and %d counted, of 1000", limit, shown, omitted)
		}
	}
}

// longestDelimiter is the most backticks with which GitHub's and GitLab's parsers open a code span.
const longestDelimiter = 80

// prose returns what a forge would not take for code.
func prose(markdown string) string {
	var out strings.Builder
	ticks, fence := regexp.MustCompile("`+"), ""
	for line := range strings.Lines(markdown) {
		switch trimmed := strings.TrimSpace(line); {
		case fence == "" && strings.HasPrefix(trimmed, "```"):
			fence = ticks.FindString(trimmed)
		case fence != "" && strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, "`") == "":
			fence = ""
		case fence == "":
			from, open := 0, 0
			for _, run := range ticks.FindAllStringIndex(line, -1) {
				switch length := run[1] - run[0]; {
				case length > longestDelimiter:
				case open == 0:
					out.WriteString(line[from:run[0]])
					from, open = run[1], length
				case open == length:
					from, open = run[1], 0
				}
			}
			out.WriteString(line[from:])
		}
	}
	return out.String()
}

func TestRepositoryTextStaysText(t *testing.T) {
	for _, text := range []string{
		"` @all `", "``` @all", "\n```\n@all", "\n/close @all", "\r/merge @all", "</details> @all", "\u202e@all", "````@all``",
		"@all " + strings.Repeat("`", longestDelimiter), "` `` ``` @all", "| a |\n|---|\n| @all |",
	} {
		value := strconv.Quote(text)
		base := shop.With(tree{"layers/pin.yaml": "precedence: 200\nservice: {annotations: {a: " + value + "}}"})
		p := compute(t, base, base.With(tree{
			cartFile: cart("image: cart:1, annotations: {a: " + strconv.Quote(text+"!") + "}, env: [{name: A, value: " + value + "}]"),
			"projects/other/" + strings.ReplaceAll(text, "/", "") + ".yaml": "{",
		}), plan.Options{})
		p.Environment = text
		got := p.Markdown(0)
		if strings.Count(got, "@all") < 5 {
			t.Errorf("%q is not shown in each place:\n%s", text, got)
		}
		if strings.Contains(prose(got), "@") || strings.ContainsAny(got, "\r\u202e") || regexp.MustCompile(`(?m)^\s*/`).MatchString(got) {
			t.Errorf("%q breaks out:\n%s", text, got)
		}
	}
}

func TestAPathWithEveryRunOfBackticksStaysText(t *testing.T) {
	path := "@all"
	for n := range longestDelimiter {
		path += "/" + strings.Repeat("`", n+1)
	}
	source := manifest.Source{File: path}
	p := &plan.Plan{Services: []plan.Service{{Action: plan.None, Overridden: []plan.Overridden{{Edit: source, By: source}}}}}
	if got := p.Markdown(0); !strings.Contains(got, "@all") || strings.Contains(prose(got), "@") {
		t.Errorf("the path is missing, or breaks out:\n%s", got)
	}
}

func TestALongValueIsShownWhereItDiffers(t *testing.T) {
	flags := strings.Repeat("-Dcafé=1 ", 100)
	with := func(heap string) tree {
		return shop.With(tree{cartFile: cart(`image: cart:1, env: [{name: OPTS, value: "` + flags + heap + " " + flags + `"}]`)})
	}
	got := compute(t, with("-Xmx1g"), with("-Xmx9g"), plan.Options{}).Markdown(0)
	if !regexp.MustCompile(`\n- env.OPTS: ….*=1 -Xmx1g .*…\n\+ env.OPTS: ….*=1 -Xmx9g .*…`).MatchString(got) {
		t.Errorf("the difference is not shown:\n%s", got)
	}
}

func TestSettingsAreNotLeftOutInSilence(t *testing.T) {
	p := &plan.Plan{Environment: "default"}
	for i := range 100 {
		p.Settings = append(p.Settings, manifest.FieldChange{Path: "organizations.o" + strconv.Itoa(i) + ".disabled", New: "true"})
	}
	if got := p.Markdown(plan.MinMarkdown); len(got) > plan.MinMarkdown || !strings.Contains(got, "no room for every detail") {
		t.Errorf("got %d bytes:\n%s", len(got), got)
	}
}

func TestMask(t *testing.T) {
	for _, c := range []struct{ path, value, want string }{
		{"env.API_KEY", "abc", "<masked>"},
		{"annotations.example.com/api-key", "abc", "<masked>"},
		{"env.TOKEN_URL", "https://example.com/token", "https://example.com/token"},
		{"imagePullSecret", "registry", "registry"},
		{"image", "registry:5000/app@sha256:abc", "registry:5000/app@sha256:abc"},
		{"image", "sk-payments-gateway-api:1", "sk-payments-gateway-api:1"},
		{"env.DSN", "host=db password=abc sslmode=on", "host=db password=<masked> sslmode=on"},
		{"env.URL", "redis://:p@ss@cache:6379", "redis://:<masked>@cache:6379"},
		{"env.GH", "ghp_" + strings.Repeat("x", 36), "<masked>"},
		{"init", `[{"command":["migrate","--password","abc"]}]`, `[{"command":["migrate","--password","<masked>"]}]`},
	} {
		if got := plan.Mask(c.path, c.value); got != c.want {
			t.Errorf("Mask(%q, %q) = %q, want %q", c.path, c.value, got, c.want)
		}
	}
}
