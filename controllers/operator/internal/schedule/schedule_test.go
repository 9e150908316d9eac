package schedule

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func helsinki(days, from, to string) resource.Schedule {
	return resource.Schedule{Days: days, From: from, To: to, Timezone: "Europe/Helsinki", Minimum: 5}
}

func parse(t *testing.T, schedules ...resource.Schedule) Windows {
	t.Helper()
	windows, err := Parse(schedules)
	if err != nil {
		t.Fatal(err)
	}
	return windows
}

// Helsinki is at UTC+2, and at UTC+3 from 01:00 UTC on 29 March 2026 until 01:00 UTC on
// 25 October. Both are Sundays. 9 January is a Friday.
func TestWindowsFollowTheWallClock(t *testing.T) {
	for name, tc := range map[string]struct {
		schedule     resource.Schedule
		open, closed []string // in UTC
	}{
		"office hours in winter": {
			helsinki("weekdays", "08:00", "18:00"),
			[]string{"01-09 06:00", "01-09 15:59"}, []string{"01-09 05:59", "01-09 16:00", "01-10 10:00"},
		},
		"office hours in summer": {
			helsinki("weekdays", "08:00", "18:00"),
			[]string{"03-30 05:00", "03-30 14:59"}, []string{"03-30 04:59", "03-30 15:00"},
		},
		"a night belongs to the day on which it starts": {
			helsinki("fri", "22:00", "06:00"),
			[]string{"01-09 20:00", "01-10 03:59"}, []string{"01-09 03:00", "01-10 04:00", "01-10 20:00"},
		},
		"the short night": {
			helsinki("sat", "22:00", "06:00"),
			[]string{"03-28 20:00", "03-29 02:59"}, []string{"03-29 03:00"},
		},
		"the long night": {
			helsinki("sat", "22:00", "06:00"),
			[]string{"10-24 19:00", "10-25 03:59"}, []string{"10-25 04:00"},
		},
		"an opening that the clock skips": {
			helsinki("", "03:30", "05:00"),
			[]string{"03-29 01:00"}, []string{"03-29 00:59", "03-29 02:00"},
		},
		"an hour that the clock repeats": {
			helsinki("", "03:00", "03:30"),
			[]string{"10-25 00:15", "10-25 01:15"}, []string{"10-25 00:45", "10-25 01:45"},
		},
		"whole days": {
			helsinki("weekends", "00:00", "00:00"),
			[]string{"01-09 22:00", "01-11 21:59"}, []string{"01-09 21:59", "01-11 22:00"},
		},
		"a range across the week's end, and a list": {
			helsinki("sat-mon,wed", "10:00", "24:00"),
			[]string{"01-10 12:00", "01-11 12:00", "01-12 21:59", "01-14 12:00"}, []string{"01-09 12:00", "01-13 12:00"},
		},
		"UTC by default": {
			resource.Schedule{From: "08:00", To: "09:00", Minimum: 5},
			[]string{"07-01 08:00"}, []string{"07-01 07:59"},
		},
	} {
		windows := parse(t, tc.schedule)
		for want, moments := range map[int][]string{5: tc.open, 0: tc.closed} {
			for _, moment := range moments {
				now, err := time.Parse("2006-01-02 15:04", "2026-"+moment)
				if got := windows.Floor(now); err != nil || got != want {
					t.Errorf("%s: at %s got %d (%v), want %d", name, moment, got, err, want)
				}
			}
		}
	}
}

func TestTheLargestOpenWindowWins(t *testing.T) {
	windows := parse(t,
		resource.Schedule{From: "08:00", To: "18:00", Minimum: 4},
		resource.Schedule{From: "11:00", To: "13:00", Minimum: 9},
		resource.Schedule{From: "00:00", To: "00:00", Minimum: 2})
	for hour, want := range map[int]int{3: 2, 9: 4, 12: 9} {
		if got := windows.Floor(time.Date(2026, 1, 9, hour, 0, 0, 0, time.UTC)); got != want {
			t.Errorf("at %d:00 got %d, want %d", hour, got, want)
		}
	}
}

func TestSleepingUntilNextMissesNoChange(t *testing.T) {
	windows := parse(t, helsinki("sat", "22:10", "03:20"), helsinki("", "03:50", "03:51"))
	random := rand.New(rand.NewPCG(1, 2))
	for _, start := range []time.Time{time.Date(2026, 3, 28, 18, 0, 0, 0, time.UTC), time.Date(2026, 10, 24, 18, 0, 0, 0, time.UTC)} {
		for range 300 {
			now := start.Add(time.Duration(random.Int64N(int64(10 * time.Hour))))
			next := windows.Next(now)
			if !next.After(now) || next.Sub(now) < horizon && windows.Floor(next) == windows.Floor(now) {
				t.Fatalf("from %s, got %s, when nothing changes", now, next)
			}
			for between := now; between.Before(next); between = between.Add(20 * time.Second) {
				if windows.Floor(between) != windows.Floor(now) {
					t.Fatalf("from %s, got %s, which misses %s", now, next, between)
				}
			}
		}
	}
	if next := parse(t).Next(time.Now()); !next.IsZero() {
		t.Errorf("with no schedule got %s, want never", next)
	}
}

func TestABadScheduleNamesItsField(t *testing.T) {
	for want, bad := range map[string]resource.Schedule{
		`[1].days: "someday"`:          helsinki("mon,someday", "08:00", "09:00"),
		`[1].days: "mon-"`:             helsinki("mon-", "08:00", "09:00"),
		`[1].from: "8am"`:              helsinki("", "8am", "09:00"),
		`[1].to: "25:00"`:              helsinki("", "08:00", "25:00"),
		`[1].timezone: "Europe/Ankka"`: {From: "08:00", To: "09:00", Timezone: "Europe/Ankka"},
		`[1].timezone: "Local"`:        {From: "08:00", To: "09:00", Timezone: "Local"},
	} {
		if _, err := Parse([]resource.Schedule{helsinki("", "08:00", "09:00"), bad}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s in it", err, want)
		}
	}
}
