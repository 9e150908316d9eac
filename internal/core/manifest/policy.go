package manifest

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Policy is an environment's release block, over the top-level one. The zero value holds nothing back.
type Policy struct {
	Gates
	// Unreadable is the first problem of a block that could not be read, with its file and
	// line. Gates is then empty, and no new version may start: the block may have held a freeze.
	Unreadable string `json:"unreadable,omitempty"`
}

// Gates is a release block of sorsa.yaml.
type Gates struct {
	After   string            `json:"after,omitempty" check:"environmentName" doc:"The environment in which a change must have baked first. sorsa run needs --upstream for it."`
	Waves   Waves             `json:"waves,omitempty" doc:"Running totals of the services that a commit changes, each a count or a percentage, such as [1, 10%, 50%]. The rest go last. The first failure halts the rollout."`
	Bake    resource.Duration `json:"bake,omitempty" doc:"How long a new version must stay ready before it counts as good."`
	Windows Windows           `json:"windows,omitempty" doc:"When a release may start. Without any, at any time."`
	Freezes Freezes           `json:"freezes,omitempty" doc:"When no release may start."`
}

// IsZero reports whether the policy holds nothing back.
func (p Policy) IsZero() bool {
	return p.After == "" && p.Bake == "" && p.Unreadable == "" && len(p.Waves)+len(p.Windows)+len(p.Freezes) == 0
}

// BakeOf returns how long a service bakes: the longer of its own time and the environment's.
func (p Policy) BakeOf(release Release) time.Duration {
	return max(p.Bake.Length(), release.Bake.Length())
}

// NextStart returns the first moment from at on that is in a window and in no freeze, in the zone of
// whichever decided it. It returns the zero time if there is none, as when the policy cannot be read.
func (p Policy) NextStart(at time.Time) time.Time {
	if p.Unreadable != "" {
		return time.Time{}
	}
	// Each pass leaves a freeze behind for good.
	for !at.IsZero() {
		if at = p.Windows.NextOpen(at); at.IsZero() {
			break
		}
		_, until, frozen := p.Freezes.InForce(at)
		if !frozen {
			break
		}
		at = until
	}
	return at
}

// Waves are running totals of a rollout's services.
type Waves []Wave

// Totals returns how many of n services have been released by the end of each wave. The last total is n,
// and a wave that would add no service is left out: [1, 10%, 50%] gives 1, 4, 20, 40 for 40, and 1, 2, 3 for 3.
func (ws Waves) Totals(n int) []int {
	var totals []int
	reached := 0
	for _, w := range ws {
		total := w.Amount
		if w.Percent {
			total = (n*w.Amount + 99) / 100
		}
		if total > reached && total < n {
			totals, reached = append(totals, total), total
		}
	}
	if n > 0 {
		totals = append(totals, n)
	}
	return totals
}

// Wave is a number of services, or a percentage of them that is rounded up.
type Wave struct {
	Amount  int
	Percent bool
}

func (w Wave) String() string {
	if w.Percent {
		return strconv.Itoa(w.Amount) + "%"
	}
	return strconv.Itoa(w.Amount)
}

// MarshalText writes what String returns.
func (w Wave) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads a count such as 4, or a percentage such as 10%.
func (w *Wave) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	amount, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || amount == 0 || percent && amount > 100 {
		return errors.New("write a number of services above 0, or a whole percentage from 1% to 100%")
	}
	*w = Wave{Amount: int(amount), Percent: percent}
	return nil
}

// Fields lists the keys of the policy that are set, as people read them.
func (p Policy) Fields() []Field {
	return slices.DeleteFunc([]Field{
		{"release.after", p.After},
		{"release.waves", phrase.Some(p.Waves, len(p.Waves))},
		{"release.bake", string(p.Bake)},
		{"release.windows", phrase.Some(p.Windows, len(p.Windows))},
		{"release.freezes", phrase.Some(p.Freezes, len(p.Freezes))},
		{"release.unreadable", p.Unreadable},
	}, func(f Field) bool { return f.Value == "" })
}

// DiffPolicy is Diff for an environment's policy.
func DiffPolicy(before, after Policy) []FieldChange {
	return diffFields(before.Fields(), after.Fields())
}
