package grid

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/pace"
)

const (
	// The time between attempts to connect doubles from one to the other.
	shortestRetry, longestRetry = 250 * time.Millisecond, 5 * time.Second
	// The rest after a read is restFactor times as long as the read took, within these
	// bounds, so that a busy peer takes little of this process's time or of its own.
	restFactor                = 3
	shortestRest, longestRest = 100 * time.Millisecond, 5 * time.Second

	// maxEntryBytes bounds one service in memory and maxPeerBytes a whole peer's, which is about 120,000 ordinary ones.
	maxEntryBytes = 8 << 10
	maxPeerBytes  = 64 << 20
)

var errTooLarge = fmt.Errorf("its services take over %d MiB: split it with --projects", maxPeerBytes>>20)

// consoleURL admits only what is safe to link to.
var consoleURL = regexp.MustCompile(`^https?://[^\s@?#]{1,400}$`)

// follower keeps one peer's plane current.
type follower struct {
	Peer
	logger  *slog.Logger
	publish func(*plane)
	last    *plane
	// failing says that a failure has been logged, and no success since.
	failing bool
}

func (f *follower) follow(ctx context.Context) {
	for retry := shortestRetry; ctx.Err() == nil; retry = min(2*retry, longestRetry) {
		began := time.Now()
		if err := f.watch(ctx); ctx.Err() == nil {
			f.fail(err)
		}
		if time.Since(began) > longestRetry {
			retry = shortestRetry
		}
		pace.Sleep(ctx, retry)
	}
}

// watch reads the peer at each of its events, and returns why it had to stop.
func (f *follower) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(f.ping(ctx)) }()
	err := f.Client.Watch(ctx, func() error {
		began := time.Now()
		if err := f.refresh(ctx); err != nil {
			return err
		}
		pace.Sleep(ctx, min(max(restFactor*time.Since(began), shortestRest), longestRest))
		return nil
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// ping returns once the peer stops answering. Its event stream would take 45 seconds to tell a hang from rest.
func (f *follower) ping(ctx context.Context) (err error) {
	for err == nil {
		pace.Sleep(ctx, f.Patience)
		limited, cancel := context.WithTimeoutCause(ctx, f.Patience, f.late())
		err = f.Client.Ping(limited)
		cancel()
	}
	return err
}

func (f *follower) late() error { return fmt.Errorf("no answer in %s", f.Patience) }

// refresh lets a slow read go on, since a large peer may need it to, but shows the peer as unknown meanwhile.
func (f *follower) refresh(ctx context.Context) error {
	before, marked := *f.last, make(chan struct{})
	slow := time.AfterFunc(f.Patience, func() {
		f.fail(f.late())
		close(marked)
	})
	next, err := f.read(ctx, before)
	if !slow.Stop() {
		<-marked
	}
	if err != nil {
		return err
	}
	if f.failing {
		f.logger.Info("the peer answers again")
	}
	f.last, f.failing = next, false
	f.publish(next)
	return nil
}

func (f *follower) fail(err error) {
	switch {
	case api.IsUnauthorized(err), api.IsForbidden(err):
		err = fmt.Errorf("%w; give --peer-token-file a token of that peer with the read scope", err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		err = fmt.Errorf("%w; name the authority with --ca-file", err)
	}
	next := *f.last
	next.Error, next.Warning = phrase.Clip(err.Error(), maxText), ""
	if !f.failing {
		f.logger.Warn("the peer's services are unknown", "error", next.Error)
	}
	f.last, f.failing = &next, true
	f.publish(&next)
}

// read returns a plane brought up to date.
func (f *follower) read(ctx context.Context, p plane) (*plane, error) {
	brief, err := f.Client.Brief(ctx)
	if err != nil {
		return nil, err
	}
	if brief.Source.Environment == "" {
		return nil, errors.New("its status names no environment")
	}
	got := received{peer: f.Name}
	header, err := f.Client.Cells(ctx, p.cursor, got.add)
	if api.IsNotFound(err) { // the first release can only list everything
		err = f.Client.EachService(ctx, func(service *api.Service) error { return got.add(entryOf(service)) })
	}
	if err != nil {
		return nil, err
	}
	if header.Partial {
		if got.entries, err = patched(p.entries, got.entries); err != nil {
			return nil, err
		}
	}
	p.describe(brief)
	if p.URL = f.Client.Server(); consoleURL.MatchString(brief.PublicURL) {
		p.URL = brief.PublicURL
	}
	p.Error, p.cursor, p.entries = "", header.Cursor, got.entries
	return &p, nil
}

// received collects one answer's entries, and trusts nothing about them.
type received struct {
	peer    string
	entries []*api.Entry
	bytes   int
}

func (r *received) add(entry *api.Entry) error {
	r.bytes += sizeOf(entry)
	switch {
	case sizeOf(entry) > maxEntryBytes:
		return fmt.Errorf("one service in it takes over %d KiB", maxEntryBytes>>10)
	case r.bytes > maxPeerBytes:
		return errTooLarge
	case entry.ProjectID == "" || entry.Name == "":
		return errors.New("a service in it has no name")
	case len(r.entries) > 0 && compare(r.entries[len(r.entries)-1], entry) >= 0:
		return errors.New("its services are out of order")
	}
	if entry.Tone.Rank() < 0 { // a later release's
		entry.Tone = api.Unknown
	}
	entry.Peer, entry.Qualifiers = r.peer, append([]string{}, entry.Qualifiers...)
	r.entries = append(r.entries, entry)
	return nil
}

// sizeOf is about how much memory an entry takes.
func sizeOf(e *api.Entry) int {
	const stringHeader = 16
	size := 0
	for _, texts := range [][]string{e.Qualifiers, {e.ProjectID, e.Name, string(e.Tone), e.Word, e.Image, e.AskedImage, e.Digest, e.Commit, e.WaitingFor, e.Detail}} {
		for _, text := range texts {
			size += stringHeader + len(text)
		}
	}
	return size
}

// patched returns old entries with others in their place, or among them.
func patched(old, changed []*api.Entry) ([]*api.Entry, error) {
	if len(changed) == 0 {
		return old, nil
	}
	all := make([]*api.Entry, 0, len(old)+len(changed))
	for _, entry := range changed {
		i, found := slices.BinarySearchFunc(old, entry, compare)
		all = append(append(all, old[:i]...), entry)
		if old = old[i:]; found {
			old = old[1:]
		}
	}
	all = append(all, old...)
	size := 0
	for _, entry := range all {
		size += sizeOf(entry)
	}
	if size > maxPeerBytes {
		return nil, errTooLarge
	}
	return all, nil
}

func compare(a, b *api.Entry) int { return a.Key().Compare(b.Key()) }
