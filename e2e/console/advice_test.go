package console

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

func TestEachStateOfTroubleGivesItsNextStep(t *testing.T) {
	f, url := readyFleet(t, 5)
	sha := f.Commit("Release 2", append(many(1, "app:2"), servertest.Invalid("shop/s00001", "image is required"))...)
	f.RollBack("shop/s00000", "CrashLoopBackOff")
	f.Fail("shop/s00002", "OOMKilled")
	f.Record(state.Overridden{Key: servertest.Key("shop/s00003"), Override: state.OverridePaused})
	b := openTab(t, url+"/services/shop/s00004")
	b.await(texts("h1, .next"), "shop/s00004")
	const rollback = "sorsa services rollback shop/s00000 -e default --push"
	for _, page := range [][2]string{
		{"/services/shop/s00001", "sorsa validate"},
		{"/services/shop/s00002", "describe pods"},
		{"/services/shop/s00003", "sorsa services resume shop/s00003 --now"},
		{"/commits/" + sha, rollback},
		{"/services/shop/s00000", rollback},
	} {
		b.do(chromedp.Navigate(url + page[0]))
		b.see(".next code", page[1])
	}
	b.eval("navigator.clipboard.writeText = async (text) => (window.copied = text)") // a browser with no screen has no clipboard
	b.click(".command button")
	b.await("window.copied", rollback)
}
