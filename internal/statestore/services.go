package statestore

import (
	"bytes"
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/parallel"
	"github.com/sorsa-gitops/sorsa/journal"
)

// serviceView is a service as it is stored. It refers to its contents by digest. They have
// views of their own, so that storing a report does not write them again.
type serviceView struct {
	state.Service
	Asked        *contentRef   `json:"asked,omitempty"`
	LastReady    *contentRef   `json:"lastReady,omitempty"`
	EarlierReady *contentRef   `json:"earlierReady,omitempty"`
	Stable       *contentRef   `json:"stable,omitempty"`
	Rollback     *rollbackView `json:"rollback,omitempty"`
	Wanted       *wantedView   `json:"wanted,omitempty"`
}

type rollbackView struct {
	state.Rollback
	To *contentRef `json:"to"`
}

type wantedView struct {
	state.Wanted
	Content *contentRef `json:"content,omitempty"`
}

type contentRef struct {
	Digest string `json:"digest"`
	// Recovered is content that no commit held, and so has no view.
	Recovered *manifest.Service `json:"recovered,omitempty"`
}

func viewOf(service *state.Service) *serviceView {
	view := &serviceView{Service: *service, Asked: refTo(service.Asked), LastReady: refTo(service.LastReady), EarlierReady: refTo(service.EarlierReady)}
	view.Stable = refTo(service.Stable)
	if rollback := service.Rollback; rollback != nil {
		view.Rollback = &rollbackView{*rollback, refTo(rollback.To)}
	}
	if wanted := service.Wanted; wanted != nil {
		view.Wanted = &wantedView{*wanted, refTo(wanted.Content)}
	}
	return view
}

func refTo(content *state.Content) *contentRef {
	switch {
	case content == nil:
		return nil
	case content.Recovered:
		return &contentRef{Digest: content.Digest, Recovered: &content.Service}
	default:
		return &contentRef{Digest: content.Digest}
	}
}

// load returns the content. If that is the same as known, it returns known, so that memory holds one copy.
func (c *contentRef) load(snapshot viewReader, known *state.Content) (*state.Content, error) {
	switch {
	case c == nil:
		return nil, nil
	case c.Recovered != nil:
		return &state.Content{Digest: c.Digest, Service: *c.Recovered, Recovered: true}, nil
	case known != nil && !known.Recovered && known.Digest == c.Digest:
		return known, nil
	}
	service, found, err := readContent(snapshot, c.Digest)
	if err == nil && !found {
		err = fmt.Errorf("%w: content %s has no view", journal.ErrCorrupt, c.Digest)
	}
	return &state.Content{Digest: c.Digest, Service: service}, err
}

// loadServices uses every core, since decoding them is most of a start.
func loadServices(snapshot viewReader) ([]*state.Service, error) {
	var stored []journal.View
	if err := snapshot.Scan(journal.Range{Prefix: servicePrefix}, func(key string, value []byte) (bool, error) {
		stored = append(stored, journal.View{Key: key, Value: bytes.Clone(value)})
		return true, nil
	}); err != nil {
		return nil, err
	}
	services := make([]*state.Service, len(stored))
	return services, parallel.Each(len(stored), func(i int) (err error) {
		services[i], err = loadService(snapshot, stored[i])
		return err
	})
}

func loadService(snapshot viewReader, stored journal.View) (*state.Service, error) {
	view, err := decode[serviceView](stored.Key, stored.Value)
	if err != nil {
		return nil, err
	}
	service := view.Service
	if service.Asked, err = view.Asked.load(snapshot, nil); err != nil {
		return nil, err
	}
	if service.LastReady, err = view.LastReady.load(snapshot, service.Asked); err != nil {
		return nil, err
	}
	if service.EarlierReady, err = view.EarlierReady.load(snapshot, service.Asked); err != nil {
		return nil, err
	}
	if service.Stable, err = view.Stable.load(snapshot, service.LastReady); err != nil {
		return nil, err
	}
	if view.Rollback != nil {
		service.Rollback = new(view.Rollback.Rollback)
		if service.Rollback.To, err = view.Rollback.To.load(snapshot, service.LastReady); err != nil {
			return nil, err
		}
	}
	if view.Wanted != nil {
		service.Wanted = new(view.Wanted.Wanted)
		if service.Wanted.Content, err = view.Wanted.Content.load(snapshot, service.Asked); err != nil {
			return nil, err
		}
	}
	return &service, nil
}
