package cluster

import (
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestAnOperatorHasStoppedWhenNoRenewalHasBeenSeenForItsLeasesDuration(t *testing.T) {
	h := &heartbeats{changed: make(chan struct{}, 1), leases: map[toolscache.ObjectName]*heartbeat{}}
	now := time.Now()
	renew := func(prefix string, skew time.Duration) *coordination.Lease {
		lease := &coordination.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: "for-" + prefix, Annotations: map[string]string{resource.AnnotationHeartbeatPrefix: prefix}},
			Spec:       coordination.LeaseSpec{RenewTime: &metav1.MicroTime{Time: now.Add(skew)}, LeaseDurationSeconds: new(int32(40))},
		}
		h.renewed(lease, now)
		return lease
	}
	stopped := func(when, namespace string, want bool) {
		t.Helper()
		if problem := h.problem(namespace, now); (problem != "") != want {
			t.Errorf("%s, in %s: got %q", when, namespace, problem)
		}
	}
	stopped("with no Lease", "ankka-shop", false)
	renew("ankka", -time.Hour)
	stopped("with a Lease that was old at the start", "ankka-shop", true)
	stopped("under another prefix", "ankkala-shop", false)

	now = now.Add(10 * time.Second)
	renew("ankka", -time.Hour)
	stopped("when its clock is only behind", "ankka-shop", false)
	lease := renew("ankka", time.Hour)
	now = now.Add(40 * time.Second)
	h.renewed(lease, now) // listed again, with no renewal
	stopped("when its clock was ahead", "ankka-shop", true)

	other := renew("", 0)
	stopped("when another serves every namespace", "ankka-shop", false)
	h.deleted(other)
	stopped("when that one's Lease is deleted", "ankka-shop", true)
}
