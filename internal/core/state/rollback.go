package state

import (
	"fmt"
	"slices"
)

// Past is what decides whether an earlier version is safe to return to. The fold keeps
// one for automatic rollback, and PastOf reads one from history for a rollback by hand.
type Past struct {
	WasReady bool `json:"wasReady,omitempty"`
	// WentDown says that it had no ready instance when it was last seen.
	WentDown bool `json:"wentDown,omitempty"`
	// Migration is a later generation that may have migrated data, or 0.
	Migration int64 `json:"migration,omitempty"`
}

// Risk says why the version is not a safe rollback target, or returns "" if it is one.
func (p Past) Risk() string {
	switch {
	case !p.WasReady:
		return "it was never Ready"
	case p.WentDown:
		return "it was down when it was replaced"
	case p.Migration != 0:
		return fmt.Sprintf("generation %d has init steps, which may have migrated data", p.Migration)
	default:
		return ""
	}
}

// PastOf returns the past of the version in history[i]. The history is newest first.
func PastOf(history []HistoryEntry, i int) Past {
	var past Past
	digest := history[i].Digest
	for _, entry := range slices.Backward(history) {
		switch {
		case entry.Digest == digest && entry.Outcome == OutcomeReady:
			past = Past{WasReady: true}
			continue
		case entry.Digest != digest && entry.Migrates && past.WasReady:
			past.Migration = entry.Generation
		}
		past.WentDown = past.WentDown || entry.ReplacedDown == digest
	}
	return past
}

// RollbackTarget finds, in a history that is newest first, the last version other than
// the current one that was Ready and stayed up. A migration may lie between: see PastOf.
func RollbackTarget(history []HistoryEntry, currentDigest string) (i int, found bool) {
	for i, entry := range history {
		if entry.Outcome == OutcomeReady && entry.Digest != currentDigest && !PastOf(history, i).WentDown {
			return i, true
		}
	}
	return 0, false
}

// migrates reports whether older versions may be unable to run after this one. They are
// taken to be unless its descriptor turns automatic rollback on despite its init steps.
func (c *Content) migrates() bool {
	return c != nil && len(c.Service.Init) > 0 && !c.Service.AutoRollback()
}

// Health says whether a lifecycle shows a service to be down, or up. It may show neither.
func (l Lifecycle) Health() (down, known bool) {
	down = l == Failed || l == Unavailable
	return down, down || l == Ready || l == PartiallyReady
}

// SafeVersion returns the version that the current one can be rolled back to. If there
// is none although another version was Ready, it says why that one will not do.
func (s *Service) SafeVersion() (safe *Content, risk string) {
	// A generation that was ever Ready is itself the last Ready one, so it is never rolled back.
	if s.LastReady == nil || s.LastReady.Digest == s.Asked.Digest {
		return nil, ""
	}
	if safe = s.lastSafe(); safe == nil || safe.Digest == s.Asked.Digest {
		return nil, s.LastReadyPast.Risk()
	}
	return safe, ""
}

func (s *Service) lastSafe() *Content {
	if s.LastReadyPast.Risk() == "" {
		return s.LastReady
	}
	return s.EarlierReady
}

// trackHealth follows a report on the current generation.
func (s *Service) trackHealth(lifecycle Lifecycle) {
	content := s.Content()
	if lifecycle == Ready {
		earlier := s.EarlierReady
		if s.LastReady.digest() != content.Digest {
			earlier = s.lastSafe()
		}
		s.resetLastReady(content)
		if earlier.digest() != content.Digest && !content.migrates() {
			s.EarlierReady = earlier
		}
	} else if down, known := lifecycle.Health(); known && s.LastReady.digest() == content.Digest {
		s.LastReadyPast.WentDown = down
	}
}

// resetLastReady makes a version, or none, the only one that is known to have been Ready.
func (s *Service) resetLastReady(content *Content) {
	s.LastReady, s.LastReadyPast, s.EarlierReady = content, Past{WasReady: content != nil}, nil
}

// trackReplaced follows the replacement of a generation. One that migrates counts even if
// this journal never wrote it, since another journal may have.
func (s *Service) trackReplaced(before *Service) {
	if replaced := before.Content(); replaced.migrates() && s.LastReady != nil && replaced.Digest != s.LastReady.Digest {
		s.LastReadyPast.Migration, s.EarlierReady = before.Generation, nil
	}
}

// downDigest returns the digest of the last Ready version if that has gone down, and otherwise "".
func (s *Service) downDigest() string {
	if !s.LastReadyPast.WentDown {
		return ""
	}
	return s.LastReady.Digest
}

func (e LastReadyChecked) fold(f *fold) {
	if f.state.Service(e.Key).LastReady.digest() != e.Digest {
		return
	}
	f.edit(e.Key, func(service *Service) {
		service.LastReadyPast.WentDown = e.Down
		if service.FirstEntry != nil && service.Outcome() != OutcomeReady {
			f.amendFirstEntry(service, func(entry *HistoryEntry) { entry.ReplacedDown = service.downDigest() })
		}
	})
}
