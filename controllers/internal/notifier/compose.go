package notifier

import (
	"crypto/sha256"
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/advice"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/notify"
)

// namedServices is how many services a notice names.
const namedServices = 10

// owed words an owed notice by how things stand now, which after an outage is not how they stood.
func (n *notifier) owed(receiver state.Receiver, owed state.OwedNotice, recovered bool) (*move, error) {
	commit, err := n.read(owed.Commit)
	if err != nil {
		return nil, err
	}
	m := &move{settled: state.NoticeSettled{Receiver: receiver.Name, Commit: owed.Commit, Outcome: owed.Outcome}}
	switch failed := commit.having(state.Failure); {
	case !owed.Outcome.IsFailure() && len(commit.results) == 0:
		m.settled.Unsent = "it changed none of the receiver's projects"
	case !owed.Outcome.IsFailure():
		m.notice = n.about(receiver, commit, owed.Outcome, commit.results)
		m.notice.Reason = commit.Reason()
	case len(failed)+len(commit.problems) == 0:
		m.settled.Unsent, m.settled.Recovered = "it recovered before its failure was sent", []uint64{owed.Commit}
	case recovered:
		m.notice, m.settled.Recovered = n.about(receiver, commit, owed.Outcome, failed), []uint64{owed.Commit}
		m.notice.Title, m.notice.Reason = m.notice.Title+" (since recovered)", commit.whyFailed()
	default:
		m.notice = n.about(receiver, commit, owed.Outcome, failed)
		m.notice.Reason, m.notice.NextStep = commit.whyFailed(), n.nextStep(commit.Commit, failed)
	}
	m.notice.At = owed.Since
	return m, nil
}

// recovery is one notice for all the commits that have recovered together. It is about the last.
func (n *notifier) recovery(receiver state.Receiver, numbers []uint64) (*move, error) {
	m := &move{settled: state.NoticeSettled{Receiver: receiver.Name, Outcome: state.NoticeRecovered, Recovered: numbers}}
	if !receiver.Wants(state.NoticeRecovered) {
		m.settled.Unsent = "the receiver takes no recoveries"
		return m, nil
	}
	commit, err := n.read(numbers[len(numbers)-1])
	if err != nil {
		return nil, err
	}
	concerned, reason := commit.having(state.Failure), "what it broke is mended, as of commit "+state.Short(n.Store.Summary().Head)
	if len(concerned)+len(commit.problems) == 0 {
		concerned, reason = commit.having(state.Succeeded), "its services reached their goal after all"
	}
	m.notice = n.about(receiver, commit, state.NoticeRecovered, concerned)
	m.notice.Title += phrase.AndMore(len(numbers) - 1)
	m.notice.At, m.notice.Reason = n.Store.Now().UTC(), reason
	return m, nil
}

// about fills in what every notice says of its commit.
func (n *notifier) about(receiver state.Receiver, commit view, outcome state.NoticeOutcome, concerned []state.Result) notify.Notice {
	source := n.Store.Summary().Source
	// A failure keeps its ID if it turns into a rollback between two attempts.
	identity := fmt.Sprintln(source, receiver.Name, commit.SHA, commit.Number, outcome == state.NoticeRecovered, outcome.IsFailure())
	notice := notify.Notice{
		ID: fmt.Sprintf("%.16x", sha256.Sum256([]byte(identity))), Outcome: outcome, Title: notify.Title(outcome, source.Environment, commit.SHA),
		Environment: source.Environment, Commit: commit.SHA, Subject: commit.Subject, Author: commit.Author,
		ServiceCount: len(concerned), Dropped: receiver.Dropped,
	}
	for _, result := range concerned[:min(len(concerned), namedServices)] {
		notice.Services = append(notice.Services, result.Key().String())
	}
	if n.PublicURL != "" {
		notice.Link = n.PublicURL + "/commits/" + commit.SHA
	}
	return notice
}

// whyFailed gives the commit's own reason, unless part of the failure is in projects that the receiver does not hear of.
func (v view) whyFailed() string {
	switch failed := v.having(state.Failure); {
	case len(failed) == v.Tally.Failed && len(v.problems) == len(v.Problems):
		return v.Reason()
	case len(failed) > 0:
		return failed[0].Name + ": " + failed[0].Detail + phrase.AndMore(len(failed)-1)
	default:
		return v.problems[0].String() + phrase.AndMore(len(v.problems)-1)
	}
}

func (n *notifier) nextStep(commit *state.Commit, failed []state.Result) advice.Step {
	var statuses []state.Status
	for _, result := range failed[:min(len(failed), namedServices)] {
		if status, listed := n.Store.Status(result.Key()); listed {
			statuses = append(statuses, status)
		}
	}
	return advice.ForCommit(commit, statuses, n.Store.Summary().Source)
}
