package manifest

import (
	"errors"
	"fmt"
	"regexp"

	quantity "k8s.io/apimachinery/pkg/api/resource"
)

// Each unit has many spellings and is written in one, so that 0.5 and 500m have one digest.

// Millicores is an amount of CPU.
type Millicores int

func (m Millicores) String() string { return fmt.Sprintf("%dm", int(m)) }

// MarshalText writes what String returns.
func (m Millicores) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads cores or millicores, and rounds up.
func (m *Millicores) UnmarshalText(text []byte) error {
	amount, ok := parseAmount(text, cpuPattern, 8)
	if !ok {
		return errors.New("write cores, such as 0.5 or 500m, above 0 and up to 8")
	}
	*m = Millicores(amount.MilliValue())
	return nil
}

// Mebibytes is an amount of memory.
type Mebibytes int

func (m Mebibytes) String() string { return fmt.Sprintf("%dMi", int(m)) }

// MarshalText writes what String returns.
func (m Mebibytes) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads an amount in Ki, Mi, Gi or Ti, and rounds up.
func (m *Mebibytes) UnmarshalText(text []byte) error {
	const mebibyte = 1 << 20
	amount, ok := parseAmount(text, memoryPattern, 16<<30)
	if !ok {
		return errors.New("write an amount in Ki, Mi, Gi or Ti, such as 512Mi, above 0 and up to 16Gi")
	}
	*m = Mebibytes((amount.Value() + mebibyte - 1) / mebibyte)
	return nil
}

// ankka takes fewer units than Kubernetes does.
const digits = `^(\d{1,12}(\.\d{1,12})?|\.\d{1,12})`

var (
	cpuPattern    = regexp.MustCompile(digits + `m?$`)
	memoryPattern = regexp.MustCompile(digits + `[KMGT]i$`)
)

// parseAmount reads a quantity that matches the pattern, is above 0, and is no more than most.
func parseAmount(text []byte, pattern *regexp.Regexp, most int64) (quantity.Quantity, bool) {
	if !pattern.Match(text) {
		return quantity.Quantity{}, false
	}
	amount, err := quantity.ParseQuantity(string(text))
	return amount, err == nil && amount.Sign() > 0 && amount.CmpInt64(most) <= 0
}
