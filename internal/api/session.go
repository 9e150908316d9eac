package api

// Scope is a kind of thing that a caller may do. None implies another.
type Scope string

// The scopes.
const (
	// ReadScope reads services, commits, the grid, events, badges and metrics.
	ReadScope Scope = "read"
	// SyncScope prompts a fetch.
	SyncScope Scope = "sync"
	// JournalScope verifies, exports and backs up the journal.
	JournalScope Scope = "journal"
)

// Scopes lists every scope.
func Scopes() []Scope { return []Scope{ReadScope, SyncScope, JournalScope} }

// Via is how a caller was recognised.
type Via string

// The ways to be recognised. ViaLoopback applies only to a server that has neither tokens nor sign-in.
const (
	ViaLoopback Via = "loopback"
	ViaToken    Via = "token"
	ViaSignIn   Via = "sign-in"
)

// Caller is who made a request. All is empty for one who was not recognised.
type Caller struct {
	Name   string  `json:"name"`
	Via    Via     `json:"via"`
	Scopes []Scope `json:"scopes"`
}

// Session says who the caller is, and which ways in the server offers.
type Session struct {
	Caller
	SignIn bool `json:"signIn"`
	Tokens bool `json:"tokens"`
}
