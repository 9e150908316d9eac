package console

import (
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

func container(m *manifest.Manifest) {
	m.Service.Hosting, m.Service.Resources.InstanceType = manifest.HostingContainer, ""
	m.Service.Command = []string{"/app/run"}
	m.Service.Security = &resource.Security{Restricted: true}
	m.Service.Files = map[string]resource.File{"/etc/app.yaml": {Content: new("size: 1\n")}, "/etc/key.pem": {Sealed: "YWdl"}}
	m.Service.Pod = `{"spec":{"nodeSelector":{"pool":"shop"}}}`
}

func TestAServicePageShowsItsScheduleHostnamesFieldsAndAuthors(t *testing.T) {
	f := servertest.New(t)
	f.BaseDomain = "apps.example.com"
	f.Ago(time.Hour)
	nightly := func(m *manifest.Manifest) {
		m.Service.HTTP, m.Service.Schedule = false, &resource.Cron{Cron: "0 3 * * *", Timezone: "UTC"}
	}
	public := func(m *manifest.Manifest) { m.State.Exposed, m.State.Hostnames = true, []string{"shop.example.com"} }
	f.Commit("Start", servertest.Service("shop/rollup", "rollup:1", container, nightly), servertest.Service("shop/web", "web:1", container, public))
	f.Settle()
	f.Observe("shop/rollup", state.Report{Lifecycle: state.Ready, LastRun: &state.Run{State: "failed", At: time.Now(), Detail: "exit code 2"}})
	f.Author, f.MergedAuthors = "Bob <bob@example.com>", []string{"Alice <alice@example.com>"}
	f.Commit("Log more", servertest.Service("shop/web", "web:1", container, public, env("LOG_LEVEL", "debug")))
	f.SetTrouble(f.Service(servertest.Key("shop/web")), "admission webhook denied the request")

	url := serve(f, server.Config{})
	b := openTab(t, url+"/services/shop/rollup")
	b.see(".heading", "last run failed")
	b.see(".comparison .differs", "0 3 * * * UTC", "Failed", "exit code 2")
	b.photograph("schedule")

	b.do(chromedp.Navigate(url + "/services/shop/web"))
	b.see(".comparison", "shop.example.com")
	b.see(".obstacle", "admission webhook denied")
	b.see(".timeline .row:first-child", "changed env.LOG_LEVEL", "Bob", "merging Alice")
	b.click("summary")
	b.see("details .diff", `command["/app/run"]`, "security.restricted", "files./etc/app.yaml<text, 8 bytes", "files./etc/key.pem<sealed", "pod.spec.nodeSelector.poolshop")
	b.photograph("container")

	f.Resolved(servertest.SHAOf("Upgrade"), "Upgrade", manifest.Resolution{
		Touched: true, Halted: true, Edited: []manifest.Key{servertest.Key("shop/web")},
		Faults: []manifest.FileFault{{Path: "sorsa.yaml", Fault: *servertest.Invalid("shop/web", "bad YAML").Fault}},
	})
	f.NoteDisk(syscall.ENOSPC)
	b.see(".blocked", servertest.SHAOf("Upgrade")[:7], "by Bob", "bad YAML")
	b.see(".banners", "1 change blocked", "the disk is full")
	b.photograph("blocked")
}

func TestTheLastCommitOfAFetchShowsBothVerdicts(t *testing.T) {
	f, url := readyFleet(t, 1)
	f.MidFetch = true
	culprit := f.Commit("Release 2", servertest.Service("shop/s00000", "app:2"))
	f.MidFetch = false
	b := openTab(t, url+"/commits/"+f.Commit("Edit the README"))
	b.await(texts(".verdict .mark"), "Succeeded|Pending")
	f.RollBack("shop/s00000", "ImagePullBackOff")
	b.await(texts(".verdict .mark"), "Succeeded|Failed")
	b.await(texts(".verdict a"), culprit[:7])
	b.photograph("fetch")
}
