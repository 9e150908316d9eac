package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/version"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

const (
	callTimeout = 30 * time.Second
	// answerLimit bounds the memory that one answer can take.
	answerLimit  = 16 << 20
	messageLimit = 300
	// gitHubWriteGap is the pause between writes that GitHub asks for.
	gitHubWriteGap = time.Second
	// A limit that names no wait gets a minute, doubling. No forge's window is longer than an hour.
	firstThrottle   = time.Minute
	longestThrottle = time.Hour
)

// transport is used by all three SDKs, so that credentials, limits, redirects and
// errors follow one set of rules. An SDK sees a success or an *Error, and never a token.
type transport struct {
	next  http.RoundTripper
	api   *url.URL
	token func(context.Context) (string, error)
	// rejected, if set, is called when the forge does not accept the token.
	rejected func()

	writeGap time.Duration
	// writing holds one value, the time of the last write, which a writer takes until it is done.
	writing chan time.Time

	mu        sync.Mutex
	notBefore time.Time
	throttles int // in a row
}

func newTransport(location Location, token secret.Reader, next http.RoundTripper) (*transport, error) {
	api, err := parseAPI(location.API)
	if err != nil {
		return nil, err
	}
	if next == nil {
		next = web.Transport(nil)
	}
	t := &transport{next: next, api: api, writing: make(chan time.Time, 1)}
	t.token = func(context.Context) (string, error) { return token() }
	t.writing <- time.Time{}
	if location.Kind == GitHub {
		t.writeGap = gitHubWriteGap
	}
	return t, nil
}

func (t *transport) client() *http.Client { return &http.Client{Transport: t, Timeout: callTimeout} }

// errNotModified answers a conditional request for something that has not changed.
var errNotModified = errors.New("not modified")

type etagKey struct{}

// conditional makes a request send an entity tag, if there is one, and keep the tag of the answer.
func conditional(ctx context.Context, etag *string) context.Context {
	return context.WithValue(ctx, etagKey{}, etag)
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if request.Body != nil {
		defer request.Body.Close()
	}
	if request.Method != http.MethodGet && t.writeGap > 0 {
		done, err := t.awaitTurn(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	if err := t.checkRateLimit(); err != nil {
		return nil, err
	}
	token, err := t.token(ctx)
	if err != nil {
		return nil, err
	}

	request = request.Clone(ctx)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("User-Agent", "sorsa/"+version.String())
	etag, _ := ctx.Value(etagKey{}).(*string)
	if etag != nil && *etag != "" {
		request.Header.Set("If-None-Match", *etag)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, &Error{Message: redact(err.Error(), token)}
	}
	if err := t.check(request, response, token); err != nil {
		response.Body.Close()
		return nil, err
	}
	if etag != nil && response.StatusCode == http.StatusOK {
		*etag = response.Header.Get("ETag")
	}
	response.Body = http.MaxBytesReader(nil, response.Body, answerLimit)
	return response, nil
}

// awaitTurn lets writes through one at a time, a gap apart.
func (t *transport) awaitTurn(ctx context.Context) (done func(), err error) {
	var last time.Time
	select {
	case last = <-t.writing:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !pace.Sleep(ctx, time.Until(last.Add(t.writeGap))) {
		t.writing <- last
		return nil, ctx.Err()
	}
	return func() { t.writing <- time.Now() }, nil
}

// checkRateLimit fails until the wait that the forge asked for is over.
func (t *transport) checkRateLimit() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if wait := time.Until(t.notBefore); wait > 0 {
		return &Error{Class: Throttled, Wait: wait, Message: "rate limited until " + t.notBefore.UTC().Format(time.RFC3339)}
	}
	return nil
}

// check turns a failed response into an *Error. It lets successes and safe redirects through.
func (t *transport) check(request *http.Request, response *http.Response, token string) error {
	code := response.StatusCode
	if code < http.StatusBadRequest {
		t.mu.Lock()
		t.throttles = 0
		t.mu.Unlock()
	}
	switch {
	case code < http.StatusMultipleChoices:
		return nil
	case code == http.StatusNotModified:
		return errNotModified
	case code < http.StatusBadRequest:
		return t.checkRedirect(request, response)
	}

	e := &Error{Code: code, Message: fmt.Sprintf("%s answered %d", t.api.Host, code)}
	said := redact(explanation(response), token)
	if said != "" {
		e.Message += ": " + said
	}
	switch {
	case throttling(response, e.Message):
		e.Class, e.Wait = Throttled, t.startRateLimit(response.Header)
	case code == http.StatusUnauthorized && t.rejected != nil:
		t.rejected()
	case code == http.StatusUnauthorized, code == http.StatusRequestTimeout, code == http.StatusConflict:
	case blamesRequest(code, said):
		e.Class = Refused
	case code < http.StatusInternalServerError:
		e.Class = Denied
	}
	return e
}

// missingObject matches the message of a 404 for something inside the repository. A
// forge also answers 404 for the repository itself, to a token that may not see it.
var missingObject = regexp.MustCompile(`(?i)\b(commit|ref|pipeline)\b`)

func blamesRequest(code int, message string) bool {
	switch code {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	default:
		return code == http.StatusNotFound && missingObject.MatchString(message)
	}
}

// checkRedirect follows a renamed repository. It refuses to take the token to another
// host, and to turn a write into a read, whose success would pass for the write's.
func (t *transport) checkRedirect(request *http.Request, response *http.Response) error {
	code := response.StatusCode
	keepsMethod := request.Method == http.MethodGet || code == http.StatusTemporaryRedirect || code == http.StatusPermanentRedirect
	if to, err := response.Location(); err == nil && to.Scheme == t.api.Scheme && to.Host == t.api.Host && keepsMethod {
		return nil
	}
	return &Error{Class: Denied, Code: code, Message: fmt.Sprintf(
		"%s answered %d, a redirect that is not safe to follow: check the forge's URL and the repository's name", t.api.Host, code)}
}

// throttling tells a rate limit from a lack of permission: GitHub gives 403 for both.
func throttling(response *http.Response, message string) bool {
	if response.StatusCode == http.StatusTooManyRequests || response.Header.Get("Retry-After") != "" {
		return true
	}
	namesALimit := quotaSpent(response.Header) || strings.Contains(strings.ToLower(message), "rate limit")
	return response.StatusCode == http.StatusForbidden && namesALimit
}

func quotaSpent(header http.Header) bool { return limitHeader(header, "Remaining") == "0" }

// limitHeader reads GitHub's spelling or GitLab's.
func limitHeader(header http.Header, name string) string {
	if value := header.Get("X-RateLimit-" + name); value != "" {
		return value
	}
	return header.Get("RateLimit-" + name)
}

// startRateLimit stops all calls for as long as an answer asks, and returns how long that is.
func (t *transport) startRateLimit(header http.Header) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	wait, named := NamedWait(header)
	if !named {
		wait = firstThrottle << min(t.throttles, 6)
	}
	wait = min(max(wait, time.Second), longestThrottle)
	t.throttles++
	if until := time.Now().Add(wait); until.After(t.notBefore) {
		t.notBefore = until
	}
	return wait
}

// NamedWait returns how long the headers of an answer ask a client to wait, if they do.
func NamedWait(header http.Header) (time.Duration, bool) {
	// Dates are on the forge's clock, which need not agree with ours.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	retryAfter := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if at, err := http.ParseTime(retryAfter); err == nil {
		return at.Sub(now), true
	}
	if reset, err := strconv.ParseInt(limitHeader(header, "Reset"), 10, 64); err == nil && quotaSpent(header) {
		return time.Unix(reset, 0).Sub(now), true
	}
	return 0, false
}

// explanation returns the forge's own message from a failed response. A proxy's HTML page is not worth showing.
func explanation(response *http.Response) string {
	var body struct {
		Message json.RawMessage `json:"message"` // GitLab's may be an object or a list
		Error   json.RawMessage `json:"error"`
		Errors  json.RawMessage `json:"errors"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&body) != nil {
		return http.StatusText(response.StatusCode)
	}
	var parts []string
	var details []struct{ Message, Field, Code string }
	if json.Unmarshal(body.Errors, &details) != nil {
		details = nil
	}
	for _, raw := range []json.RawMessage{body.Message, body.Error} {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		if text != "" {
			parts = append(parts, text)
		}
	}
	for _, detail := range details {
		if detail.Message == "" {
			detail.Message = detail.Field + " is " + detail.Code
		}
		parts = append(parts, detail.Message)
	}
	return strings.Join(parts, ": ")
}

// redact removes a token before the text is cut, so that no part of it is left.
func redact(text, token string) string {
	return phrase.OneLine(strings.NewReplacer(token, "[token]", url.QueryEscape(token), "[token]").Replace(text), messageLimit)
}
