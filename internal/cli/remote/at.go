package remote

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/api"
)

// instant is the value of --at. Unless it is set, it means now.
type instant struct {
	set  bool
	time time.Time
}

func atFlag(cmd *cobra.Command) *instant {
	at := &instant{}
	cmd.Flags().Var(at, "at", `as recorded at a time: 2026-01-05T10:00:00Z, "2026-01-05 10:00" in local time, or 2h for two hours ago`)
	return at
}

func (i *instant) String() string { return when(i.time) }

func (i *instant) Type() string { return "TIME" }

func (i *instant) Set(text string) (err error) {
	i.time, err = parseInstant(text, time.Now())
	i.set = true
	return err
}

func parseInstant(text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New(`write a time such as 2026-01-05T10:00:00Z or "2026-01-05 10:00", or an age such as 90m`)
}

// services lists a project's services, or all with "", as of the instant.
func (i *instant) services(ctx context.Context, client *api.Client, project string) ([]api.Service, error) {
	if i.set {
		return client.ServicesAt(ctx, project, i.time)
	}
	return client.Services(ctx, project)
}
