package statestore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// Errors that reads of the past can return.
var (
	ErrNotFound  = errors.New("not in the journal")
	ErrAmbiguous = errors.New("names more than one commit")
)

// notFound says that the journal lacks something, and whether pruning may be why.
func notFound(snapshot *journal.Snapshot, what string) error {
	pruned, found, err := get[time.Time](snapshot, prunedKey)
	if found {
		return fmt.Errorf("%s is %w, which is pruned up to %s", what, ErrNotFound, pruned.Format(time.RFC3339))
	}
	return cmp.Or(err, fmt.Errorf("%s is %w", what, ErrNotFound))
}

// PrunedUpTo returns the time of the last event that was pruned, or zero.
func (s *Store) PrunedUpTo() (pruned time.Time, err error) {
	err = s.journal.Read(func(snapshot *journal.Snapshot) error {
		pruned, _, err = get[time.Time](snapshot, prunedKey)
		return err
	})
	return pruned, err
}

// Services returns the records that keep accepts, in key order.
func (s *Store) Services(keep func(*state.Service) bool) []*state.Service {
	var services []*state.Service
	s.Read(func(current *state.State) {
		for service := range current.Services() {
			if keep(service) {
				services = append(services, service)
			}
		}
	})
	slices.SortFunc(services, func(a, b *state.Service) int { return a.Key.Compare(b.Key) })
	return services
}

// Problems returns every problem that the repository has at its head, each once.
func (s *Store) Problems() []manifest.Problem {
	problems := []manifest.Problem{}
	for _, fault := range s.Summary().Faults.Files {
		problems = append(problems, fault.Problems...)
	}
	for _, service := range s.Services(func(service *state.Service) bool { return service.Fault != nil }) {
		problems = append(problems, service.Fault.Problems...)
	}
	return manifest.SortProblems(problems)
}

// History returns what happened to a service, newest first: everything, or at most limit entries if that is above 0.
func (s *Store) History(key manifest.Key, limit int) ([]state.HistoryEntry, error) {
	return readList[state.HistoryEntry](s, journal.Range{Prefix: under(historyPrefix, key), Reverse: true}, limit)
}

// InHistory reports whether a service has a matching history entry at the given generation or a later one.
func (s *Store) InHistory(key manifest.Key, generation int64, matches func(state.HistoryEntry) bool) (found bool, err error) {
	err = s.journal.Read(func(snapshot *journal.Snapshot) error {
		return snapshot.Scan(journal.Range{Prefix: under(historyPrefix, key), Reverse: true}, func(key string, value []byte) (bool, error) {
			entry, err := decode[state.HistoryEntry](key, value)
			found = matches(entry)
			return !found && entry.Generation >= generation, err
		})
	})
	return found, err
}

// Moments returns each status that a service has had, newest first, limited as History is.
func (s *Store) Moments(key manifest.Key, limit int) ([]state.Moment, error) {
	return readList[state.Moment](s, journal.Range{Prefix: under(momentPrefix, key), Reverse: true}, limit)
}

// StatusesAt describes the services of a project, or of all with "", as they were stored at a time.
func (s *Store) StatusesAt(project string, at time.Time) ([]state.Status, error) {
	if now := s.now(); at.After(now) {
		at = now // nanoseconds overflow in the year 2262
	}
	var services []manifest.Key
	s.Read(func(current *state.State) {
		services = slices.Collect(current.Gone())
		for service := range current.Services() {
			services = append(services, service.Key)
		}
	})
	services = slices.DeleteFunc(services, func(key manifest.Key) bool { return project != "" && key.Project != project })
	slices.SortFunc(services, manifest.Key.Compare)
	statuses, latest := []state.Status{}, timeKey(at)
	err := s.journal.Read(func(snapshot *journal.Snapshot) error {
		if pruned, _, err := get[time.Time](snapshot, prunedKey); err != nil || at.Before(pruned) {
			return cmp.Or(err, notFound(snapshot, "the state at "+at.UTC().Format(time.RFC3339)))
		}
		for _, service := range services {
			err := snapshot.Scan(journal.Range{Prefix: under(momentPrefix, service), Reverse: true}, func(key string, value []byte) (bool, error) {
				if key[len(key)-len(latest):] > latest {
					return true, nil
				}
				moment, err := decode[state.Moment](key, value)
				if moment.Status != nil {
					statuses = append(statuses, *moment.Status)
				}
				return false, err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return statuses, err
}

// Commits returns up to limit commits, newest first, from those numbered below before, or from all with 0.
func (s *Store) Commits(before uint64, limit int) ([]*state.Commit, error) {
	keys := journal.Range{Prefix: commitPrefix, Reverse: true}
	if before > 0 {
		keys.Before = commitPrefix + number(before)
	}
	return readList[*state.Commit](s, keys, limit)
}

// Commit returns the latest recording of a commit, named by its SHA or the start of it.
func (s *Store) Commit(sha string) (commit *state.Commit, err error) {
	err = s.journal.Read(func(snapshot *journal.Snapshot) error {
		commit, err = findCommit(snapshot, sha)
		return err
	})
	return commit, err
}

// CommitWithResults is Commit, with its services' results in key order, both as of one instant.
func (s *Store) CommitWithResults(sha string) (commit *state.Commit, results []state.Result, err error) {
	err = s.journal.Read(func(snapshot *journal.Snapshot) error {
		if commit, err = findCommit(snapshot, sha); err == nil {
			results, err = list[state.Result](snapshot, resultsOf(commit.Number), 0)
		}
		return err
	})
	return commit, results, err
}

func findCommit(snapshot *journal.Snapshot, sha string) (*state.Commit, error) {
	numbers, err := list[uint64](snapshot, journal.Range{Prefix: shaPrefix + strings.ToLower(sha)}, 2)
	switch {
	case err != nil:
		return nil, err
	case len(numbers) == 0:
		return nil, notFound(snapshot, "commit "+sha)
	case len(numbers) > 1:
		return nil, fmt.Errorf("%s %w: give more of the SHA", sha, ErrAmbiguous)
	}
	return commitAt(snapshot, numbers[0])
}

func commitAt(snapshot *journal.Snapshot, n uint64) (*state.Commit, error) {
	commit, found, err := get[*state.Commit](snapshot, commitPrefix+number(n))
	if err == nil && !found {
		return nil, fmt.Errorf("%w: commit number %d has no view", journal.ErrCorrupt, n)
	}
	return commit, err
}

// Results returns the services' results to one recording of a commit, in key order, limited as History is.
func (s *Store) Results(commit uint64, limit int) ([]state.Result, error) {
	return readList[state.Result](s, resultsOf(commit), limit)
}

func resultsOf(commit uint64) journal.Range {
	return journal.Range{Prefix: resultPrefix + number(commit) + "/"}
}

// Content returns the version of a service that a digest names, if a recorded commit held it.
func (s *Store) Content(digest string) (service *manifest.Service, err error) {
	err = s.journal.Read(func(snapshot *journal.Snapshot) error {
		content, found, err := readContent(snapshot, digest)
		if err == nil && !found {
			return notFound(snapshot, "content "+digest)
		}
		service = &content
		return err
	})
	return service, err
}

func readList[T any](s *Store, keys journal.Range, limit int) (records []T, err error) {
	err = s.journal.Read(func(snapshot *journal.Snapshot) error {
		records, err = list[T](snapshot, keys, limit)
		return err
	})
	return records, err
}
