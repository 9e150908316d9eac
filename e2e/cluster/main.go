// Command cluster is a Kubernetes cluster in one process, for sorsa's tests and
// demo: real etcd, kube-apiserver and workload controllers, and a simulated
// node. It is a module of its own so that the product never depends on them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
)

type settings struct {
	dir              dataDir
	listen           string
	controllers      bool
	audit            bool
	autoscalerPeriod time.Duration
}

func main() {
	var s settings
	flags := flag.NewFlagSet("cluster", flag.ExitOnError)
	flags.StringVar((*string)(&s.dir), "data-dir", "", "folder for etcd, credentials, the kubeconfig and logs (required)")
	flags.StringVar(&s.listen, "listen", "", "the API server's ip:port (default: as last time, or a free loopback port)")
	flags.BoolVar(&s.controllers, "controllers", true, "run the controllers and the simulated node")
	flags.BoolVar(&s.audit, "audit", false, "log clients' requests to audit.log")
	flags.DurationVar(&s.autoscalerPeriod, "autoscaler-period", 15*time.Second, "how often autoscalers are evaluated")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if s.dir == "" || flags.NArg() > 0 {
		flags.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	go stopWhenOrphaned(os.Getppid(), stop)
	if err := run(ctx, s); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func stopWhenOrphaned(parent int, stop func()) {
	for os.Getppid() == parent {
		time.Sleep(500 * time.Millisecond)
	}
	stop()
}

// run serves until ctx ends. Nothing is drained then: etcd has logged every
// write that it acknowledged, so exiting is as safe as a kill, and as quick.
func run(ctx context.Context, s settings) error {
	lock, err := s.dir.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := logTo(s.dir.path("cluster.log")); err != nil {
		return err
	}
	listener, err := s.dir.listen(s.listen)
	if err != nil {
		return err
	}
	config, err := s.dir.credentials(listener.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	etcdURL, err := startEtcd(ctx, s.dir)
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}

	// The API server has its own context, since it exits the process with an
	// error if that ends while it starts.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		err := runAPIServer(context.WithoutCancel(ctx), s, listener, etcdURL)
		fail(errors.Join(errors.New("the API server stopped"), err))
	}()
	if err := awaitAPIServer(ctx, config); err != nil {
		return err
	}
	parts := "real etcd and kube-apiserver; no controllers and no node"
	if s.controllers {
		parts = "real etcd, kube-apiserver and controllers; the node is simulated and runs no containers"
		if err := startControllers(ctx, config, s.autoscalerPeriod); err != nil {
			return fmt.Errorf("start controllers: %w", err)
		}
	}
	fmt.Printf("cluster ready at %s: %s\nkubeconfig: %s\nlog: %s\n",
		config.Host, parts, s.dir.path(kubeconfigFile), s.dir.path("cluster.log"))
	<-ctx.Done()
	return context.Cause(ctx)
}

// logTo sends Kubernetes' logs to a file. Only a fatal error reaches stderr.
func logTo(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	flags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(flags)
	klog.SetOutput(file)
	// etcd's client took descriptor 2 for its log before main began, so stderr moves to another.
	stderr, err := unix.Dup(2)
	if err != nil {
		return err
	}
	os.Stderr = os.NewFile(uintptr(stderr), "stderr")
	if err := errors.Join(unix.Dup2(int(file.Fd()), 2), debug.SetCrashOutput(os.Stderr, debug.CrashOptions{})); err != nil {
		return err
	}
	return flags.Parse([]string{"-logtostderr=false", "-stderrthreshold=FATAL", "-one_output"})
}
