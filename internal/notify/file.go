package notify

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// maxReceivers bounds what notices add to the journal's summary, which is written with every commit.
const maxReceivers = 100

const example = `- {kind: slack, url: "https://…"}`

var (
	keys            = []string{"kind", "url", "name", "projects", "outcomes", "secret"}
	defaultOutcomes = []state.NoticeOutcome{state.NoticeFailed, state.NoticeRecovered}
	allOutcomes     = append(state.FailureOutcomes(), state.NoticeRecovered, state.NoticeSucceeded)

	validName      = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`)
	projectPattern = regexp.MustCompile(`^!?[a-z0-9*?^\[\]-]{1,63}$`)
)

// Load reads a file of receivers. A mistake is reported as file:line:column: message, and
// no message quotes the file: a URL or a secret may be in the wrong place.
func Load(path string) ([]*Receiver, error) {
	if strings.Contains(path, "://") {
		return nil, fmt.Errorf("give the name of a file, and put the URL in that: %s", example)
	}
	data, err := document.ReadFile(path)
	if err != nil {
		return nil, err
	}
	receivers, mistake := parse(data, strings.HasSuffix(path, ".json"))
	if mistake != nil {
		return nil, fmt.Errorf("%s:%w", path, mistake)
	}
	return receivers, nil
}

var receiversFile = document.ListFile{
	Empty:    "the file is empty: list a receiver, such as " + example + ", or write [] for none",
	NotAList: "the file must be a list: begin each receiver with a dash, as in " + example,
}

func parse(data []byte, isJSON bool) (receivers []*Receiver, err *document.Error) {
	items, err := receiversFile.Items(data, isJSON)
	for _, item := range items {
		receiver, err := parseReceiver(item)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(receivers, func(r *Receiver) bool { return r.Name == receiver.Name }); i >= 0 {
			return nil, item.Errorf("this receiver cannot be told from the one on line %d: give each a name of its own", receivers[i].Line)
		}
		if receivers = append(receivers, receiver); len(receivers) > maxReceivers {
			return nil, item.Errorf("a file can have %d receivers: send the rest through a webhook that passes notices on", maxReceivers)
		}
	}
	return receivers, err
}

func parseReceiver(item *document.Node) (*Receiver, *document.Error) {
	if item.Kind != document.Map {
		return nil, item.Errorf("a receiver must have a kind and a url, as in %s", example)
	}
	r := &Receiver{Line: int(item.Line), Subscription: state.Subscription{Outcomes: defaultOutcomes}}
	for i, entry := range item.Entries {
		if slices.ContainsFunc(item.Entries[:i], func(earlier document.Entry) bool { return earlier.Key == entry.Key }) {
			return nil, entry.Errorf("this key is here twice: remove one, or begin the next receiver with a dash")
		}
		if err := r.set(entry); err != nil {
			return nil, err
		}
	}
	switch {
	case r.Kind == "":
		return nil, item.Errorf("this receiver has no kind: add one of %s", kinds())
	case r.address == nil:
		return nil, item.Errorf("this receiver has no url: add the address of its webhook")
	case r.signer != nil && r.Kind != Webhook:
		secret, _ := item.Get("secret")
		return nil, secret.Errorf("only a receiver of kind webhook takes a secret: remove it")
	case r.Name == "":
		// The name is how the journal knows a receiver. One that came from its place in
		// the list would hand its notices to another, whenever the list was rearranged.
		r.Name = fmt.Sprintf("%s-%.3x", r.Kind, sha256.Sum256([]byte(r.address().String())))
	}
	return r, nil
}

func kinds() string { return join(slices.Sorted(maps.Keys(formats))) }

func join[T ~string](words []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(words), "[]"), " ", ", ")
}

func (r *Receiver) set(entry document.Entry) *document.Error {
	value := entry.Value
	switch {
	case !slices.Contains(keys, entry.Key):
		return entry.Errorf("a receiver has no such key: choose from %s; if this is part of a URL, put the URL in quotes", join(keys))
	case value.Kind == document.Null || value.Kind == document.List && len(value.Items) == 0 || value.IsScalar() && strings.TrimSpace(value.Text) == "":
		return entry.Errorf("%s is empty: give it a value", entry.Key)
	case entry.Key == "projects":
		return eachWord(value, r.addProject)
	case entry.Key == "outcomes":
		return r.setOutcomes(value)
	case !value.IsScalar():
		return value.Errorf("%s must be one piece of text: remove the brackets, or put it in quotes", entry.Key)
	}
	set := map[string]func(string) string{"kind": r.setKind, "url": r.setURL, "name": r.setName, "secret": r.setSecret}[entry.Key]
	return eachWord(value, set)
}

// eachWord gives one value, or each of a list, to a function that returns what is wrong with it.
func eachWord(value *document.Node, take func(string) (mistake string)) *document.Error {
	words := []*document.Node{value}
	if value.Kind == document.List {
		words = value.Items
	}
	for _, word := range words {
		if mistake := take(strings.TrimSpace(word.Text)); mistake != "" {
			return word.Errorf("%s", mistake)
		}
	}
	return nil
}

func (r *Receiver) setKind(text string) (mistake string) {
	if r.Kind = Kind(strings.ToLower(text)); formats[r.Kind] == nil {
		return "there is no such kind: choose from " + kinds()
	}
	return ""
}

func (r *Receiver) setName(text string) (mistake string) {
	if r.Name = text; !validName.MatchString(text) {
		return "a name has up to 63 letters, digits and the characters . _ -, such as shop-oncall"
	}
	return ""
}

func (r *Receiver) setURL(text string) (mistake string) {
	address := web.Parse(text)
	unseen := func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) }
	if address == nil || strings.ContainsFunc(text, unseen) {
		return "this is not a web address: copy the whole of it, from https:// on, with no space or line break"
	}
	r.address = func() *url.URL { return new(*address) }
	return ""
}

func (r *Receiver) setSecret(text string) (mistake string) {
	var err error
	if strings.HasPrefix(text, "whsec_") {
		r.signer, err = standardwebhooks.NewWebhook(text)
	} else {
		r.signer, err = standardwebhooks.NewWebhookRaw([]byte(text))
	}
	if err != nil {
		return "what follows whsec_ must be base64: make some with `openssl rand -base64 32`"
	}
	return ""
}

func (r *Receiver) addProject(text string) (mistake string) {
	if _, err := manifest.ParseScope([]string{text}); err != nil || !projectPattern.MatchString(text) {
		return `this is not a project or a pattern: write a list such as [shop, "team-*", "!team-old"]`
	}
	r.Projects = append(r.Projects, text)
	return ""
}

func (r *Receiver) setOutcomes(value *document.Node) *document.Error {
	r.Outcomes = nil
	err := eachWord(value, func(text string) (mistake string) {
		if r.Outcomes = append(r.Outcomes, state.NoticeOutcome(text)); !slices.Contains(allOutcomes, state.NoticeOutcome(text)) {
			return "there is no such outcome: write a list of some of " + join(allOutcomes)
		}
		return ""
	})
	if err == nil && r.Wants(state.NoticeRecovered) && !slices.ContainsFunc(r.Outcomes, state.NoticeOutcome.IsFailure) {
		return value.Errorf("a recovery is sent only after its failure: add one of %s", join(state.FailureOutcomes()))
	}
	return err
}
