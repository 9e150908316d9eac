package testbed

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Request is one request for a resource, from the API server's audit log. It is
// logged before it is served, so a request that had an effect is never missed.
// The cluster's own controllers are left out.
type Request struct {
	User, UserAgent string
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// Resource is a plural with any subresource: "pods", "ankkaservices/status".
	Resource        string
	Namespace, Name string
	DryRun          bool
	// Code is the HTTP status, or 0 while the request is being served.
	Code int
}

// IsWrite tells whether the request asked for a change.
func (r Request) IsWrite() bool {
	return !r.DryRun && !slices.Contains([]string{"get", "list", "watch"}, r.Verb)
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s by %s: %d", r.Verb, r.Resource, path.Join(r.Namespace, r.Name), r.User, r.Code)
}

// RequestFilter selects requests. An empty field matches all.
type RequestFilter struct {
	User string
	// Program is the user agent up to its first slash. client-go puts the
	// binary's name there: "sorsa", "sorsa-operator".
	Program                         string
	Verb, Resource, Namespace, Name string
	WritesOnly                      bool
	Code                            int
}

func (f RequestFilter) matches(r Request) bool {
	program, _, _ := strings.Cut(r.UserAgent, "/")
	return unsetOr(f.User, r.User) && unsetOr(f.Program, program) && unsetOr(f.Verb, r.Verb) &&
		unsetOr(f.Resource, r.Resource) && unsetOr(f.Namespace, r.Namespace) && unsetOr(f.Name, r.Name) &&
		unsetOr(f.Code, r.Code) && unsetOr(f.WritesOnly, r.IsWrite())
}

func unsetOr[V comparable](want, got V) bool {
	var unset V
	return want == unset || want == got
}

// Requests returns the matching requests since the cluster first started, oldest first.
func (c *Cluster) Requests(t T, filter RequestFilter) []Request {
	t.Helper()
	c.audit.mu.Lock()
	defer c.audit.mu.Unlock()
	Must(t, c.audit.catchUp(filepath.Join(c.dir, "audit.log")))
	var matching []Request
	for _, request := range c.audit.requests {
		if filter.matches(request) {
			matching = append(matching, request)
		}
	}
	return matching
}

// auditLog follows the log, reading each line once.
type auditLog struct {
	mu       sync.Mutex
	offset   int64
	requests []Request
	byID     map[string]int
}

type auditEvent struct {
	AuditID, Verb, UserAgent, RequestURI string

	User           struct{ Username string }
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

func (l *auditLog) catchUp(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // An unfinished line is read next time.
		} else if err != nil {
			return err
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return fmt.Errorf("%s at byte %d: %w", name, l.offset, err)
		}
		l.offset += int64(len(line))
		l.record(event)
	}
}

// record adds a request, or replaces it with what a later stage knows.
func (l *auditLog) record(event auditEvent) {
	object := event.ObjectRef
	if object.Resource == "" {
		return
	}
	request := Request{
		User: event.User.Username, UserAgent: event.UserAgent, Verb: event.Verb,
		Resource: path.Join(object.Resource, object.Subresource), Namespace: object.Namespace, Name: object.Name,
		DryRun: strings.Contains(event.RequestURI, "dryRun=All"), Code: event.ResponseStatus.Code,
	}
	if i, ok := l.byID[event.AuditID]; ok {
		l.requests[i] = request
		return
	}
	if l.byID == nil {
		l.byID = map[string]int{}
	}
	l.byID[event.AuditID] = len(l.requests)
	l.requests = append(l.requests, request)
}
