package plane

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// says waits until a service's detail mentions some text.
func says(p *rig.Plane, service, text string) *api.Service {
	return p.Service(service, "says "+text, func(s *api.Service) bool { return strings.Contains(s.Detail, text) })
}

// named checks that an obstacle fails a commit, and shows in the verdict, the service's detail and the log.
func named(t *testing.T, p *rig.Plane, sha, service, obstacle string) {
	t.Helper()
	mentions(t, "the reason", p.Verdict(sha, state.Failure).Reason, obstacle)
	says(p, service, obstacle)
	p.Process.AwaitOutput(t, obstacle)
}

// lands waits until a commit has succeeded, and asks for syncs meanwhile so as not to sit out a backoff.
func lands(t *testing.T, p *rig.Plane, sha string) {
	t.Helper()
	p.Process.Await(t, "the commit turns green", func() error {
		testbed.Must(t, p.API.Sync(t.Context()))
		commit, err := p.API.Commit(t.Context(), sha)
		if err == nil && commit.State != state.Succeeded {
			return fmt.Errorf("it is %s: %s", commit.State, commit.Reason)
		}
		return err
	})
}

// rewriteImage is a review that changes the image of each write.
func rewriteImage(rewrite func(string) string) admission.HandlerFunc {
	return func(_ context.Context, request admission.Request) admission.Response {
		var written resource.AnkkaService
		if err := json.Unmarshal(request.Object.Raw, &written); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		from, to := fmt.Sprintf(`"image":%q`, written.Spec.Image), fmt.Sprintf(`"image":%q`, rewrite(written.Spec.Image))
		return admission.PatchResponseFromRaw(request.Object.Raw, []byte(strings.Replace(string(request.Object.Raw), from, to, 1)))
	}
}

func TestADeniedWriteIsNamedAndLandsOnceItIsAllowed(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search")
	deny := func(code int32, why string) (remove func()) {
		return p.Admit("shop", func(context.Context, admission.Request) admission.Response {
			return admission.Errored(code, errors.New(why))
		})
	}
	for _, code := range []int32{http.StatusForbidden, http.StatusBadRequest} {
		why := fmt.Sprintf("rule %d forbids this", code)
		remove := deny(code, why)
		deploy(p, fmt.Sprint(code), "shop/cart")
		sha := p.Push("denied")
		named(t, p, sha, "shop/cart", why)
		remove()
		p.Verdict(sha, state.Succeeded)
	}
	same(t, "the detail", p.Ready("shop/cart", 3).Detail, "")

	remove := deny(http.StatusForbidden, "nothing may be deleted")
	p.Repo.Remove(rig.File("shop/search"))
	sha := p.Push("a denied deletion")
	named(t, p, sha, "shop/search", "nothing may be deleted")
	// Backing off, this many attempts would take longer than any test waits.
	enough := len(p.Writes()) + 15
	testbed.Eventually(t, "each sync brings another attempt", func() error {
		if testbed.Must(t, p.API.Sync(t.Context())); len(p.Writes()) < enough {
			return errors.New("there have been too few")
		}
		return nil
	})
	remove()
	lands(t, p, sha)
}

func TestAReleaseWhoseImageAdmissionMirrorsIsJudgedLikeAnyOther(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	p.Admit("shop", rewriteImage(func(image string) string { return "mirror.example.com/" + image }))
	deploy(p, "2", "shop/cart")
	p.Succeed("mirrored")
	mentions(t, "the detail", p.Ready("shop/cart", 2).Detail, "admission", "mirror.example.com/registry.example.com/app:2")
	quietly(t, p, func() {
		p.Process.Kill()
		p.Start().Ready("shop/cart", 2)
	})

	deploy(p, "crash", "shop/cart")
	mentions(t, "the reason", p.Verdict(p.Push("bad"), state.Failure).Reason, "rolled back")
	p.Ready("shop/cart", 4)
	same(t, "the image", p.Live("shop/cart").Spec.Image, "mirror.example.com/registry.example.com/app:2")
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2", "applied 3", "rolled-back 4"})
}

func TestAReleaseThatAdmissionUndoesIsNotGreen(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	remove := p.Admit("shop", rewriteImage(func(string) string { return "registry.example.com/app:1" }))
	deploy(p, "2", "shop/cart")
	sha := p.Push("pinned")
	named(t, p, sha, "shop/cart", "alters every write of spec.image")
	remove()
	p.Verdict(sha, state.Succeeded)
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2"})
}

func TestAdmissionThatHangsForOneProjectSlowsNothingElse(t *testing.T) {
	t.Parallel()
	stuck := make([]string, 40)
	for i := range stuck {
		stuck[i] = fmt.Sprintf("shop/s%02d", i)
	}
	p := rig.NewUnoperated(t, cluster)
	deploy(p, "1", append(stuck, "blog/web")...)
	p.Push("first")
	p.Start()
	for _, service := range append(stuck, "blog/web") {
		p.Written(service, 1)
	}
	var ended atomic.Int32
	hanging := make(chan string, 1000)
	remove := p.Admit("shop", func(ctx context.Context, request admission.Request) admission.Response {
		if strings.Contains(string(request.Object.Raw), `"paused":true`) {
			return admission.Allowed("")
		}
		hanging <- "shop/" + request.Name
		defer ended.Add(1)
		return rig.Hang(ctx, request)
	})
	watches := func() int {
		return len(cluster.Requests(t, testbed.RequestFilter{User: p.Identity.User, Verb: "watch", Resource: resource.Plural}))
	}
	watched := watches()
	pause := func(service string) {
		t.Helper()
		p.Edit(service, `{"metadata":{"annotations":{"sorsa/override":"paused"}}}`)
		p.Resource(service, "is paused", func(live *resource.AnkkaService) bool { return live.Spec.Paused })
	}

	deploy(p, "2", stuck...)
	sha := p.Push("hangs")
	inFlight := <-hanging
	deploy(p, "2", "blog/web")
	p.Push("another project")
	p.Written("blog/web", 2)
	pause("blog/web")
	for _, service := range stuck {
		says(p, service, "admission")
	}
	same(t, "writes that ended before the other project's landed", ended.Load(), 0)
	commit, err := p.API.Commit(t.Context(), sha)
	testbed.Must(t, err)
	mentions(t, "the reason", commit.Reason, "admission")

	// Not even the service's own write holds up its pause.
	pause(inFlight)
	if n := ended.Load(); n > 1 {
		t.Errorf("the pause waited for %d writes to time out", n)
	}
	remove()
	for _, service := range stuck {
		p.Written(service, 2)
	}
	same(t, "watches", watches(), watched)
}
