package projection

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// course runs one service's decisions against a cluster that a test plays.
type course struct {
	Situation
	writes int
	events []state.Event
}

func newCourse(t *testing.T) *course {
	return &course{Situation: Situation{Service: deployed(t, `{image: "app:1"}`), Fresh: true, Now: time.Unix(0, 0), Grace: 15 * time.Second}}
}

// run decides, and answers each write, until there is nothing to do before the period is over.
func (c *course) run(period time.Duration, answer func(intent *resource.AnkkaService) Attempt) {
	const tooManyWrites = 10_000 // with no back-off, time would stand still for ever
	for end := c.Now.Add(period); c.writes < tooManyWrites; {
		move := target.Decide(c.Situation)
		var events []state.Event
		switch c.Memory = move.Memory; {
		case move.Record != nil:
			events = []state.Event{move.Record}
		case move.Write != nil:
			c.writes++
			events, c.Memory = After(c.Service, move, answer(move.Write), c.Now)
		case move.Again.IsZero() || move.Again.After(end):
			c.Now = end
			return
		default:
			c.Now = move.Again
		}
		for _, event := range events {
			if obstructed, ok := event.(state.Obstructed); ok {
				c.Service.Blocked = obstructed.Reason
			}
			c.events = append(c.events, event)
		}
	}
}

func (c *course) store(intent *resource.AnkkaService) Attempt {
	c.Live = intent
	return Attempt{Stored: intent}
}

func TestARefusedWriteBacksOffAndIsTriedAgainAtASync(t *testing.T) {
	c := newCourse(t)
	refuse := func(*resource.AnkkaService) Attempt {
		return Attempt{Err: fmt.Errorf("denied, request %d", c.writes), Refused: true}
	}
	c.run(0, refuse)
	if !strings.Contains(c.Service.Blocked, "denied") {
		t.Errorf("a refusal is not recorded at once: %v", c.events)
	}
	c.run(time.Hour, refuse)
	if c.writes < 170 || c.writes > 190 || len(c.events) != maxRecorded {
		t.Errorf("an hour took %d writes and %d events", c.writes, len(c.events))
	}
	c.run(0, c.store)
	if c.Live != nil {
		t.Fatal("the backoff was not kept")
	}
	c.SyncedAt = c.Now
	c.run(0, c.store)
	if c.Live == nil || c.Service.Blocked != "" {
		t.Errorf("after a sync, the resource is %v and the obstacle %q", c.Live, c.Service.Blocked)
	}
}

func TestAFailureThatPassesWithinTheGraceFailsNoCommit(t *testing.T) {
	fail := func(*resource.AnkkaService) Attempt { return Attempt{Err: errors.New("etcd is slow")} }
	for period, events := range map[time.Duration]int{time.Second: 0, 16 * time.Second: 2} {
		c := newCourse(t)
		c.run(period, fail)
		c.run(time.Minute, c.store)
		if len(c.events) != events || c.Live == nil {
			t.Errorf("after failing for %s: %v", period, c.events)
		}
	}
}

func TestASecondSorsaIsNamedAndTheContestIsOneEntry(t *testing.T) {
	c := newCourse(t)
	c.run(time.Hour, func(intent *resource.AnkkaService) Attempt {
		c.Live = intent.DeepCopy()
		c.Live.Spec.Image, c.Live.Annotations[AnnotationCommit] = "app:0", "0123456789"
		return Attempt{Stored: intent}
	})
	if c.writes > 200 || len(c.events) != 2 || !strings.Contains(c.Service.Blocked, "another sorsa, at commit 0123456") {
		t.Errorf("an hour took %d writes, and the events %v", c.writes, c.events)
	}
	c.run(time.Minute, c.store)
	if c.Service.Blocked != "" {
		t.Errorf("a minute after it has gone: %s", c.Service.Blocked)
	}
}

func TestARewrittenImageIsTheSameBuildOnlyWithItsTagOrDigest(t *testing.T) {
	for _, c := range []struct {
		asked, stored string
		same          bool
	}{
		{"example.com/cart:1", "mirror:5000/example.com/cart:1", true},
		{"cart", "mirror:5000/library/cart:latest", true},
		{"cart:1", "cart:1@sha256:aa", true},
		{"cart:1", "mirror/cart@sha256:aa", true},
		{"cart:1@sha256:aa", "mirror/cart@sha256:aa", true},
		{"cart:2", "cart:1", false},
		{"cart:2", "cart:1@sha256:aa", false},
		{"cart:2", "mirror:2/cart", false},
		{"cart:1@sha256:aa", "cart:1@sha256:bb", false},
	} {
		if sameBuild(c.asked, c.stored) != c.same {
			t.Errorf("%s, stored as %s: want %t", c.asked, c.stored, c.same)
		}
	}
}
