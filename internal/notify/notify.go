// Package notify sends notices to Slack, Teams, Discord and webhooks, and reads the file that lists them.
//
// A receiver's URL is its password. Nothing that leaves this package holds any part of one.
package notify

import (
	"net/url"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sorsa-gitops/sorsa/internal/core/advice"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Kind is the service behind a receiver.
type Kind string

// The kinds.
const (
	Slack   Kind = "slack"
	Teams   Kind = "teams"
	Discord Kind = "discord"
	Webhook Kind = "webhook"
)

// Receiver is one entry of the file.
type Receiver struct {
	state.Subscription
	Kind Kind
	// Line is where the entry begins.
	Line int

	// address is a function so that printing a Receiver cannot show it.
	address func() *url.URL
	// signer is nil where there is no secret.
	signer *standardwebhooks.Webhook
}

// Test is the outcome of the notice that `sorsa notify test` sends.
const Test state.NoticeOutcome = "test"

// Notice is one message. Its JSON is a webhook's body, and so a promise: add fields, and change none.
type Notice struct {
	// ID stays the same if the notice is sent again.
	ID      string              `json:"id"`
	Outcome state.NoticeOutcome `json:"outcome"`
	At      time.Time           `json:"at"`
	// Title holds no text from a commit or the cluster, so a chat may read it as markup.
	Title       string `json:"title"`
	Environment string `json:"environment"`
	Commit      string `json:"commit"`
	Subject     string `json:"subject"`
	Author      string `json:"author"`
	Reason      string `json:"reason"`
	// Services names the first few that the notice is about, and ServiceCount counts them all.
	Services     []string    `json:"services"`
	ServiceCount int         `json:"serviceCount"`
	NextStep     advice.Step `json:"nextStep"`
	Link         string      `json:"link"`
	// Dropped counts the earlier notices that were never sent, for lack of room.
	Dropped int `json:"dropped"`
}

// The limits on each text, in characters. With them the longest notice fits every chat, even escaped.
const (
	shortText = 200
	longText  = 500
)

// tidy makes each text that came from outside one line, of limited length.
func (n Notice) tidy() Notice {
	n.Subject, n.Author, n.Reason = phrase.OneLine(n.Subject, shortText), phrase.OneLine(n.Author, shortText), phrase.OneLine(n.Reason, longText)
	n.Services = append([]string{}, n.Services...)
	return n
}
