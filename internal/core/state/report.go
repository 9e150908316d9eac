package state

import (
	"reflect"
	"time"
)

// Lifecycle is the one word that sums up a service.
type Lifecycle string

// The lifecycles. All but Suspended can come from an operator.
const (
	NotDeployed      Lifecycle = "NotDeployed"
	UpdateInProgress Lifecycle = "UpdateInProgress"
	Ready            Lifecycle = "Ready"
	PartiallyReady   Lifecycle = "PartiallyReady"
	Unavailable      Lifecycle = "Unavailable"
	Paused           Lifecycle = "Paused"
	Failed           Lifecycle = "Failed"
	Suspended        Lifecycle = "Suspended"
)

// Lifecycles lists every lifecycle, the most troubling first.
func Lifecycles() []Lifecycle {
	return []Lifecycle{Failed, Unavailable, PartiallyReady, UpdateInProgress, NotDeployed, Suspended, Paused, Ready}
}

// RouteAccepted is the route status of a service that the gateway serves.
const RouteAccepted = "accepted"

// Report is what an operator says about one resource. It does not say when it was made, so that
// a report which says nothing new equals the one before.
type Report struct {
	UID        string      `json:"uid"`
	Lifecycle  Lifecycle   `json:"lifecycle"`
	Ready      int         `json:"ready"`
	Desired    int         `json:"desired"`
	Detail     string      `json:"detail,omitempty"`
	Database   string      `json:"database,omitempty"`
	Route      string      `json:"route,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	Steps      []Step      `json:"steps,omitempty"`
	// Hostname is the one that the route has under the base domain, if the operator says.
	// WrongHostname says that Git asks for another, which Route then explains.
	Hostname      string `json:"hostname,omitempty"`
	WrongHostname bool   `json:"wrongHostname,omitempty"`
	LastRun       *Run   `json:"lastRun,omitempty"`
}

// Run is one run of a scheduled service.
type Run struct {
	// State is running, succeeded or failed. At is when the run ended, or else when it began.
	State  string    `json:"state"`
	At     time.Time `json:"at"`
	Detail string    `json:"detail"`
}

// Condition is one of the resource's conditions.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Step is the progress of one init step.
type Step struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Detail string `json:"detail"`
}

// Equal reports whether two reports, either of which may be nil, say the same.
func (r *Report) Equal(other *Report) bool { return reflect.DeepEqual(r, other) }
