package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/metrics"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

func start(t *testing.T) (*servertest.Plane, *metrics.Metrics) {
	plane := servertest.New(t)
	m := metrics.New(plane.Store)
	m.Queue("projector", func() int { return 7 })
	plane.Record(state.ReceiversSet{Receivers: []state.Subscription{{Name: "oncall"}}})
	m.ExpectNotices("oncall")
	return plane, m
}

func scrape(t *testing.T, m *metrics.Metrics) string {
	t.Helper()
	recorder := httptest.NewRecorder()
	m.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if recorder.Code != http.StatusOK {
		t.Fatalf("scrape: %d %s", recorder.Code, recorder.Body)
	}
	return recorder.Body.String()
}

func wantSeries(t *testing.T, m *metrics.Metrics, lines ...string) {
	t.Helper()
	scraped := scrape(t, m)
	for _, line := range lines {
		if !strings.Contains(scraped, "\n"+line+"\n") {
			name, _, _ := strings.Cut(line, " ")
			t.Errorf("want %s, got %q", line, regexp.MustCompile("(?m)^"+regexp.QuoteMeta(name)+" .*").FindString(scraped))
		}
	}
}

func TestMetricsFollowADeploymentAndItsRollback(t *testing.T) {
	plane, m := start(t)
	plane.Push("a1", "Add", "shop/cart=cart:1", "shop/pay=pay:1")
	plane.Report("shop/cart", state.Ready, "")
	wantSeries(t, m, "sorsa_commits_pending 1", "sorsa_oldest_pending_commit_seconds 60",
		`sorsa_services{lifecycle="UpdateInProgress"} 1`, `sorsa_commit_verdicts_total{verdict="succeeded"} 0`)

	plane.Report("shop/pay", state.Ready, "")
	plane.Push("b2", "Edit the README")
	plane.Push("c3", "Break the cart", "shop/cart=cart:2")
	plane.Report("shop/cart", state.Failed, "ImagePullBackOff")
	plane.Report("shop/cart", state.Ready, "")
	wantSeries(t, m,
		"sorsa_commits_total 3", "sorsa_commits_pending 0", "sorsa_statuses_owed 3", "sorsa_journal_sequence 10",
		`sorsa_commit_verdicts_total{verdict="succeeded"} 2`, `sorsa_commit_verdicts_total{verdict="failed"} 1`,
		"sorsa_commit_to_ready_seconds_count 1", "sorsa_commit_to_ready_seconds_sum 120",
		`sorsa_interventions_total{kind="rolled-back"} 1`, `sorsa_services_flagged{flag="rolled-back"} 1`,
		`sorsa_services{lifecycle="Ready"} 2`, `sorsa_services{lifecycle="Failed"} 0`,
		"sorsa_git_reachable 1", "sorsa_cluster_reachable 1", `sorsa_queue_depth{queue="projector"} 7`)
}

func TestMetricsShowTrouble(t *testing.T) {
	plane, m := start(t)
	plane.Push("a1", "Add", "shop/cart=cart:1")
	plane.Report("shop/cart", state.Ready, "")
	plane.Push("b2", "Break", "shop/cart=invalid")
	plane.SetLive(func(live *statestore.Live) {
		live.GitProblem, live.Watching, live.Stalled, live.Backlog = "503", false, "unsigned", 4
	})
	m.FetchFailed()
	m.FetchFailed()
	m.ForgeFailed()
	wantSeries(t, m, "sorsa_git_reachable 0", "sorsa_cluster_reachable 0", "sorsa_stalled 1", "sorsa_commits_backlog 4", "sorsa_problems 1",
		"sorsa_fetch_errors_total 2", "sorsa_forge_errors_total 1",
		`sorsa_services_flagged{flag="unconfirmed"} 1`, `sorsa_services_flagged{flag="rejected"} 1`)
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestExampleAlertsNameOnlyRealSeries(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, "../../examples/alerts.yaml")), &file); err != nil {
		t.Fatal(err)
	}
	_, m := start(t)
	scraped := scrape(t, m)
	selector := regexp.MustCompile(`(sorsa_\w+)(?:\{(\w+)=~?"([^"]+)"\})?`)
	for _, rule := range file.Groups[0].Rules {
		selectors := selector.FindAllStringSubmatch(rule.Expr, -1)
		if selectors == nil {
			t.Errorf("%s names no metric", rule.Alert)
		}
		for _, s := range selectors {
			for value := range strings.SplitSeq(s[3], "|") {
				series := s[1] + `[{ ]`
				if s[2] != "" && s[2] != "job" { // Prometheus adds that one
					series = s[1] + `\{` + s[2] + `="` + value + `"`
				}
				if !regexp.MustCompile("(?m)^" + series).MatchString(scraped) {
					t.Errorf("%s: no series matches %s", rule.Alert, series)
				}
			}
		}
	}
}

func TestAStoppedOperatorRaisesAnExampleAlert(t *testing.T) {
	plane, m := start(t)
	wantSeries(t, m, "sorsa_operator_stopped 0")
	plane.SetLive(func(live *statestore.Live) { live.OperatorProblem = "its Lease has expired" })
	wantSeries(t, m, "sorsa_operator_stopped 1")
	if !strings.Contains(read(t, "../../examples/alerts.yaml"), "expr: sorsa_operator_stopped == 1\n") {
		t.Error("no example alert fires for a stopped operator")
	}
}

func TestManualListsEveryMetric(t *testing.T) {
	names := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		slices.Sort(found)
		return found
	}
	_, m := start(t)
	if diff := cmp.Diff(names(`# TYPE (sorsa_\w+)`, scrape(t, m)), names("(?m)^\\| `(sorsa_\\w+)", read(t, "../../docs/reference/metrics.md"))); diff != "" {
		t.Errorf("docs/reference/metrics.md (-served +listed):\n%s", diff)
	}
}

func TestMetricsTellWaitingFromBlocked(t *testing.T) {
	plane, m := start(t)
	plane.RollOut(40)
	wantSeries(t, m, `sorsa_services_waiting{for="wave"} 36`, `sorsa_services_flagged{flag="blocked"} 0`)
	plane.RollBack("shop/s01", "CrashLoopBackOff")
	plane.RunGate()
	wantSeries(t, m, `sorsa_services_waiting{for="wave"} 0`, `sorsa_services_flagged{flag="blocked"} 36`)
}
