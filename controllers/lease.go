package controllers

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Kubernetes' usual times. A leader that cannot renew stops five seconds before another may start.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// Lease picks one writer among the instances that name it.
type Lease struct {
	Cluster         *rest.Config
	Namespace, Name string
	Logger          *slog.Logger
}

// Lead waits for the lease and then calls lead, whose context ends if the lease is
// lost. That is an error: the process must exit, as its journal may now be old.
func (l Lease) Lead(ctx context.Context, lead func(context.Context) error) error {
	won := make(chan context.Context, 1)
	elector, err := l.elector(won)
	if err != nil {
		return err
	}
	// The election outlives ctx, so that the lease is given up only after the last write.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(election)
	}()
	defer func() {
		resign()
		<-ended
	}()

	l.Logger.Info("waiting for the lease", "lease", l.Namespace+"/"+l.Name)
	select {
	case <-ctx.Done():
		return nil
	case term := <-won:
		l.Logger.Info("won the lease")
		leading, stop := context.WithCancel(term)
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		if err := lead(leading); err != nil || ctx.Err() != nil {
			return err
		}
		return fmt.Errorf("lost the lease %s/%s", l.Namespace, l.Name)
	}
}

func (l Lease) elector(won chan<- context.Context) (*leaderelection.LeaderElector, error) {
	config := rest.CopyConfig(l.Cluster)
	config.Timeout = renewDeadline / 2 // one hung request must not cost the lease
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only a help to whoever reads the Lease
	return leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name},
			Client:     client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
		},
	})
}
