package remote

import (
	"context"
	"fmt"
	"io"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// maxListed is the number of services beyond which progress lists only those that failed.
const maxListed = 20

// progress prints a line whenever there is something new to say. It never moves the
// cursor, so that it reads the same in a CI log as on a terminal.
type progress struct {
	out      io.Writer
	lastNote string
	lines    map[manifest.Key]serviceLine
}

// serviceLine is what was last said of a service.
type serviceLine struct {
	verdict state.Verdict
	detail  string
}

func newProgress(out io.Writer) *progress {
	return &progress{out: out, lines: map[manifest.Key]serviceLine{}}
}

func (p *progress) note(line string) error {
	if line == p.lastNote {
		return nil
	}
	p.lastNote = line
	_, err := fmt.Fprintln(p.out, term.Plain(line))
	return err
}

func (p *progress) report(ctx context.Context, client *api.Client, commits span) error {
	results, counts := commits.results()
	tooMany, width := counts.Services > maxListed, 0
	for _, result := range results {
		width = max(width, len(result.Key().String()))
	}
	var changed table
	for _, result := range results {
		line := serviceLine{result.State, result.Detail}
		switch {
		case tooMany && (result.State != state.Failure || result.Waiting):
			continue
		case result.State == state.Pending:
			line.detail = rollout(ctx, client, result.Key())
		}
		if line != p.lines[result.Key()] {
			p.lines[result.Key()] = line
			changed = append(changed, []term.Cell{{Text: fmt.Sprintf("%-*s", width, result.Key())}, verdictCell(line.verdict), {Text: line.detail}})
		}
	}
	if err := term.Table(p.out, changed); err != nil || !tooMany {
		return err
	}
	note := fmt.Sprintf("%d services: %d succeeded, %d pending, %d failed, %d superseded", counts.Services, counts.Succeeded, counts.Pending, counts.Failed, counts.Superseded)
	if tip := commits[0]; tip.Overall.State == state.Pending && (tip.WaitingFor != "" || len(tip.Waves) > 0) {
		note += "; " + tip.Overall.Reason
	}
	return p.note(note)
}

// rollout says how a pending service is doing. This is only extra detail, so an error here does not end the wait.
func rollout(ctx context.Context, client *api.Client, key manifest.Key) string {
	service, err := client.Service(ctx, key)
	if err != nil {
		return ""
	}
	return joined(": ", statusCell(service).Text+" "+instances(service), service.Detail)
}
