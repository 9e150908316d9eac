package console

import (
	"testing"
)

func TestARolledBackServiceGivesItsNextStep(t *testing.T) {
	f, url := readyFleet(t, 1)
	f.Commit("Release 2", many(1, "app:2")...)
	f.RollBack("shop/s00000", "CrashLoopBackOff")
	b := openTab(t, url+"/services/shop/s00000")
	b.see("h1", "s00000")
	b.see(".command", "sorsa services")
}
