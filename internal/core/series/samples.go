package series

import "time"

// Series is the raw samples of one series, oldest first.
type Series struct {
	// ID is the series' name with all of its labels.
	ID      string
	Labels  map[string]string
	Samples []Sample
}

// Sample is a counter's value at one scrape.
type Sample struct {
	At    time.Time
	Value float64
}
