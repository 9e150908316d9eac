package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestInstancesNeverWaitForEachOther(t *testing.T) {
	t.Parallel()
	tangleMany(t, *firstSeed, *seedCount)
}

func tangleMany(t *testing.T, first, count uint64) {
	t.Helper()
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			(&tangle{story: &story{t: t}, random: rand.New(rand.NewPCG(seed, 0))}).run()
		})
	}
}

// tangle is a random story of three instances whose services need each other, and whose needs change in mid-rollout.
type tangle struct {
	*story
	random  *rand.Rand
	members []*member
	// told is the story so far, in the form of a transcript.
	told strings.Builder
}

type member struct {
	project, name     string
	version, urgent   int
	needs             []string
	scheduled, paused bool
	invalid           bool
}

var tangledProjects = []string{"mail", "pay", "shop"}

func (g *tangle) run() {
	defer g.end()
	// Names are shuffled, since they decide the order within a wave.
	for i, n := range g.random.Perm(9) {
		g.members = append(g.members, &member{project: tangledProjects[n%3], name: fmt.Sprint("s", n), scheduled: g.random.IntN(5) == 0})
		g.chooseNeeds(i)
	}
	g.tell("given planes=(mail, pay, shop) shards", "sorsa.yaml: release: {waves: [1, 2], bake: 10m}\n"+g.files())
	g.tell("wait 2h", "")
	for range 6 {
		for i := range g.members {
			g.edit(i)
		}
		g.tell("commit", g.files())
		g.tell(fmt.Sprintf("wait %dm", g.random.IntN(25)), "")
		if g.random.IntN(6) == 0 {
			on := " on=" + tangledProjects[g.random.IntN(3)]
			g.tell("kill"+on, "")
			g.tell("start"+on, "")
		}
	}
	for _, m := range g.members {
		m.paused, m.invalid = false, false
	}
	g.tell("commit", g.files())
	g.tell("wait 24h", "")
	g.each(func(p *plane) {
		for _, service := range p.store.Services((*state.Service).Unproven) {
			status, _ := p.store.Status(service.Key)
			g.t.Fatalf("%s has not baked: %s\n\n%s", service.Key, status.Detail, g.told.String())
		}
	})
}

// chooseNeeds picks among the members before one, so that there is no cycle.
func (g *tangle) chooseNeeds(i int) {
	g.members[i].needs = nil
	for _, earlier := range g.members[:i] {
		if g.random.IntN(4) == 0 {
			g.members[i].needs = append(g.members[i].needs, earlier.project+"/"+earlier.name)
		}
	}
}

func (g *tangle) edit(i int) {
	m := g.members[i]
	switch m.invalid = g.random.IntN(20) == 0; g.random.IntN(12) {
	case 0, 1, 2, 3, 4:
		m.version++
	case 5, 6:
		g.chooseNeeds(i)
	case 7:
		m.paused = !m.paused
	case 8:
		m.urgent++
	}
}

// files returns every member's files, as the input of a commit.
func (g *tangle) files() string {
	var files strings.Builder
	entries := map[string][]string{}
	for _, m := range g.members {
		more := ""
		if m.scheduled {
			more += `, hosting: container, schedule: {cron: "0 3 * * *"}`
		}
		if m.invalid {
			more += ", prot: 1"
		}
		fmt.Fprintf(&files, "%s/%s: service: {image: app:v%d%s}, release: {needs: [%s]}\n", m.project, m.name, m.version, more, strings.Join(m.needs, ", "))
		entries[m.project] = append(entries[m.project], fmt.Sprintf("%s: {paused: %t, urgent: INC-%d}", m.name, m.paused, m.urgent))
	}
	for _, project := range tangledProjects {
		fmt.Fprintf(&files, "projects/%s/environments/default.yaml: services: {%s}\n", project, strings.Join(entries[project], ", "))
	}
	return files.String()
}

func (g *tangle) tell(line, input string) {
	name, args, err := datadriven.ParseLine(line)
	g.must(err)
	out := g.runCommand(g.t, &datadriven.TestData{Cmd: name, CmdArgs: args, Input: input})
	fmt.Fprintf(&g.told, "%s\n%s----\n%s\n", line, input, out)
}
