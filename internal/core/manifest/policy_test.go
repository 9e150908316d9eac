package manifest

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const helsinki = "Europe/Helsinki"

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02T15:04", text)
	if err != nil && text != "never" {
		t.Fatal(err)
	}
	return at
}

func TestWavesAreRunningTotalsRoundedUp(t *testing.T) {
	usual := Waves{{Amount: 1}, {Amount: 10, Percent: true}, {Amount: 50, Percent: true}}
	for n, want := range map[int][]int{0: nil, 1: {1}, 2: {1, 2}, 3: {1, 2, 3}, 11: {1, 2, 6, 11}, 40: {1, 4, 20, 40}} {
		if got := usual.Totals(n); !slices.Equal(got, want) {
			t.Errorf("%d services: got %v, want %v", n, got, want)
		}
	}
	if got := (Waves{}).Totals(7); !slices.Equal(got, []int{7}) {
		t.Errorf("with no waves: %v", got)
	}
}

func TestWhenAReleaseMayStart(t *testing.T) {
	office := Windows{{Days: "mon-thu", From: "09:00", To: "16:00", Timezone: helsinki}}
	night := func(from, to string) Windows { return Windows{{Days: "sun", From: from, To: to, Timezone: helsinki}} }
	freeze := func(from, to string) Freezes { return Freezes{{From: from, To: to, Timezone: helsinki}} }
	// Helsinki skips 03:00 to 04:00 at 01:00 UTC on 2027-03-28, and repeats that hour at 01:00 UTC on 2027-10-31.
	skipped, repeated := freeze("2027-03-28T03:15", "2027-03-28T03:45"), freeze("2027-10-31T03:15", "2027-10-31T03:45")
	for name, c := range map[string]struct {
		gates    Gates
		at, want string
	}{
		"no gates":                        {Gates{}, "2027-01-01T12:00", "2027-01-01T12:00"},
		"in a window":                     {Gates{Windows: office}, "2027-01-04T13:59", "2027-01-04T13:59"},
		"as it closes":                    {Gates{Windows: office}, "2027-01-04T14:00", "2027-01-05T07:00"},
		"over a weekend with a change":    {Gates{Windows: office}, "2027-03-26T08:00", "2027-03-29T06:00"},
		"the earlier of two windows":      {Gates{Windows: append(night("22:00", "02:00"), office...)}, "2027-01-01T12:00", "2027-01-03T20:00"},
		"a window in the skipped hour":    {Gates{Windows: night("03:15", "03:45")}, "2027-03-27T00:00", "2027-04-04T00:15"},
		"one that opens in it":            {Gates{Windows: night("03:30", "05:00")}, "2027-03-27T00:00", "2027-03-28T01:00"},
		"a window in the repeated hour":   {Gates{Windows: night("03:15", "03:45")}, "2027-10-31T00:50", "2027-10-31T01:15"},
		"before a freeze, skipped":        {Gates{Freezes: skipped}, "2027-03-28T00:14", "2027-03-28T00:14"},
		"a freeze in the skipped hour":    {Gates{Freezes: skipped}, "2027-03-28T00:15", "2027-03-28T01:45"},
		"before a freeze, repeated":       {Gates{Freezes: repeated}, "2027-10-31T00:14", "2027-10-31T00:14"},
		"a freeze in the repeated hour":   {Gates{Freezes: repeated}, "2027-10-31T00:15", "2027-10-31T01:45"},
		"a freeze on the day of a change": {Gates{Freezes: freeze("2027-10-31T01:00", "2027-10-31T12:00")}, "2027-10-30T22:00", "2027-10-31T10:00"},
		"a window that opens in a freeze": {Gates{Windows: office, Freezes: freeze("2027-01-04T00:00", "2027-01-05T17:00")}, "2027-01-01T12:00", "2027-01-06T07:00"},
		"a window in an unknown zone":     {Gates{Windows: Windows{{From: "00:00", To: "00:00", Timezone: "Mars/Olympus"}}}, "2027-01-01T12:00", "never"},
		"a freeze that cannot be read":    {Gates{Freezes: freeze("soon", "later")}, "2027-01-01T12:00", "never"},
	} {
		if got := (Policy{Gates: c.gates}).NextStart(utc(t, c.at)); !got.Equal(utc(t, c.want)) {
			t.Errorf("%s: got %s, want %s", name, got.UTC(), c.want)
		}
	}
	if got := (Policy{Unreadable: "sorsa.yaml:1:1: bad"}).NextStart(utc(t, "2027-01-01T12:00")); !got.IsZero() {
		t.Errorf("a policy that cannot be read opens at %s", got)
	}
}

func TestAFreezeLastsThroughThoseThatAdjoinIt(t *testing.T) {
	freezes := Freezes{{From: "2027-01-03T00:00", To: "2027-01-05T00:00"}, {From: "2027-01-01T00:00", To: "2027-01-03T00:00", Reason: "Holidays"}, {From: "2027-01-05T00:01", To: "2027-01-06T00:00"}}
	if freeze, until, frozen := freezes.InForce(utc(t, "2027-01-02T00:00")); !frozen || freeze.Reason != "Holidays" || !until.Equal(utc(t, "2027-01-05T00:00")) {
		t.Errorf("got %v until %s, frozen %t", freeze, until, frozen)
	}
}

func TestAPolicySurvivesJSONAndAnAbsentOneLeavesNoTrace(t *testing.T) {
	want := Settings{Release: Policy{Gates: Gates{After: "staging", Waves: Waves{{Amount: 2}, {Amount: 10, Percent: true}}, Bake: "10m"}}}
	var got Settings
	if data, err := json.Marshal(want); err != nil || json.Unmarshal(data, &got) != nil || !reflect.DeepEqual(want, got) {
		t.Errorf("%s came back as %+v (error %v)", data, got, err)
	}
	data, err := json.Marshal([]any{Settings{}, Manifest{}})
	if text := string(data); err != nil || strings.Contains(text, "release") || strings.Contains(text, "urgent") || strings.Contains(text, "upstream") {
		t.Errorf("got %s (error %v)", data, err)
	}
}
