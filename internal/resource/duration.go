package resource

import (
	"errors"
	"fmt"
	"time"
)

// Duration is a length of time such as "30s" or "1h30m". Empty means absent.
//
// +kubebuilder:validation:Pattern=`^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$`
type Duration string

// DurationOf writes whole seconds in the largest of h, m and s that divides them.
func DurationOf(length time.Duration) Duration {
	switch seconds := length / time.Second; {
	case seconds == 0 || seconds%60 != 0:
		return Duration(fmt.Sprintf("%ds", seconds))
	case seconds%3600 != 0:
		return Duration(fmt.Sprintf("%dm", seconds/60))
	default:
		return Duration(fmt.Sprintf("%dh", seconds/3600))
	}
}

// Length returns the duration, or 0 if it is absent or malformed.
func (d Duration) Length() time.Duration {
	length, _ := time.ParseDuration(string(d))
	return length
}

// Seconds returns the duration as Kubernetes takes it.
func (d Duration) Seconds() int { return int(d.Length() / time.Second) }

// Validate refuses a duration that a descriptor may not hold. A resource may hold more.
func (d Duration) Validate() error {
	length, err := time.ParseDuration(string(d))
	if err != nil || length < 0 || length > 24*time.Hour || length%time.Second != 0 {
		return errors.New("write whole seconds with a unit, such as 30s, 10m or 1h30m, up to 24h")
	}
	return nil
}

// UnmarshalText respells a valid duration as DurationOf does, so that 60s and 1m are equal.
// It keeps any other text, since one odd resource must not fail the decoding of a whole list.
func (d *Duration) UnmarshalText(text []byte) error {
	if *d = Duration(text); d.Validate() == nil {
		*d = DurationOf(d.Length())
	}
	return nil
}
