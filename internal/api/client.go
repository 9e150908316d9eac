package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// ErrUnreachable marks a failure that is worth retrying: no response, a cut-off one, or a status that says to try later.
var ErrUnreachable = errors.New("cannot reach sorsa")

// IsNotFound reports whether the server answered that what was asked for does not exist.
func IsNotFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

// IsPassed reports whether the server answered that a commit is not in its journal, and is not yet to come either.
func IsPassed(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Passed
}

// IsUnauthorized reports whether the server wants a token, or another one.
func IsUnauthorized(err error) bool { return hasStatus(err, http.StatusUnauthorized) }

// IsForbidden reports whether the server refused a caller whom it knows, as it does a token that lacks a scope.
func IsForbidden(err error) bool { return hasStatus(err, http.StatusForbidden) }

func hasStatus(err error, code int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

// callTimeout bounds the calls whose cost does not grow with the journal.
const callTimeout = time.Minute

// Client calls one control plane. It is safe for concurrent use.
type Client struct {
	server string
	token  func() (string, error)
	http   *http.Client
}

// NewClient returns a client of the server at a URL. The token may be empty.
func NewClient(server, token string) (*Client, error) {
	return Connect(server, func() (string, error) { return token, nil }, nil)
}

// Connect is NewClient with a token that is read for each request, and with TLS settings. Either may be nil.
func Connect(server string, token func() (string, error), trust *tls.Config) (*Client, error) {
	base := web.Parse(server)
	switch {
	case strings.Contains(server, "@"):
		return nil, errors.New("the server's URL must not hold a user or password: give a token instead")
	case strings.ContainsAny(server, "?#"):
		return nil, errors.New("the server's URL must end before any ? or #") // what follows may be a token
	case base == nil:
		return nil, fmt.Errorf("%q is not a server's URL: write one like http://127.0.0.1:8080", server)
	}
	if token == nil {
		token = func() (string, error) { return "", nil }
	}
	return &Client{server: strings.TrimRight(base.String(), "/"), token: token, http: web.Client(web.Transport(trust))}, nil
}

// Server returns the server's URL.
func (c *Client) Server() string { return c.server }

// Status describes the control plane.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	return call[*Status](ctx, c, http.MethodGet, "/status")
}

// Services lists the services of a project, or of all with "".
func (c *Client) Services(ctx context.Context, project string) ([]Service, error) {
	return call[[]Service](ctx, c, http.MethodGet, "/services?"+url.Values{"project": {project}}.Encode())
}

// ServicesAt is Services as the journal had them at a time.
func (c *Client) ServicesAt(ctx context.Context, project string, at time.Time) ([]Service, error) {
	query := url.Values{"project": {project}, "at": {at.UTC().Format(time.RFC3339Nano)}}
	return call[[]Service](ctx, c, http.MethodGet, "/services?"+query.Encode())
}

// Service describes one service.
func (c *Client) Service(ctx context.Context, key manifest.Key) (*Service, error) {
	return call[*Service](ctx, c, http.MethodGet, servicePath(key))
}

// History returns what happened to a service, newest first: at most limit entries, or all with 0.
func (c *Client) History(ctx context.Context, key manifest.Key, limit int) ([]HistoryEntry, error) {
	return call[[]HistoryEntry](ctx, c, http.MethodGet, servicePath(key)+"/history?"+page(0, limit))
}

// Moments returns each status that a service has had, newest first: at most limit, or DefaultLimit with 0.
func (c *Client) Moments(ctx context.Context, key manifest.Key, limit int) ([]Moment, error) {
	return call[[]Moment](ctx, c, http.MethodGet, servicePath(key)+"/moments?"+page(0, limit))
}

// Content returns the version of a service that a digest names.
func (c *Client) Content(ctx context.Context, digest string) (*manifest.Service, error) {
	return call[*manifest.Service](ctx, c, http.MethodGet, "/contents/"+url.PathEscape(digest))
}

// Commits lists, newest first, the commits numbered below before, or the latest with 0. It returns at most limit, or DefaultLimit with 0.
func (c *Client) Commits(ctx context.Context, before uint64, limit int) ([]Commit, error) {
	return call[[]Commit](ctx, c, http.MethodGet, "/commits?"+page(before, limit))
}

// Commit returns the latest recording of a commit, named by its SHA or the start of it.
func (c *Client) Commit(ctx context.Context, sha string) (*Commit, error) {
	return call[*Commit](ctx, c, http.MethodGet, "/commits/"+url.PathEscape(sha))
}

// Sync prompts a fetch, and does not wait for it.
func (c *Client) Sync(ctx context.Context) error {
	_, err := call[Change](ctx, c, http.MethodPost, "/sync")
	return err
}

// Verify checks the server's journal, which takes as long as replaying it.
func (c *Client) Verify(ctx context.Context) (*Verification, error) {
	return decode[*Verification](ctx, c, http.MethodPost, "/journal/verify")
}

// Export copies the journal's events to w as JSON Lines. It fails unless all arrived.
func (c *Client) Export(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/journal/export", ExportType, w)
}

// Backup copies a backup of the journal to w. It fails unless all arrived.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/journal/backup", BackupType, w)
}

// The media types of responses.
const (
	JSONType   = "application/json"
	EventsType = "text/event-stream"
	LinesType  = "application/jsonl"
	ExportType = LinesType
	BackupType = "application/octet-stream"
)

func servicePath(key manifest.Key) string {
	return "/projects/" + url.PathEscape(key.Project) + "/services/" + url.PathEscape(key.Name)
}

func page(before uint64, limit int) string {
	query := url.Values{}
	if before > 0 {
		query.Set("before", strconv.FormatUint(before, 10))
	}
	if limit > 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return query.Encode()
}

func call[T any](ctx context.Context, c *Client, method, path string) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("no answer in %s", callTimeout))
	defer cancel()
	return decode[T](ctx, c, method, path)
}

func decode[T any](ctx context.Context, c *Client, method, path string) (answer T, err error) {
	body, err := c.open(ctx, method, path, JSONType)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return answer, c.unreachable(err)
	}
	var found *T // which null leaves nil
	if json.Unmarshal(data, &found) != nil || found == nil {
		return answer, fmt.Errorf("%s does not answer as sorsa does (%.40q)", c.server, data)
	}
	return *found, nil
}

func (c *Client) download(ctx context.Context, path, mediaType string, w io.Writer) error {
	body, err := c.open(ctx, http.MethodGet, path, mediaType)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err = io.Copy(w, body); errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s broke off its answer: it has stopped, or its log names damage to the journal", c.server)
	}
	return err
}

// open returns the body of a successful answer of the given type.
func (c *Client) open(ctx context.Context, method, path, mediaType string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server+"/api/v1"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", mediaType)
	token, err := c.token()
	if err != nil {
		return nil, fmt.Errorf("read the token: %w", err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if response.StatusCode < http.StatusMultipleChoices && strings.HasPrefix(response.Header.Get("Content-Type"), mediaType) {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, c.refusal(response)
}

// temporary holds the HTTP statuses that are worth retrying.
var temporary = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

func (c *Client) refusal(response *http.Response) error {
	refusal := &Error{Code: response.StatusCode}
	fromSorsa := json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(refusal) == nil && refusal.Message != ""
	switch {
	case slices.Contains(temporary, response.StatusCode):
		refusal.Message = cmp.Or(refusal.Message, response.Status)
		return c.unreachable(refusal)
	case fromSorsa:
		return refusal
	default:
		return fmt.Errorf("%s does not answer as sorsa does (%s, %q)", c.server, response.Status, response.Header.Get("Content-Type"))
	}
}

func (c *Client) unreachable(err error) error {
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.server, web.Cause(err))
}
