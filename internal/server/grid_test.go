package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/grid"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// environment returns a plane, not yet served, on which some services are Ready.
func environment(t *testing.T, name string, services ...string) *servertest.Plane {
	plane := servertest.New(t)
	plane.Serves(name)
	plane.Push("a1", "Start", services...)
	plane.Settle()
	return plane
}

func peerAt(name, url string) grid.Peer {
	return grid.Peer{Name: name, Client: must(api.NewClient(url, ""))}
}

func peerOf(name string, plane *servertest.Plane) grid.Peer {
	plane.Serve(server.Config{})
	return peerAt(name, plane.URL)
}

func gridOf(t *testing.T, plane *servertest.Plane, query string) (grid api.Grid) {
	t.Helper()
	equal(t, "error", json.Unmarshal([]byte(get(t, plane, "/api/v1/grid"+query).body), &grid), nil)
	return grid
}

// sketch writes a grid in one line: its columns, then each row.
func sketch(grid api.Grid) string {
	var names []string
	for _, environment := range grid.Environments {
		names = append(names, environment.Name)
	}
	lines := []string{strings.Join(names, ", ")}
	for _, row := range grid.Services {
		var cells []string
		for _, cell := range row.Cells {
			if cell == nil {
				cells = append(cells, "-")
			} else {
				cells = append(cells, strings.TrimSpace(cell.Image+" "+string(cell.Tone)))
			}
		}
		lines = append(lines, strings.TrimSpace(row.Name+": "+strings.Join(cells, ", ")+" "+string(row.Differs)))
	}
	return strings.Join(lines, " | ")
}

// await polls until what read returns holds a text.
func await(t *testing.T, want string, read func() string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(read(), want); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("\n got: %.2000s\nwant: %s", read(), want)
		}
	}
}

func awaitGrid(t *testing.T, plane *servertest.Plane, want string) {
	t.Helper()
	await(t, "["+want+"]", func() string { return "[" + sketch(gridOf(t, plane, "")) + "]" })
}

func awaitPeerError(t *testing.T, plane *servertest.Plane, want string) {
	t.Helper()
	await(t, want, func() string { return fmt.Sprint(gridOf(t, plane, "").Environments) })
}

// before serves a plane through intercept, which reports whether it has answered.
func before(t *testing.T, plane *servertest.Plane, intercept func(http.ResponseWriter, *http.Request) bool) string {
	plane.Serve(server.Config{})
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(plane.URL)))
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// reading returns a served plane of the environment staging, with one service, that reads some peers.
func reading(t *testing.T, peers ...grid.Peer) *servertest.Plane {
	plane := environment(t, "staging", "shop/cart=cart:1")
	plane.Serve(server.Config{Peers: peers})
	return plane
}

func TestTheGridFollowsAPeerThroughChangesAndAnOutage(t *testing.T) {
	t.Parallel()
	prod := environment(t, "prod", "shop/cart=cart:1", "shop/web=web:1")
	staging := reading(t, peerOf("prod", prod))
	awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, cart:1 healthy | web: -, web:1 healthy")

	prod.Push("a2", "Release", "shop/cart=cart:2", "shop/api=api:1")
	awaitGrid(t, staging, "staging, prod | api: -, api:1 updating | cart: cart:1 healthy, cart:2 updating image | web: -, web:1 healthy")
	prod.Commit("Tune", servertest.Service("shop/cart", "cart:1", servertest.Instances(3)), servertest.Absent("shop/api"))
	prod.Settle()
	awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, cart:1 healthy settings | web: -, web:1 healthy")

	prod.Stop()
	staging.Push("a3", "Add", "shop/new=new:1")
	awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, unknown | new: new:1 updating, unknown | web: -, unknown")
	equal(t, "counts", gridOf(t, staging, "").Counts, api.GridCounts{All: 3, Unknown: 3})

	prod.Fail("shop/web", "OOMKilled")
	prod.SetLive(func(live *statestore.Live) { live.GitProblem = "no route to host" })
	prod.Serve(server.Config{PublicURL: "https://prod.example.com"})
	awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, cart:1 healthy settings | new: new:1 updating, - | web: -, web:1 failing")
	equal(t, "the peer", gridOf(t, staging, "").Environments[1].Planes,
		[]api.Plane{{Peer: "prod", URL: "https://prod.example.com", Head: servertest.SHAOf("Tune"), Warning: "Git: no route to host"}})
	for query, want := range map[string]string{"?show=troubled": "web", "?q=oomkilled": "web", "?q=FAILING": "web", "?limit=1&page=2": "new", "?limit=2&page=9": "web"} {
		if rows := gridOf(t, staging, query).Services; len(rows) != 1 || rows[0].Name != want {
			t.Errorf("%s gave %v, want %s", query, rows, want)
		}
	}
	for _, query := range []string{"?show=green", "?limit=1001", "?page=0"} {
		equal(t, query, get(t, staging, "/api/v1/grid"+query).code, http.StatusBadRequest)
	}
}

func TestShardsShareAColumnAndRegionsDoNot(t *testing.T) {
	t.Parallel()
	shop, pay := environment(t, "prod", "shop/cart=cart:1"), environment(t, "prod", "pay/ledger=ledger:1")
	staging := reading(t, peerOf("shop", shop), peerOf("pay", pay), peerOf("asia", environment(t, "prod", "shop/cart=cart:0")))
	awaitGrid(t, staging, "staging, prod, prod (asia) | ledger: -, ledger:1 healthy, - | cart: cart:1 healthy, cart:1 healthy, cart:0 healthy image")
	pay.Stop()
	awaitGrid(t, staging, "staging, prod, prod (asia) | ledger: -, unknown, - | cart: cart:1 healthy, cart:1 healthy, cart:0 healthy image")
}

func TestPlanesWithTheSameListOfPeersShowTheSameGrid(t *testing.T) {
	t.Parallel()
	staging, prod := environment(t, "staging", "shop/cart=cart:2"), environment(t, "prod", "shop/cart=cart:1")
	peers := []grid.Peer{peerOf("staging", staging), peerOf("prod", prod)}
	for _, plane := range []*servertest.Plane{staging, prod} {
		plane.Stop()
		plane.Serve(server.Config{Peers: peers})
	}
	for _, plane := range []*servertest.Plane{staging, prod} {
		awaitGrid(t, plane, "staging, prod | cart: cart:2 healthy, cart:1 healthy image")
	}
}

func TestAPeerThatHangsIsUnknownAndHoldsUpNoRequest(t *testing.T) {
	t.Parallel()
	var hung atomic.Bool
	hung.Store(true)
	peer := peerAt("prod", before(t, environment(t, "prod", "shop/cart=cart:1"), func(_ http.ResponseWriter, r *http.Request) bool {
		if hung.Load() {
			<-r.Context().Done()
		}
		return r.Context().Err() != nil
	}))
	patient := peer
	patient.Patience = time.Hour // a request that waited for it would never end
	equal(t, "before any answer", sketch(gridOf(t, reading(t, patient), "")), "staging, prod | cart: cart:1 healthy, unknown")

	hung.Store(false)
	peer.Patience = 200 * time.Millisecond
	staging := reading(t, peer)
	awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, cart:1 healthy")
	hung.Store(true) // its event stream stays open
	awaitPeerError(t, staging, "no answer in 200ms")
	awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, unknown")
}

func TestAPeerThatRefusesTheTokenSaysHowToMendIt(t *testing.T) {
	t.Parallel()
	prod := environment(t, "prod", "shop/cart=cart:1")
	prod.Serve(server.Config{Token: fixedToken("secret")})
	awaitPeerError(t, reading(t, peerAt("prod", prod.URL)), "give --peer-token-file")
}

func TestAPeerOfTheFirstReleaseIsReadFromItsList(t *testing.T) {
	t.Parallel()
	prod := environment(t, "prod", "shop/cart=cart:1")
	staging := reading(t, peerAt("prod", before(t, prod, func(_ http.ResponseWriter, r *http.Request) bool {
		r.URL.Path = strings.Replace(r.URL.Path, "/cells", "/absent", 1)
		return false
	})))
	awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, cart:1 healthy")
	prod.Fail("shop/cart", "OOMKilled")
	awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, cart:1 failing")
}

// answering puts some lines in place of a plane's cells.
func answering(write func(io.Writer)) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/api/v1/cells" {
			return false
		}
		w.Header().Set("Content-Type", api.LinesType)
		write(w)
		return true
	}
}

func TestAGarbledAnswerIsNeverHealthy(t *testing.T) {
	t.Parallel()
	const two, cart = `{"instance":"i","count":2}`, `{"projectId":"shop","name":"cart","tone":"healthy"}`
	for want, answer := range map[string]string{
		"unexpected EOF":    two + cart,
		"out of order":      two + cart + cart,
		"has no name":       two + cart + "{}",
		"invalid character": "<html>",
		"does not describe": `{"instance":"i"}` + cart,
		"over 8 KiB":        two + `{"image":"` + strings.Repeat("x", 9<<10) + `"}`,
		"over 1 MiB":        two + `{"image":"` + strings.Repeat("x", 2<<20),
	} {
		staging := reading(t, peerAt("prod", before(t, environment(t, "prod"), answering(func(w io.Writer) { fmt.Fprint(w, answer) }))))
		awaitPeerError(t, staging, want)
		awaitGrid(t, staging, "staging, prod | cart: cart:1 healthy, unknown")
		staging.Stop()
	}
}

func TestAPeerIsSentOnlyWhatChanged(t *testing.T) {
	plane := environment(t, "prod", "shop/api=api:1", "shop/cart=cart:1", "shop/web=web:1")
	plane.Serve(server.Config{})
	client, cursor := must(api.NewClient(plane.URL, "")), api.Cursor{}
	read := func() string {
		var names []string
		header := must(client.Cells(t.Context(), cursor, func(entry *api.Entry) error {
			names = append(names, entry.Name)
			return nil
		}))
		cursor = header.Cursor
		return fmt.Sprint(names, header.Partial)
	}
	equal(t, "at first", read(), "[api cart web] false")
	plane.SetLive(func(live *statestore.Live) { live.FetchedAt = time.Now() })
	equal(t, "after a fetch", read(), "[] true")
	plane.Push("a2", "Release", "shop/cart=cart:2")
	equal(t, "after a release", read(), "[cart] true")
	plane.Push("a3", "Delete", "shop/api=")
	plane.Settle()
	equal(t, "after a deletion", read(), "[cart web] false")
}

// fleet returns a plane that reads ten stand-ins for shards, once it has read them all.
func fleet(t *testing.T, perShard int) *servertest.Plane {
	var peers []grid.Peer
	for shard := range 10 {
		peer := peerAt(fmt.Sprint("shard-", shard), before(t, environment(t, "prod"), answering(func(w io.Writer) {
			fmt.Fprintf(w, `{"instance":"%d","count":%d}`, shard, perShard)
			for i := range perShard {
				fmt.Fprintf(w, `{"projectId":"team-%d","name":"s%05d","tone":"healthy","word":"ready","image":"registry.example.com/team/app:1.2.3","digest":"sha256:%064d"}`, shard, i, i)
			}
		})))
		peer.Patience = time.Minute
		peers = append(peers, peer)
	}
	plane := reading(t, peers...)
	await(t, fmt.Sprintf(`"all":%d,`, 10*perShard+1), func() string { return get(t, plane, "/api/v1/grid?limit=1").body })
	return plane
}

func TestAHundredThousandServicesOverTenShardsAreListedAndPaged(t *testing.T) {
	t.Parallel()
	plane := fleet(t, 10_000)
	last := get(t, plane, "/api/v1/grid?limit=50&page=2001").body
	if page := get(t, plane, "/api/v1/grid?limit=50&page=2000").body; len(page) > 32<<10 || !strings.Contains(last, `"projectId":"team-9","name":"s09999"`) {
		t.Errorf("a page takes %d bytes, and the last is %s", len(page), last)
	}
	equal(t, "a search", sketch(gridOf(t, plane, "?q=team-7/s01234")), "staging, prod | s01234: -, registry.example.com/team/app:1.2.3 healthy")
	equal(t, "one project", len(must(must(api.NewClient(plane.URL, "")).Grid(t.Context(), "team-3")).Services), 10_000)
}
