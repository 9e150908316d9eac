package remote

import (
	"testing"
	"time"
)

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	now := time.Date(2026, 1, 5, 12, 0, 0, 0, time.FixedZone("Helsinki", 2*60*60))
	for text, want := range map[string]string{
		"2026-01-05T08:30:00Z":        "2026-01-05T08:30:00Z",
		"2026-01-05T08:30:00.5-01:00": "2026-01-05T09:30:00Z",
		"2026-01-05T08:30Z":           "2026-01-05T08:30:00Z",
		"2026-01-05 08:30:15":         "2026-01-05T06:30:15Z",
		"2026-01-05 08:30":            "2026-01-05T06:30:00Z",
		"2026-01-05":                  "2026-01-04T22:00:00Z",
		"90m":                         "2026-01-05T08:30:00Z",
		"-2h":                         "2026-01-05T08:00:00Z",
		"2h ago":                      "2026-01-05T08:00:00Z",
		"noon":                        "",
		"":                            "",
	} {
		if got, err := parseInstant(text, now); when(got) != want || (err != nil) != (want == "") {
			t.Errorf("parseInstant(%q) = %s, %v; want %s", text, when(got), err, want)
		}
	}
}
