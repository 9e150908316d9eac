package secret

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// Token is one of the API's tokens. Only its hash is kept.
type Token struct {
	Name   string
	Scopes []api.Scope
	Hash   [sha256.Size]byte
}

// Tokens returns a reader of a file of named tokens. The file is read at every call, so that
// a token can be added or revoked with no restart. No error quotes the file.
func Tokens(file string) func() ([]Token, error) {
	var (
		mu     sync.Mutex
		parsed []byte
		tokens []Token
	)
	return func() ([]Token, error) {
		content, err := document.ReadFile(file)
		if err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		if tokens == nil || !bytes.Equal(content, parsed) {
			var problem *document.Error
			if tokens, problem = parseTokens(content); problem != nil {
				return nil, fmt.Errorf("%s:%w", file, problem)
			}
			parsed = content
		}
		return tokens, nil
	}
}

const tokenExample = "- {name: ci, scopes: [read, sync], token: …}"

var tokensFile = document.ListFile{
	Empty:    "there is no token: write lines like " + tokenExample + ", or [] for none",
	NotAList: "this must be a list, with lines like " + tokenExample + "; a file with one bare token is for --token-file",
}

func parseTokens(content []byte) ([]Token, *document.Error) {
	items, problem := tokensFile.Items(content, false)
	if problem != nil {
		return nil, problem
	}
	tokens, lines := []Token{}, map[[sha256.Size]byte]int32{}
	for _, item := range items {
		token, problem := parseToken(item)
		if problem != nil {
			return nil, problem
		}
		if line, taken := lines[token.Hash]; taken {
			return nil, item.Errorf("the entry on line %d has the same token: give each its own", line)
		}
		tokens, lines[token.Hash] = append(tokens, token), item.Line
	}
	return tokens, nil
}

var (
	tokenName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN@._ -]{0,63}$`)
	// A token must fit in a header, and be too long to guess.
	tokenText = regexp.MustCompile(`^[!-~]{16,512}$`)
)

func parseToken(item *document.Node) (token Token, problem *document.Error) {
	fields := map[string]*document.Node{}
	for _, entry := range item.Entries {
		if !slices.Contains([]string{"name", "scopes", "token"}, entry.Key) || fields[entry.Key] != nil {
			return token, entry.Errorf("this key is unknown or repeated: an entry has name, scopes and token, once each")
		}
		fields[entry.Key] = entry.Value
	}
	name, scopes, text := fields["name"], fields["scopes"], fields["token"]
	switch {
	case name == nil || scopes == nil || text == nil:
		return token, item.Errorf("an entry needs a name, scopes and a token, as in %s", tokenExample)
	case !name.IsScalar() || !tokenName.MatchString(name.Text):
		return token, name.Errorf("a name has up to 64 letters, digits, spaces and the characters @ . _ -")
	case !tokenText.MatchString(strings.TrimSpace(text.Text)):
		return token, text.Errorf("a token has 16 to 512 ASCII characters and no space: make one with openssl rand -hex 32")
	}
	token = Token{Name: name.Text, Hash: sha256.Sum256([]byte(strings.TrimSpace(text.Text)))}
	listed := scopes.Items
	if len(listed) == 0 {
		listed = []*document.Node{scopes} // one scope needs no brackets
	}
	for _, scope := range listed {
		if !slices.Contains(api.Scopes(), api.Scope(scope.Text)) {
			return token, scope.Errorf("scopes must list one or more of read, sync and journal, as in [read, sync]")
		}
		token.Scopes = append(token.Scopes, api.Scope(scope.Text))
	}
	return token, nil
}
