package api

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/pace"
)

// Watch calls changed at once, and again whenever something of the server's own that a reader
// can see has changed; changes during one call cause one more. It returns changed's first error,
// or else why the stream ended. It never returns nil.
//
// While the server has no stream to spare, Watch calls changed every pollGap instead.
func (c *Client) Watch(ctx context.Context, changed func() error) error {
	for {
		if err := c.stream(ctx, changed); !errors.Is(err, errNoStream) {
			return err
		}
		if err := changed(); err != nil {
			return err
		}
		if !pace.Sleep(ctx, pollGap) {
			return c.unreachable(ctx.Err())
		}
	}
}

const pollGap = time.Second

var errNoStream = errors.New("every event stream is taken")

func (c *Client) stream(ctx context.Context, changed func() error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A connection can die without being closed, as when a node is lost.
	const longestSilence = 3 * Heartbeat
	silence := time.AfterFunc(longestSilence, func() { cancel(errors.New("the event stream fell silent")) })
	defer silence.Stop()

	body, err := c.open(ctx, http.MethodGet, "/events?own=true", EventsType)
	if hasStatus(err, http.StatusTooManyRequests) {
		return errNoStream
	} else if err != nil {
		return err
	}
	defer body.Close()

	changes := make(chan struct{}, 1)
	lines := bufio.NewScanner(body)
	go func() {
		defer close(changes)
		for lines.Scan() {
			silence.Reset(longestSilence)
			if strings.HasPrefix(lines.Text(), "data:") {
				pace.Nudge(changes)
			}
		}
	}()
	for range changes {
		if err := changed(); err != nil {
			return err
		}
	}
	return c.unreachable(cmp.Or(lines.Err(), errors.New("it closed the event stream")))
}
