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

// crowd is the number of services beyond which progress names only those that went wrong.
const crowd = 20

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

func (p *progress) report(ctx context.Context, client *api.Client, commit *api.Commit) error {
	crowded, width := len(commit.Services) > crowd, 0
	for _, answer := range commit.Services {
		width = max(width, len(answer.Key().String()))
	}
	var news table
	for _, answer := range commit.Services {
		line := serviceLine{answer.State, answer.Detail}
		switch {
		case crowded && answer.State != state.Failure:
			continue
		case answer.State == state.Pending:
			line.detail = rollout(ctx, client, answer.Key())
		}
		if line != p.lines[answer.Key()] {
			p.lines[answer.Key()] = line
			news = append(news, []term.Cell{{Text: fmt.Sprintf("%-*s", width, answer.Key())}, verdictCell(line.verdict), {Text: line.detail}})
		}
	}
	if err := term.Table(p.out, news); err != nil || !crowded {
		return err
	}
	counts := commit.Counts
	return p.note(fmt.Sprintf("%d services: %d succeeded, %d pending, %d failed, %d superseded",
		counts.Services, counts.Succeeded, counts.Pending, counts.Failed, counts.Superseded))
}

// rollout says how a pending service is doing. It only adds colour to the wait, and so cannot fail it.
func rollout(ctx context.Context, client *api.Client, key manifest.Key) string {
	service, err := client.Service(ctx, key)
	if err != nil {
		return ""
	}
	return joined(": ", statusCell(service).Text+" "+instances(service), service.Detail)
}
