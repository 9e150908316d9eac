// Package advice says what a person should do next about a service or a commit that is
// in trouble. The console and the notices both ask it, so that they never disagree.
package advice

import (
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Step is what to do next. It is zero where there is nothing to do.
type Step struct {
	// Text is whole sentences, and holds nothing that a user wrote.
	Text string `json:"text"`
	// Command is one line for a shell, which does or begins what Text says. The only
	// variable parts in it are names that were validated, so it is safe to copy.
	Command string `json:"command"`
}

// ForProblems is the step for files that sorsa refuses.
func ForProblems() Step {
	return Step{"Mend the file and push. Until then the last good version keeps running. This lists every problem:", "sorsa validate"}
}

// ForService returns the step for a service's most urgent trouble.
func ForService(status state.Status, source state.Source) Step {
	s := service{status.Key(), source}
	switch {
	case status.Override == state.OverrideHandsOff:
		return Step{
			"Git does not decide while the hands-off override is set. Commit any edit that should stay, then remove the override:",
			s.kubectl("annotate asvc %s %s-", s.Name, projection.AnnotationOverride),
		}
	case status.Override == state.OverridePaused:
		return Step{"The emergency pause holds whatever Git says. When the emergency is over, lift it:", "sorsa services resume " + s.String() + " --now"}
	case status.Waiting != nil && status.Waiting.Blocked:
		return s.forBlocked(status)
	case status.DeletionHeld:
		return Step{"If the deletion was a mistake, restore the descriptor. If it was meant, allow it:", s.edit("delete", "--allow-delete --push")}
	case len(status.Problems) > 0 || status.BlockedChange != nil:
		return ForProblems()
	case status.Obstacle != "":
		return Step{"Remove the obstacle, and sorsa carries on by itself. This shows whether it is still there:", "sorsa services get " + s.String()}
	case status.RolledBack:
		return Step{"Git still asks for the version that failed. Push a fix, or bring Git into line with what runs:", s.edit("rollback", "--push")}
	default:
		return s.forRollout(status)
	}
}

// forBlocked covers a change that waits for something that has failed.
func (s service) forBlocked(status state.Status) Step {
	get := "sorsa services get " + s.String()
	switch status.WaitingFor {
	case state.ForHalt:
		return Step{"Its rollout has halted. Push a fix for the service that failed, or revert the change. This names that service:", get}
	case state.ForUpstream:
		return Step{"The change failed in the environment that this one comes after. Push a fix, or revert it. This says what happened there:", get}
	case state.ForNeeds:
		return Step{"It waits for another service. Mend that one, or change needs. This names it:", get}
	default:
		return ForProblems()
	}
}

// forRollout covers the trouble that the operator reports.
func (s service) forRollout(status state.Status) Step {
	down, _ := status.Lifecycle.Health()
	earlierVersionRan := status.RunningDigest != "" && status.RunningDigest != status.Digest
	switch {
	case down && earlierVersionRan:
		return Step{"This version has never been Ready. Push a fix, or go back to the last one that was:", s.edit("rollback", "--push")}
	case down, status.Lifecycle == state.PartiallyReady:
		return Step{"Find out why its pods are not ready, then mend the cause or push a fix:", s.pods()}
	case status.LastRun != nil && status.LastRun.State == "failed":
		return Step{"Find out why its last run failed:", s.pods()}
	case status.Exposed && status.Route != "" && status.Route != state.RouteAccepted:
		return Step{"The gateway does not serve its route. The route's status says why:", s.kubectl("describe httproute %s", s.Name)}
	case status.Exposed && status.Route == "" && status.Lifecycle == state.Ready:
		return Step{"It is exposed, but the operator reports no route. This checks the operator and the gateway:", "sorsa doctor"}
	default:
		return Step{}
	}
}

// ForCommit returns the step for a failed commit. Failed holds the present status of
// those of its services that failed, or of the first few.
func ForCommit(commit *state.Commit, failed []state.Status, source state.Source) Step {
	if commit.Overall() != state.Failure {
		return Step{}
	}
	for _, status := range failed {
		if step := ForService(status, source); step != (Step{}) {
			return step
		}
	}
	if len(commit.Problems) > 0 {
		return ForProblems()
	}
	return Step{"See what became of each service that it changed:", "sorsa commits get " + state.Short(commit.Culprit())}
}

// service writes the commands for one service.
type service struct {
	manifest.Key
	source state.Source
}

func (s service) edit(verb, flags string) string {
	return fmt.Sprintf("sorsa services %s %s -e %s %s", verb, s.Key, s.source.Environment, flags)
}

func (s service) kubectl(format string, args ...any) string {
	namespace := projection.Target{Prefix: s.source.NamespacePrefix}.Namespace(s.Project)
	return "kubectl -n " + namespace + " " + fmt.Sprintf(format, args...)
}

func (s service) pods() string {
	return s.kubectl("describe pods -l %s=%s", resource.LabelName, s.Name)
}
