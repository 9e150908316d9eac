package manifest

import "slices"

// Manifest is one service's whole desired state at one commit. It holds nothing
// observed, and is not modified once made.
type Manifest struct {
	ProjectID string `json:"projectId"`
	Name      string `json:"name"`
	// Digest names {project, name, service}.
	Digest  string  `json:"digest"`
	Service Service `json:"service"`
	State   State   `json:"state"`
	// Refusal says, with both versions, why the platform cannot run the service's
	// runtime or protocol. It is empty if it can.
	Refusal string `json:"refusal,omitempty"`
	// Release and Urgent say when a version may go out, and not what it is, so they are outside every digest.
	Release Release `json:"release,omitzero"`
	// Urgent is opaque: a new value releases what waits, and removing it does not.
	Urgent string `json:"urgent,omitempty"`
	// Upstream is nil unless the environment comes after another. It too is outside every digest.
	Upstream *Upstream `json:"upstream,omitempty"`
}

// Key returns the service's identity.
func (m *Manifest) Key() Key { return Key{Project: m.ProjectID, Name: m.Name} }

// State is the part of desired state that makes no new content, and so lies outside the digest.
type State struct {
	Paused    bool `json:"paused"`
	Exposed   bool `json:"exposed"`
	Suspended bool `json:"suspended"`
	// RestartedAt is opaque: a new value restarts the service, and removing it does not.
	RestartedAt string `json:"restartedAt,omitempty"`
	// Hostnames are where the service answers when exposed, besides its own hostname. They are sorted.
	Hostnames []string `json:"hostnames,omitempty"`
}

// Stopped reports whether Git asks for no instances, by a pause or by disabling the organization.
func (s State) Stopped() bool { return s.Paused || s.Suspended }

// Equal reports whether two states are the same.
func (s State) Equal(other State) bool {
	return s.Paused == other.Paused && s.Exposed == other.Exposed && s.Suspended == other.Suspended &&
		s.RestartedAt == other.RestartedAt && slices.Equal(s.Hostnames, other.Hostnames)
}
