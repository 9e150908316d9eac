package console

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

func TestARolloutIsDrawnAsItsWaves(t *testing.T) {
	f := servertest.New(t)
	f.Ago(2 * time.Minute)
	sha := f.RollOut(40)
	url := serve(f, server.Config{})
	b := openTab(t, url+"/commits/"+sha+"?q=s01")
	b.see(".verdict", "wave 2 of 4: 4 of 40 released")
	b.await(count(".waves .dots i"), "40")
	b.await(count(".waves .dots .updating"), "3")
	b.onEveryScreen("waves", func() { b.await(legible(".waves", "16 untouched"), "true") })

	f.Fail("shop/s01", "CrashLoopBackOff")
	f.RunGate()
	b.see(".verdict", "halted in wave 2: s01 failed. 3 changed, 36 untouched")
	b.see(".waves", "1 failed, 2 under way", "Stopped")
	b.see("[data-banner='halted']", "36 changes halted")
	b.photograph("halt")

	b.do(chromedp.Navigate(url + "/services/shop/s39"))
	b.see(".note.blocked", "wave 4 of 4", "halted")
	b.see(".next", "Its rollout has halted")
}
