package statestore

import (
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// serviceView is a service as it is stored. It cites its contents, which have views
// of their own, so that a report does not write them again.
type serviceView struct {
	state.Service
	Asked     *citation `json:"asked,omitempty"`
	LastReady *citation `json:"lastReady,omitempty"`
}

type citation struct {
	Digest string `json:"digest"`
	// Recovered is content that no commit held, and so has no view.
	Recovered *manifest.Service `json:"recovered,omitempty"`
}

func viewOf(service *state.Service) *serviceView {
	return &serviceView{Service: *service, Asked: cite(service.Asked), LastReady: cite(service.LastReady)}
}

func cite(content *state.Content) *citation {
	switch {
	case content == nil:
		return nil
	case content.Recovered:
		return &citation{Digest: content.Digest, Recovered: &content.Service}
	default:
		return &citation{Digest: content.Digest}
	}
}

// follow returns the cited content: known, if that is it, so that memory holds one copy.
func (c *citation) follow(snapshot *journal.Snapshot, known *state.Content) (*state.Content, error) {
	switch {
	case c == nil:
		return nil, nil
	case c.Recovered != nil:
		return &state.Content{Digest: c.Digest, Service: *c.Recovered, Recovered: true}, nil
	case known != nil && !known.Recovered && known.Digest == c.Digest:
		return known, nil
	}
	service, found, err := get[manifest.Service](snapshot, contentPrefix+c.Digest)
	if err == nil && !found {
		err = fmt.Errorf("%w: content %s has no view", journal.ErrCorrupt, c.Digest)
	}
	return &state.Content{Digest: c.Digest, Service: service}, err
}

func loadServices(snapshot *journal.Snapshot) ([]*state.Service, error) {
	stored, err := list[*serviceView](snapshot, journal.Range{Prefix: servicePrefix}, 0)
	if err != nil {
		return nil, err
	}
	services := make([]*state.Service, len(stored))
	for i, view := range stored {
		service := view.Service
		if service.Asked, err = view.Asked.follow(snapshot, nil); err != nil {
			return nil, err
		}
		if service.LastReady, err = view.LastReady.follow(snapshot, service.Asked); err != nil {
			return nil, err
		}
		services[i] = &service
	}
	return services, nil
}
