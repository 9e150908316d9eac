package state

import (
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// NoticeOutcome is what a notice tells of a commit.
type NoticeOutcome string

// The outcomes. RolledBack, Held and Halted are kinds of Failed.
const (
	NoticeFailed     NoticeOutcome = "failed"
	NoticeRolledBack NoticeOutcome = "rolled-back"
	NoticeHeld       NoticeOutcome = "held"
	NoticeHalted     NoticeOutcome = "halted"
	NoticeRecovered  NoticeOutcome = "recovered"
	NoticeSucceeded  NoticeOutcome = "succeeded"
)

// FailureOutcomes lists the kinds of failure. Where several fit a commit, the last names its notice.
func FailureOutcomes() []NoticeOutcome {
	return []NoticeOutcome{NoticeFailed, NoticeHeld, NoticeRolledBack, NoticeHalted}
}

// IsFailure reports whether the outcome is a kind of failure.
func (o NoticeOutcome) IsFailure() bool { return slices.Contains(FailureOutcomes(), o) }

// MaxNotices bounds each of a receiver's two lists, so that one which is down for good costs a fixed amount.
const MaxNotices = 100

// Subscription is all that the journal is told of a receiver. Its address is a secret, and no part of this.
type Subscription struct {
	Name string `json:"name"`
	// Projects holds patterns that manifest.ParseScope accepts. With none, every project counts.
	Projects []string        `json:"projects,omitempty"`
	Outcomes []NoticeOutcome `json:"outcomes"`
}

// Scope returns the projects that the receiver hears of.
func (s Subscription) Scope() manifest.Scope {
	scope, _ := manifest.ParseScope(s.Projects) // they were checked before they were recorded
	return scope
}

// Wants reports whether the receiver hears of an outcome.
func (s Subscription) Wants(outcome NoticeOutcome) bool {
	return slices.Contains(s.Outcomes, outcome) || outcome.IsFailure() && slices.Contains(s.Outcomes, NoticeFailed)
}

// Equal reports whether two subscriptions say the same.
func (s Subscription) Equal(other Subscription) bool {
	return s.Name == other.Name && slices.Equal(s.Projects, other.Projects) && slices.Equal(s.Outcomes, other.Outcomes)
}

// Receiver is a subscription, and what is owed to it.
type Receiver struct {
	Subscription
	// Owed holds the notices that have yet to be sent, oldest first.
	Owed []OwedNotice `json:"owed,omitempty"`
	// Unrecovered holds the numbers of the commits whose failure is owed or told, until their
	// recovery is. No further failure of such a commit is owed, so each gets one notice.
	Unrecovered []uint64 `json:"unrecovered,omitempty"`
	// Dropped counts the notices that Owed had no room for, until a later one has said so.
	Dropped int `json:"dropped,omitempty"`
}

// ReceiverStatus says how one receiver of notices is faring.
type ReceiverStatus struct {
	Name string `json:"name"`
	// Error is why the last attempt to send it a notice failed.
	Error string `json:"error"`
	// Owed counts the notices that wait, and Dropped those that had no room and that it has yet to be told of.
	Owed    int `json:"owed"`
	Dropped int `json:"dropped"`
}

// OwedNotice is a commit's failure or success, which a receiver has yet to hear of.
type OwedNotice struct {
	Commit  uint64        `json:"commit"`
	Outcome NoticeOutcome `json:"outcome"`
	Since   time.Time     `json:"since"`
}

// OwesFailure reports whether a commit's failure has yet to be sent.
func (r Receiver) OwesFailure(commit uint64) bool { return r.index(commit, NoticeFailed) >= 0 }

// index finds a commit's owed success or, given any kind of failure, its owed failure.
func (r Receiver) index(commit uint64, outcome NoticeOutcome) int {
	return slices.IndexFunc(r.Owed, func(n OwedNotice) bool { return n.Commit == commit && n.Outcome.IsFailure() == outcome.IsFailure() })
}

// Receiver returns the receiver of that name, or a blank one.
func (s *Summary) Receiver(name string) Receiver {
	if i := s.receiverIndex(name); i >= 0 {
		return s.Receivers[i]
	}
	return Receiver{}
}

func (s *Summary) receiverIndex(name string) int {
	return slices.IndexFunc(s.Receivers, func(r Receiver) bool { return r.Name == name })
}

// ReceiversSet says who hears of what happens from now on. A receiver that keeps its name keeps what is owed to it.
type ReceiversSet struct {
	Receivers []Subscription `json:"receivers"`
}

// NoticeSettled says that a receiver took a notice or, with Unsent, that it will not be offered it.
type NoticeSettled struct {
	Receiver string `json:"receiver"`
	// Commit and Outcome name the owed notice. A recovery is not one of those, and has no Commit.
	Commit  uint64        `json:"commit,omitempty"`
	Outcome NoticeOutcome `json:"outcome"`
	// Recovered lists the commits whose trouble is over.
	Recovered []uint64 `json:"recovered,omitempty"`
	// Dropped is how many dropped notices this one told of.
	Dropped int    `json:"dropped,omitempty"`
	Unsent  string `json:"unsent,omitempty"`
}

func (e ReceiversSet) fold(f *fold) {
	var receivers []Receiver
	for _, subscription := range e.Receivers {
		receiver := f.state.Receiver(subscription.Name)
		receiver.Subscription = subscription
		receivers = append(receivers, receiver)
	}
	f.summary().Receivers = receivers
}

func (e NoticeSettled) fold(f *fold) {
	f.editReceiver(e.Receiver, func(r *Receiver) {
		if i := r.index(e.Commit, e.Outcome); i >= 0 {
			r.Owed = slices.Delete(r.Owed, i, i+1)
		}
		r.forget(e.Recovered...)
		r.Dropped -= e.Dropped
	})
}

// editReceiver changes a private copy of a receiver, since readers keep copies of the summary.
func (f *fold) editReceiver(name string, change func(*Receiver)) {
	i := f.state.receiverIndex(name)
	if i < 0 {
		return
	}
	summary := f.summary()
	summary.Receivers = slices.Clone(summary.Receivers)
	receiver := &summary.Receivers[i]
	receiver.Owed, receiver.Unrecovered = slices.Clone(receiver.Owed), slices.Clone(receiver.Unrecovered)
	change(receiver)
}

func (r *Receiver) forget(commits ...uint64) {
	r.Unrecovered = slices.DeleteFunc(r.Unrecovered, func(commit uint64) bool { return slices.Contains(commits, commit) })
}
