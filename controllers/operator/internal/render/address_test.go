package render

import (
	"fmt"
	"testing"
)

func TestOlderPodsServeOnBothNumbersOfAPortThatMoved(t *testing.T) {
	old, next := cart(t, `hosting: container, port: 8080`), cart(t, `hosting: container, port: 9090`)
	live, want := old.Address(), next.Address()
	ports := live.Spec.Ports
	// The Deployment has the old template in the first pass, and the new one from then on.
	for _, deployed := range []Service{old, next, next} {
		ports = next.BridgePorts(ports, want.Spec.Ports, Handover{Deployment: deployed.Deployment(Live{Now: noon})})
		var got []string
		for _, port := range ports {
			got = append(got, fmt.Sprintf("%s %d>%s", port.Name, port.Port, &port.TargetPort))
		}
		expect(t, "ports", []string{"http 9090>http", "was-tcp-8080 8080>http"}, got)
	}
}
