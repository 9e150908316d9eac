package manifest

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"time"
)

// Each unit has many spellings and is written in one, so that 60s and 1m have one digest.

// Duration is a whole number of seconds, at most a day.
type Duration time.Duration

// String uses the largest of h, m and s that divides the duration.
func (d Duration) String() string {
	switch seconds := time.Duration(d) / time.Second; {
	case seconds == 0 || seconds%60 != 0:
		return fmt.Sprintf("%ds", seconds)
	case seconds%3600 != 0:
		return fmt.Sprintf("%dm", seconds/60)
	default:
		return fmt.Sprintf("%dh", seconds/3600)
	}
}

// Seconds returns the duration as Kubernetes takes it.
func (d Duration) Seconds() int { return int(time.Duration(d) / time.Second) }

// MarshalText writes what String returns.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration such as 90s or 1h30m.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 || parsed > 24*time.Hour || parsed%time.Second != 0 {
		return errors.New("write whole seconds with a unit, such as 30s, 10m or 1h30m, up to 24h")
	}
	*d = Duration(parsed)
	return nil
}

// Millicores is an amount of CPU.
type Millicores int

func (m Millicores) String() string { return fmt.Sprintf("%dm", int(m)) }

// MarshalText writes what String returns.
func (m Millicores) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads cores or millicores, and rounds up.
func (m *Millicores) UnmarshalText(text []byte) error {
	n := quantity(text, map[string]*big.Rat{"": big.NewRat(1000, 1), "m": big.NewRat(1, 1)})
	if n < 1 || n > 8000 {
		return errors.New("write cores, such as 0.5 or 500m, above 0 and up to 8")
	}
	*m = Millicores(n)
	return nil
}

// Mebibytes is an amount of memory.
type Mebibytes int

func (m Mebibytes) String() string { return fmt.Sprintf("%dMi", int(m)) }

// MarshalText writes what String returns.
func (m Mebibytes) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads an amount in Ki, Mi, Gi or Ti, and rounds up.
func (m *Mebibytes) UnmarshalText(text []byte) error {
	n := quantity(text, map[string]*big.Rat{
		"Ki": big.NewRat(1, 1<<10), "Mi": big.NewRat(1, 1), "Gi": big.NewRat(1<<10, 1), "Ti": big.NewRat(1<<20, 1),
	})
	if n < 1 || n > 16<<10 {
		return errors.New("write an amount in Ki, Mi, Gi or Ti, such as 512Mi, above 0 and up to 16Gi")
	}
	*m = Mebibytes(n)
	return nil
}

// The digits are bounded so that any amount in any unit fits in 64 bits.
var quantityPattern = regexp.MustCompile(`^(\d{1,12}(?:\.\d{1,12})?|\.\d{1,12})([A-Za-z]*)$`)

// quantity returns the amount times its unit, rounded up, or 0 if text is no such
// amount. The arithmetic is exact: in floating point, 2.007 cores round up to 2008m.
func quantity(text []byte, units map[string]*big.Rat) int64 {
	parts := quantityPattern.FindSubmatch(text)
	if parts == nil || units[string(parts[2])] == nil {
		return 0
	}
	amount, _ := new(big.Rat).SetString(string(parts[1]))
	amount.Mul(amount, units[string(parts[2])])
	whole := new(big.Int).Quo(amount.Num(), amount.Denom()).Int64()
	if !amount.IsInt() {
		whole++
	}
	return whole
}
