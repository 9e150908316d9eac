// Command demo runs sorsa from end to end on one machine: a local cluster, both
// programs, and a copy of examples/demo as the deployment repository.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// usualAddress is where sorsa's commands look when they are given no --server.
const usualAddress = "127.0.0.1:8080"

// changed is the descriptor whose image the demo changes.
const changed = "projects/shop/cart.yaml"

func main() {
	listen := flag.String("listen", "", "address of the API and the console (default: "+usualAddress+" if it is free)")
	flag.Parse()
	err := testbed.Run(context.Background(), func(t testbed.T) { demo(t, *listen) })
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nEverything is stopped, and the demo's files are removed.")
}

func demo(t testbed.T, listen string) {
	step("Building sorsa, its operator and the local cluster")
	sorsa := testbed.Binary(t, "sorsa")
	testbed.Binary(t, "sorsa-operator")
	testbed.ClusterBinary(t)

	step("Starting etcd, kube-apiserver and Kubernetes' controllers. Only the node is simulated: no container runs")
	cluster := rig.StartCluster(t, testbed.ClusterOptions{NoAudit: true})
	rig.StartOperator(t, cluster, "--namespace-prefix", projection.DefaultPrefix)
	p := rig.New(t, cluster)
	p.Prefix, p.Flags = projection.DefaultPrefix, []string{"--interval", "2s", "--failure-grace", "5s"}
	if listen != "" {
		p.ListenOn(listen)
	} else if probe, err := net.Listen("tcp", usualAddress); err == nil && probe.Close() == nil {
		p.ListenOn(usualAddress)
	}

	step("Pushing a copy of examples/demo")
	p.Repo.CopyFrom(os.DirFS(testbed.Path("examples/demo")))
	first := p.Push("Add the first services")
	p.Start().Verdict(first, state.Succeeded)
	show(p, "services", "list")

	step("Pushing a new image in " + changed)
	p.Repo.Write(changed, regexp.MustCompile(`(image: \S+):\S+`).ReplaceAllString(p.Repo.Read(changed), "$1:2.0.0"))
	show(p, "plan", "--base", "HEAD")
	p.Push("Release cart 2.0.0")
	show(p, "wait", "HEAD")
	showHalt(p)
	show(p, "commits", "list")

	step("Your turn")
	fmt.Printf(`The console is at %[1]s. In another terminal:

  cd %[2]s
  export PATH=%[3]s:$PATH SORSA_SERVER=%[1]s KUBECONFIG=%[4]s

  $EDITOR %[5]s
  git commit -am "Change cart" && git push && sorsa wait HEAD
  sorsa services history shop/cart

Give an image the tag "crash" or "missing" to see a release fail and roll back.
Ctrl-C stops everything.
`, p.URL(), p.Repo.Dir, filepath.Dir(sorsa), cluster.Kubeconfig, changed)

	select {
	case <-t.Context().Done():
	case <-p.Process.Done():
		t.Errorf("sorsa stopped")
	}
}

// showHalt gives every service an image that crashes, and then takes that back.
func showHalt(p *rig.Plane) {
	step("Pushing a layer that breaks every service. The first wave fails, and the others are never touched")
	p.Repo.Write("layers/oops.yaml", "precedence: 200\nservice: {image: registry.example.com/app:crash, rollout: {failureThreshold: 1}}\n")
	show(p, "plan", "--base", "HEAD")
	p.Verdict(p.Push("Break every service"), state.Failure)
	show(p, "commits", "get", "HEAD")

	step("Reverting it")
	p.Repo.Remove("layers/oops.yaml")
	p.Push("Revert the layer")
	show(p, "wait", "HEAD")
}

var began = time.Now()

func step(what string) { fmt.Printf("\n== %s [%s]\n", what, time.Since(began).Round(time.Second)) }

func show(p *rig.Plane, args ...string) {
	fmt.Printf("\n$ sorsa %s\n%s", strings.Join(args, " "), p.MustCommand(args...))
}
