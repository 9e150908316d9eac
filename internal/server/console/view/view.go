// Package view shapes the state store for the console. Whatever the size of the fleet
// or of a commit, each answer is about a screen long: searching, ordering and
// paging happen here, and not in the browser.
package view

import (
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Views is safe for concurrent use.
type Views struct {
	store *statestore.Store

	mu    sync.Mutex
	fleet *fleet
}

// New returns the views of a state store.
func New(store *statestore.Store) *Views { return &Views{store: store} }
