package statestore

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// dropPast takes from a base the views that only tell of the past, and returns them.
// current is the state that the base holds. A view of a kind that is not named here stays.
func (b base) dropPast(current *state.State) (dropped base, err error) {
	dropped = base{}
	drop := func(key string) {
		dropped[key] = b[key]
		delete(b, key)
	}
	if err := b.dropCommits(current, drop); err != nil {
		return nil, err
	}
	if err := b.dropHistory(current, drop); err != nil {
		return nil, err
	}
	for key, moments := range b.keysByService(momentPrefix) {
		for i, moment := range moments {
			if i > 0 || !current.Service(key).Listed() {
				drop(moment)
			}
		}
	}
	b.dropUnmentioned(contentPrefix, digestMention, drop)
	b.dropUnmentioned(valuePrefix, valueMention, drop)
	return dropped, nil
}

// dropCommits drops the commits that nothing needs, with their results and their entries by SHA.
func (b base) dropCommits(current *state.State, drop func(key string)) error {
	needed := current.NeededCommits()
	for _, key := range b.keysUnder(commitPrefix) {
		commit, err := decode[state.Commit](key, b[key])
		if err != nil {
			return err
		}
		// An acceptance serves once, and only its commit says that it has.
		if !needed[commit.Number] && !commit.Accepted {
			drop(key)
		}
	}
	for _, key := range b.keysUnder(resultPrefix) {
		if commit, _, _ := strings.Cut(key[len(resultPrefix):], "/"); b[commitPrefix+commit] == nil {
			drop(key)
		}
	}
	for _, key := range b.keysUnder(shaPrefix) {
		commit, err := decode[uint64](key, b[key])
		if err != nil {
			return err
		}
		if b[commitPrefix+number(commit)] == nil {
			drop(key)
		}
	}
	return nil
}

func (b base) dropHistory(current *state.State, drop func(key string)) (err error) {
	for service, keys := range b.keysByService(historyPrefix) {
		history := make([]state.HistoryEntry, len(keys))
		for i, key := range keys {
			if history[i], err = decode[state.HistoryEntry](key, b[key]); err != nil {
				return err
			}
		}
		for i, needed := range current.Service(service).NeededHistory(history) {
			if !needed {
				drop(keys[i])
			}
		}
	}
	return nil
}

// keysByService groups the keys under a prefix by their service, newest first.
func (b base) keysByService(prefix string) map[manifest.Key][]string {
	groups := map[manifest.Key][]string{}
	for _, key := range slices.Backward(b.keysUnder(prefix)) {
		parts := strings.SplitN(key[len(prefix):], "/", 3)
		service := manifest.Key{Project: parts[0], Name: parts[1]}
		groups[service] = append(groups[service], key)
	}
	return groups
}

var (
	digestMention = regexp.MustCompile(`"(sha256:[0-9a-f]{64})"`)
	valueMention  = regexp.MustCompile(regexp.QuoteMeta(referenceStart) + `([0-9a-f]{64})"`)
)

// dropUnmentioned drops the views under a prefix whose names no other view holds.
func (b base) dropUnmentioned(prefix string, mention *regexp.Regexp, drop func(key string)) {
	mentioned := map[string]bool{}
	for _, value := range b {
		for _, match := range mention.FindAllSubmatch(value, -1) {
			mentioned[prefix+string(match[1])] = true
		}
	}
	for _, key := range b.keysUnder(prefix) {
		if !mentioned[key] {
			drop(key)
		}
	}
}
