package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// The calls in this file are those that one control plane makes to its peers. Each holds
// one bounded JSON value at a time, so that no answer can use up the caller's memory.

// The most bytes in one service, and in a status, which lists every problem of a repository.
const (
	maxServiceBytes = 1 << 20
	maxStatusBytes  = 16 << 20
)

// Brief is the part of Status that the grid shows.
type Brief struct {
	Source    state.Source `json:"source"`
	Head      string       `json:"head"`
	Git       Git          `json:"git"`
	Stalled   string       `json:"stalled"`
	PublicURL string       `json:"publicUrl"`
}

// Cursor names the cells of one process at one time.
type Cursor struct {
	// Instance is random, and new at each start.
	Instance string `json:"instance"`
	Version  uint64 `json:"version"`
}

// CellsHeader is the first line of an answer of /cells. Count lines follow, each an Entry, in key order.
type CellsHeader struct {
	Cursor
	// Partial says that only the entries that changed since the caller's cursor follow.
	Partial bool `json:"partial"`
	Count   int  `json:"count"`
}

// Entry is a cell, and the service that it describes.
type Entry struct {
	ProjectID string `json:"projectId"`
	Name      string `json:"name"`
	Cell
}

// Key returns the service's identity.
func (e *Entry) Key() manifest.Key { return manifest.Key{Project: e.ProjectID, Name: e.Name} }

// Brief describes the control plane.
func (c *Client) Brief(ctx context.Context) (brief Brief, err error) {
	err = c.read(ctx, "/status", JSONType, func(in *values) error { return next(in, maxStatusBytes, &brief) })
	return brief, err
}

// Cells calls each with the server's own cells: all, or those that changed since a cursor.
// The first release has no such route, and IsNotFound is true of its error.
func (c *Client) Cells(ctx context.Context, since Cursor, each func(*Entry) error) (header CellsHeader, err error) {
	query := url.Values{"instance": {since.Instance}, "version": {strconv.FormatUint(since.Version, 10)}}
	err = c.read(ctx, "/cells?"+query.Encode(), LinesType, func(in *values) error {
		err := next(in, maxServiceBytes, &header)
		for i := 0; err == nil && i < header.Count; i++ {
			err = visit(in, each)
		}
		if err == nil && (header.Instance == "" || in.More()) {
			return errors.New("the first line does not describe the rest")
		}
		return err
	})
	return header, err
}

// EachService is Services, one at a time.
func (c *Client) EachService(ctx context.Context, each func(*Service) error) error {
	return c.read(ctx, "/services", JSONType, func(in *values) error {
		in.budget.N = maxServiceBytes
		if token, err := in.Token(); err != nil || token != json.Delim('[') {
			return errors.New("it is not a list")
		}
		for in.More() {
			if err := visit(in, each); err != nil {
				return err
			}
		}
		_, err := in.Token() // a list that was cut off has no closing bracket
		return err
	})
}

// Ping reports whether the server answers, at a cost that does not grow with its fleet.
func (c *Client) Ping(ctx context.Context) error {
	body, err := c.open(ctx, http.MethodHead, "/events", EventsType)
	if err == nil {
		return body.Close()
	}
	if hasStatus(err, http.StatusTooManyRequests) {
		return nil
	}
	return err
}

// values is a stream of JSON values.
type values struct {
	*json.Decoder
	budget *io.LimitedReader
}

func (c *Client) read(ctx context.Context, path, mediaType string, consume func(*values) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("no answer in %s", callTimeout))
	defer cancel()
	body, err := c.open(ctx, http.MethodGet, path, mediaType)
	if err != nil {
		return err
	}
	defer body.Close()
	budget := &io.LimitedReader{R: body}
	if err := consume(&values{json.NewDecoder(budget), budget}); err != nil {
		return fmt.Errorf("cannot use the answer of %s: %w", c.server, err)
	}
	return nil
}

func next[T any](in *values, limit int64, value *T) error {
	in.budget.N = limit
	err := in.Decode(value)
	switch {
	case err != nil && in.budget.N == 0:
		return fmt.Errorf("one value in it takes over %d MiB", limit>>20)
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	default:
		return err
	}
}

func visit[T any](in *values, each func(*T) error) error {
	value := new(T)
	if err := next(in, maxServiceBytes, value); err != nil {
		return err
	}
	return each(value)
}
