package secret

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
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
		content, err := readUpTo(file, document.MaxSize+1)
		if err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		if tokens == nil || !bytes.Equal(content, parsed) {
			var problem *document.Error
			if tokens, problem = parseTokens(content); problem != nil {
				return nil, fmt.Errorf("%s:%d:%d: %s", file, problem.Line, problem.Column, problem.Message)
			}
			parsed = content
		}
		return tokens, nil
	}
}

func readUpTo(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

const tokenExample = "- {name: ci, scopes: [read, sync], token: …}"

func problemAt(at document.Position, format string, args ...any) *document.Error {
	return &document.Error{Position: at, Message: fmt.Sprintf(format, args...)}
}

func parseTokens(content []byte) ([]Token, *document.Error) {
	if len(content) > document.MaxSize {
		return nil, problemAt(document.Start, "the file is over %d MiB", document.MaxSize>>20)
	}
	documents, problem := document.Parse(content, false)
	if problem != nil {
		return nil, problem
	}
	documents = slices.DeleteFunc(documents, func(node *document.Node) bool { return node.Kind == document.Null })
	if len(documents) == 0 {
		return nil, problemAt(document.Start, "there is no token: write lines like %s, or [] for none", tokenExample)
	}
	tokens, lines := []Token{}, map[[sha256.Size]byte]int32{}
	for _, list := range documents {
		if list.Kind != document.List {
			return nil, problemAt(list.Position, "this must be a list, with lines like %s; a file with one bare token is for --token-file", tokenExample)
		}
		for _, item := range list.Items {
			token, problem := parseToken(item)
			if problem != nil {
				return nil, problem
			}
			if line, taken := lines[token.Hash]; taken {
				return nil, problemAt(item.Position, "the entry on line %d has the same token: give each its own", line)
			}
			tokens, lines[token.Hash] = append(tokens, token), item.Line
		}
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
			return token, problemAt(entry.Position, "this key is unknown or repeated: an entry has name, scopes and token, once each")
		}
		fields[entry.Key] = entry.Value
	}
	name, scopes, text := fields["name"], fields["scopes"], fields["token"]
	switch {
	case name == nil || scopes == nil || text == nil:
		return token, problemAt(item.Position, "an entry needs a name, scopes and a token, as in %s", tokenExample)
	case !name.IsScalar() || !tokenName.MatchString(name.Text):
		return token, problemAt(name.Position, "a name has up to 64 letters, digits, spaces and the characters @ . _ -")
	case !tokenText.MatchString(strings.TrimSpace(text.Text)):
		return token, problemAt(text.Position, "a token has 16 to 512 ASCII characters and no space: make one with openssl rand -hex 32")
	}
	token = Token{Name: name.Text, Hash: sha256.Sum256([]byte(strings.TrimSpace(text.Text)))}
	listed := scopes.Items
	if len(listed) == 0 {
		listed = []*document.Node{scopes} // one scope needs no brackets
	}
	for _, scope := range listed {
		if !slices.Contains(api.Scopes(), api.Scope(scope.Text)) {
			return token, problemAt(scope.Position, "scopes must list one or more of read, sync and journal, as in [read, sync]")
		}
		token.Scopes = append(token.Scopes, api.Scope(scope.Text))
	}
	return token, nil
}
