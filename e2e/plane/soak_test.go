//go:build soak

package plane

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestSoakKillsUnderAStreamOfPushes(t *testing.T) {
	const kills = 200
	services := []string{"shop/a", "shop/b", "shop/c", "blog/a"}
	p := running(t, services...)
	untouched := p.Pods("blog")
	random := rand.New(rand.NewPCG(1, 0))
	var shas []string
	images := map[string][]string{}
	push := func() {
		service, tag := services[random.IntN(3)], fmt.Sprint("v", len(shas))
		deploy(p, tag, service)
		shas, images[service] = append(shas, p.Push(tag)), append(images[service], tag)
	}
	for range kills {
		for range 1 + random.IntN(2) {
			push()
		}
		// Short enough that the kill lands while fetching, recording, writing or observing.
		time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
		acknowledged := p.Status("it answers", func(*api.Status) bool { return true }).Sequence
		p.Process.Kill()
		push()
		if random.IntN(4) == 0 {
			p.Launch()
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			p.Process.Kill()
		}
		if got := p.Start().Status("it answers", func(*api.Status) bool { return true }).Sequence; got < acknowledged {
			t.Fatalf("the journal went back from %d to %d", acknowledged, got)
		}
	}

	for service, tags := range images {
		p.Ready(service, int64(len(tags))+1)
		var recorded []string
		for _, entry := range p.History(service)[1:] {
			recorded = append(recorded, strings.TrimPrefix(entry.Image, "registry.example.com/app:"))
		}
		same(t, "the history of "+service, recorded, tags)
	}
	verdicts := map[state.Verdict]int{}
	for _, sha := range shas {
		commit, err := p.API.Commit(t.Context(), sha)
		if err != nil {
			t.Fatal(err)
		}
		verdicts[commit.State]++
	}
	same(t, "commits that succeeded or were superseded", verdicts[state.Succeeded]+verdicts[state.Superseded], len(shas))
	same(t, "commits recorded", p.Polls(0).Commits, uint64(len(shas)+1))
	same(t, "the pods that no commit touched", p.Pods("blog"), untouched)
	t.Logf("%d kills, %d commits: %v; %s", kills, len(shas), verdicts, p.MustCommand("journal", "verify"))
}
