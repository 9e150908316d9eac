package secret

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/api"
)

const sample = "0123456789e1234567890"

func readTokens(t *testing.T, content string) ([]Token, error) {
	file := filepath.Join(t.TempDir(), "tokens.yaml")
	if err := os.WriteFile(file, []byte(strings.ReplaceAll(content, "TOKEN", sample)), 0o600); err != nil {
		t.Fatal(err)
	}
	return Tokens(file)()
}

func TestTokensReadTheSameHoweverTheyWereSaved(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("- {name: ci, scopes: [read], token: " + sample + "}\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := []Token{{"ci", []api.Scope{api.ReadScope}, sha256.Sum256([]byte(sample))}}
	for _, content := range []string{
		"- {name: ci, scopes: [read], token: TOKEN}",
		"\ufeff---\r\n# The pipeline's\r\n- name: ci\r\n  scopes:\r\n    - read\r\n  token: 'TOKEN' \r\n---\r\n",
		"- token: |\n    TOKEN\n  scopes: read\n  name: ci\n",
		`[{"name": "ci", "scopes": ["read"], "token": "TOKEN"}]`,
		string(wide),
	} {
		got, err := readTokens(t, content)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", content, err, diff)
		}
	}
}

func TestAWrongTokensFileIsNamedByItsPlaceAndNeverQuoted(t *testing.T) {
	const good = "- {name: ci, scopes: [read], token: TOKEN}\n"
	for content, want := range map[string]string{
		"":                                  ":1:1: there is no token",
		"TOKEN\n":                           ":1:1: this must be a list",
		"- TOKEN\n":                         ":1:3: an entry needs a name, scopes and a token",
		"- {name: ci, token: TOKEN}":        ":1:3: an entry needs",
		"- {TOKEN: read}":                   ":1:4: this key is unknown or repeated",
		"- {name: a, name: b}":              ":1:13: this key is unknown or repeated",
		"- {name: ci, token: 'TOKEN":        "tokens.yaml:1:",
		good + good:                         ":2:3: the entry on line 1 has the same token",
		good + strings.Repeat("#\n", 1<<20): "MiB",
		"- {name: [], scopes: read, token: TOKEN}":          ":1:10: a name has",
		"- {name: ci, scopes: [read, write], token: TOKEN}": ":1:29: scopes must list",
		"- {name: ci, scopes: [], token: TOKEN}":            ":1:22: scopes must list",
		"- {name: ci, scopes: [read], token: short}":        ":1:37: a token has 16 to 512",
		"- {name: ci, scopes: [read], token: Bearer TOKEN}": ":1:37: a token has",
		"- {name: ci, scopes: [read], token: }":             "a token has",
	} {
		if got, err := readTokens(t, content); err == nil || got != nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), sample) {
			t.Errorf("%.60q: got %v, want an error with %q", content, err, want)
		}
	}
}
