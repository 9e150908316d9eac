//go:build node

package node

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sorsa-gitops/sorsa/e2e/internal/reader"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// awaitRoute waits until users can read some texts in the route's state.
func (s shop) awaitRoute(texts ...string) {
	s.t.Helper()
	s.Service(cart, fmt.Sprint("has a route with ", texts), func(service *api.Service) bool {
		for _, text := range texts {
			if !strings.Contains(service.Route, text) {
				return false
			}
		}
		return true
	})
}

func testHTTPSThroughTraefik(s shop) {
	traefik := s.node.StartTraefik(s.t)
	sh := reader.Of(s.t, s.Plane)
	for name, hostname := range map[string]string{"apps": "*." + baseDomain, "shop": "shop.example.com"} {
		chain, key := traefik.Certificate(s.t, hostname)
		sh.Write(name+".crt", string(chain))
		sh.Write(name+".key", string(key))
	}
	page := sh.Open("routes.md")
	page.Under("Set up the gateway")
	awaitAnswer := func(url, contentType, want string) {
		s.t.Helper()
		testbed.Eventually(s.t, "an answer from "+url, func() error {
			emptyMessage := bytes.NewReader(make([]byte, 5))
			response, err := traefik.Client.Post(url, contentType, emptyMessage)
			if err != nil {
				return err
			}
			body, err := io.ReadAll(response.Body)
			if err := errors.Join(err, response.Body.Close()); err != nil || string(body) == want {
				return err
			}
			return fmt.Errorf("got %s %q, want %q", response.Status, body, want)
		})
	}
	const (
		usual      = "https://cart-shop." + baseDomain
		own        = "https://shop.example.com"
		stateFile  = "projects/shop/environments/default.yaml"
		grpcAnswer = "\x00\x00\x00\x00\x02\x08\x01"
	)

	s.Repo.Write("sorsa.yaml", "platform: {baseDomain: "+baseDomain+"}")
	s.deployContainer("one", "ports: [{name: rpc, port: 5000, targetPort: 9090, protocol: grpc}, {name: web, port: 80, targetPort: 9000}]")
	s.Repo.Write(stateFile, "services: {cart: {exposed: true}}")
	sha := s.Push("Expose the cart")
	s.Start().Verdict(sha, state.Succeeded)
	awaitAnswer(usual, "text/plain", "one")
	awaitAnswer(usual+"/grpc.health.v1.Health/Check", "application/grpc", grpcAnswer)

	// The page's Secret is put aside, to see what a hostname with no certificate does.
	sh.Run("kubectl -n ankka-gateway get secret/shop-tls -o yaml >~/secret.yaml; kubectl delete -f ~/secret.yaml")
	page.Rest()
	sha = s.Push("Give it a hostname of its own")
	s.awaitRoute("rejected", "listener shop", "shop-tls")
	if commit, err := s.API.Commit(s.t.Context(), sha); err != nil || commit.State == state.Succeeded {
		s.t.Errorf("got %+v and the error %v while the hostname has no certificate", commit, err)
	}
	sh.Run("kubectl create -f ~/secret.yaml")
	s.Verdict(sha, state.Succeeded)
	awaitAnswer(own, "text/plain", "one")
	awaitAnswer(usual, "text/plain", "one")

	s.shell("sorsa services unexpose shop/cart --push; sorsa wait HEAD")
	awaitAnswer(own, "text/plain", "404 page not found\n")
	s.shell("sorsa services expose shop/cart --push; sorsa wait HEAD")

	s.node.Kubectl(s.t, "--namespace=ankka-gateway", "patch", "gateway/ankka", "--type=json",
		`--patch=[{"op": "remove", "path": "/spec/listeners/0/allowedRoutes"}]`)
	s.awaitRoute("rejected", "allowedRoutes")
	s.node.Kubectl(s.t, "--namespace=ankka-gateway", "delete", "gateway/ankka")
	s.awaitRoute("rejected", "no Gateway ankka-gateway/ankka")
}
