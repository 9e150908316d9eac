package notify

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sorsa-gitops/sorsa/internal/core/advice"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// password stands for the secret part of a URL.
const password = "hunter2"

func one(t *testing.T, entry string) *Receiver {
	t.Helper()
	receivers, err := parse([]byte(entry), false)
	if err != nil {
		t.Fatal(err)
	}
	return receivers[0]
}

type post struct {
	*http.Request
	body []byte
}

// send gives a notice to a server on loopback, and returns what arrived.
func send(t *testing.T, settings string, notice Notice, answer http.HandlerFunc) (got post, err error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got.Request = r
		got.body, _ = io.ReadAll(r.Body)
		answer(w, r)
	}))
	err = one(t, fmt.Sprintf("- {url: '%s/%s?sig=%[2]s', %s}", server.URL, password, settings)).Send(t.Context(), server.Client().Transport, notice)
	server.Close()
	return got, err
}

func accept(http.ResponseWriter, *http.Request) {}

// texts returns each string of a JSON value, with the object that holds it.
func texts(value any, visit func(holder map[string]any, key, text string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			texts(item, visit)
		}
	case map[string]any:
		for key, inner := range value {
			if text, ok := inner.(string); ok {
				visit(value, key, text)
			}
			texts(inner, visit)
		}
	}
}

func noticeOf(text string) Notice {
	return Notice{
		Outcome: state.NoticeFailed, Title: "Failed in prod: 3f2a9c1", Subject: text, Author: text, Reason: text,
		Services: slices.Repeat([]string{strings.Repeat("s", 110)}, 10), ServiceCount: 5000, Dropped: 3,
		NextStep: advice.ForProblems(), Link: "https://sorsa.example.com/commits/3f2a9c1",
	}
}

func TestAUsersTextIsNoMarkupAndFitsEveryChat(t *testing.T) {
	const mentions = "MARK <!channel> <@U1> @everyone <at>Ann</at> [a](https://example.com) ``` *b*\n# c \u202e\\"
	for kind, safe := range map[Kind]func(holder map[string]any, text string) bool{
		Slack: func(holder map[string]any, text string) bool {
			return holder["type"] == "plain_text" && !strings.ContainsAny(text, "<>")
		},
		Teams:   func(holder map[string]any, _ string) bool { return holder["type"] == "TextRun" },
		Discord: func(_ map[string]any, text string) bool { return regexp.MustCompile("^`[^`\\\\]+`$").MatchString(text) },
	} {
		for _, written := range []string{mentions, "MARK" + strings.Repeat("&", 1e4), "MARK" + strings.Repeat("🦆<", 1e4)} {
			notice := noticeOf(written)
			got, err := send(t, "kind: "+string(kind), notice, accept)
			var message any
			if err != nil || json.Unmarshal(got.body, &message) != nil {
				t.Fatalf("%s: %v\n%s", kind, err, got.body)
			}
			all, marked, longest := "", 0, 0
			texts(message, func(holder map[string]any, _, text string) {
				all, longest = all+text, max(longest, utf8.RuneCountInString(text))
				if strings.Contains(text, "MARK") {
					if marked++; !safe(holder, text) || strings.ContainsAny(text, "\n\u202e") {
						t.Errorf("%s could read markup in %q", kind, text)
					}
				}
			})
			for _, want := range []string{notice.Title, notice.NextStep.Command, notice.Link, "and 4990 more", "3 earlier notices"} {
				if !strings.Contains(all, want) || marked != 3 {
					t.Errorf("%s lacks %q, or has %d of the user's 3 texts:\n%s", kind, want, marked, got.body)
				}
			}
			fits := map[Kind]bool{Slack: longest <= 3000, Teams: len(got.body) <= 28_000, Discord: longest <= 1024 && utf8.RuneCountInString(all) <= 6000}
			if !fits[kind] {
				t.Errorf("%s gets %d bytes, with %d characters in one text", kind, len(got.body), longest)
			}
			if kind == Discord && (!strings.Contains(string(got.body), `"allowed_mentions":{"parse":[]}`) || got.URL.RawQuery != "sig="+password+"&wait=true") {
				t.Errorf("Discord gets %s at %s", got.body, got.URL)
			}
		}
	}
}

func TestAWebhookIsSignedAsTheStandardSays(t *testing.T) {
	const key = "the key"
	for _, secret := range []string{key, "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))} {
		got, err := send(t, "kind: webhook, secret: "+secret, Notice{ID: "n1"}, accept)
		if err != nil {
			t.Fatal(err)
		}
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write(fmt.Appendf(nil, "n1.%s.%s", got.Header.Get("Webhook-Timestamp"), got.body))
		if want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)); got.Header.Get("Webhook-Signature") != want || got.Header.Get("Webhook-Id") != "n1" {
			t.Errorf("got %v, want the signature %s", got.Header, want)
		}
	}
}

func TestTheManualShowsAWebhooksWholeBody(t *testing.T) {
	shown := []byte(manual.Read(t, "notices.md").Under(t, "Call your own program")[1].Text)
	var notice Notice
	var want bytes.Buffer
	if err := errors.Join(json.Unmarshal(shown, &notice), json.Compact(&want, shown)); err != nil {
		t.Fatal(err)
	}
	if got, err := send(t, "kind: webhook", notice, accept); err != nil || string(got.body) != want.String() {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got.body, &want)
	}
}

func TestAFailureIsClassifiedAndHoldsNoPartOfTheURL(t *testing.T) {
	for _, c := range []struct {
		code         int
		header, body string
		class        forge.Class
		wait         time.Duration
		says         string
	}{
		{code: 500, body: "cannot POST /" + password, class: forge.Transient, says: "500"},
		{code: 400, body: "invalid_blocks", class: forge.Refused, says: "(invalid_blocks): check that its kind"},
		{code: 410, body: "channel_is_archived", class: forge.Denied, says: "channel_is_archived"},
		{code: 302, header: "Location: /elsewhere/" + password, class: forge.Denied, says: "redirects are not followed"},
		{code: 429, header: "Retry-After: 7", class: forge.Throttled, wait: 7 * time.Second},
		{code: 429, body: `{"retry_after": 1.5}`, class: forge.Throttled, wait: 1500 * time.Millisecond},
		{code: 429, body: `{"retry_after": 1e300}`, class: forge.Throttled, wait: time.Hour},
		{code: 429, class: forge.Throttled, wait: 30 * time.Second},
		{class: forge.Transient, says: "the connection ended"},
	} {
		_, err := send(t, "kind: slack", Notice{}, func(w http.ResponseWriter, _ *http.Request) {
			if c.code == 0 {
				panic(http.ErrAbortHandler)
			}
			if name, value, ok := strings.Cut(c.header, ": "); ok {
				w.Header().Set(name, value)
			}
			w.WriteHeader(c.code)
			_, _ = io.WriteString(w, c.body)
		})
		class, wait := forge.Classify(err)
		if text := fmt.Sprint(err); err == nil || class != c.class || wait != c.wait || !strings.Contains(text, c.says) || strings.Contains(text, password) || strings.Contains(text, "127.0") {
			t.Errorf("%+v: got %v, %v and %v", c, class, wait, err)
		}
	}
}

func TestAMistakeIsPlacedAndNeverQuoted(t *testing.T) {
	const url = "https://chat.example.com/" + password
	const good = "- {kind: slack, url: '" + url + "'"
	for text, want := range map[string]string{
		"":                               "1:1: the file is empty",
		url:                              "1:1: the file must be a list",
		"kind: slack\nurl: " + url:       "1:1: the file must be a list",
		"- " + url:                       "1:3: a receiver must have a kind",
		"- {url: '" + url + "'}":         "1:3: this receiver has no kind",
		"- {kind: slack}":                "1:3: this receiver has no url",
		"- {kind: '" + url + "'}":        "1:10: there is no such kind",
		"- {kind: slack, '" + url + "'}": "1:17: a receiver has no such key",
		"- {kind: slack, url: chat.example.com/" + password + "}": "1:22: this is not a web address",
		"- kind: slack\n  url: " + url + "\n    " + password:      "2:8: this is not a web address",
		"- kind: slack\n  url: *" + password:                      "",
		"- kind: slack\n  url: !" + password + " a":               "2:8: ",
		"- kind: slack\n  url: \"" + url:                          "",
		"- kind: slack\n  url: " + url + "\n  kind: teams":        "3:3: this key is here twice",
		good + "}\n" + good + "}":                                 "2:3: this receiver cannot be told from the one on line 1",
		good + ", name: '" + url + "'}":                           "a name has up to 63",
		good + ", secret: " + password + "}":                      "only a receiver of kind webhook",
		good + ", secret: whsec_%" + password + "}":               "must be base64",
		good + ", projects: []}":                                  "projects is empty",
		good + ", projects: [shop/cart]}":                         "not a project or a pattern",
		good + ", outcomes: [fail]}":                              "no such outcome",
		good + ", outcomes: [recovered]}":                         "only after its failure",
		strings.Repeat("#", 2<<20):                                "over 1 MiB",
	} {
		if _, err := parse([]byte(text), false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
			t.Errorf("%.100q: got %v, want %q", text, err, want)
		}
	}
}

func TestAReceiverKeepsItsNameHoweverTheFileIsWritten(t *testing.T) {
	const url = "https://chat.example.com/" + password
	want := one(t, "- {kind: slack, url: '"+url+"'}")
	for _, text := range []string{
		"\ufeff# Chat\r\n- kind: slack\r\n  url: " + url + "  \r\n",
		"---\n- url: >\n    " + url + "\n  kind: Slack\n---\n",
		`[{"kind": "slack", "url": "` + url + `"}]`,
	} {
		if got := one(t, text); !got.Equal(want.Subscription) || got.address().String() != url {
			t.Errorf("%q gives %+v", text, got)
		}
	}
	if printed := fmt.Sprintf("%+v %#v", want, *want); strings.Contains(printed, password) {
		t.Errorf("printing a receiver gives %s", printed)
	}
}

func TestAURLInPlaceOfTheFileIsNotRepeated(t *testing.T) {
	if _, err := Load("https://hooks.example.com/hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error is %v", err)
	}
}
