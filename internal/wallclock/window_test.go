package wallclock

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestNextOpenIsTheFirstMinuteAtWhichAWindowIsOpen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	// The clocks of these zones change on those days: at night, at midnight, and by half an hour.
	changes := map[string][]string{"Europe/Helsinki": {"2027-03-28", "2027-10-31"}, "America/Havana": {"2027-03-14", "2027-11-07"}, "Australia/Lord_Howe": {"2027-04-04", "2027-10-03"}}
	clocks := []string{"00:00", "00:30", "01:45", "02:15", "03:00", "03:30", "04:00", "23:30"}
	for range 300 {
		zone := pick("Europe/Helsinki", "America/Havana", "Australia/Lord_Howe")
		days, from, to := pick("daily", "sun", "sat", "mon"), pick(clocks...), pick(clocks...)
		w, err := ParseWindow(days, from, to, zone)
		if err != nil {
			t.Fatal(err)
		}
		day, err := time.ParseInLocation(time.DateOnly, pick(changes[zone]...), w.zone)
		if err != nil {
			t.Fatal(err)
		}
		at := day.Add(time.Duration(random.IntN(9*3600)-4*3600) * time.Second)
		want := at
		for !w.Open(want) {
			want = want.Truncate(time.Minute).Add(time.Minute)
		}
		if got := w.NextOpen(at); !got.Equal(want) {
			t.Errorf("%s %s-%s from %s: got %s, want %s", days, from, to, at, got, want)
		}
	}
}
