package main

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
)

// auditPolicy logs who asked for what, leaving out the cluster's own parts.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: None, users: ["system:apiserver", "` + controllersUser + `"]}
  - {level: None, nonResourceURLs: ["*"]}
  - {level: Metadata}
`

func startEtcd(ctx context.Context, dir dataDir) (clientURL string, err error) {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir = dir.path("etcd")
	config.ListenClientUrls, config.AdvertiseClientUrls = anyPort, anyPort
	config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.EnableGRPCGateway = false
	config.LogLevel, config.LogOutputs = "error", []string{dir.path("etcd.log")}
	// The data must outlive the process, but need not outlive the machine.
	config.UnsafeNoFsync = true
	// The API server reports its caches fresh only when etcd says how far it has come.
	config.WatchProgressNotifyInterval = 5 * time.Second

	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return "", err
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return "http://" + etcd.Clients[0].Addr().String(), nil
	case err := <-etcd.Err():
		return "", err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func runAPIServer(ctx context.Context, s settings, listener net.Listener, etcdURL string) error {
	address := listener.Addr().(*net.TCPAddr)
	args := []string{
		"--etcd-servers=" + etcdURL,
		"--advertise-address=" + address.IP.String(),
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + s.dir.path(certFile),
		"--tls-private-key-file=" + s.dir.path(keyFile),
		"--token-auth-file=" + s.dir.path(tokensFile),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + s.dir.path(signingKeyFile),
		"--service-account-signing-key-file=" + s.dir.path(signingKeyFile),
		"--authorization-mode=RBAC",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--kubelet-preferred-address-types=InternalIP",
	}
	if s.audit {
		policy := s.dir.path("audit-policy.yaml")
		if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
			return err
		}
		// Readers follow one file, so it must never rotate.
		args = append(args, "--audit-policy-file="+policy, "--audit-log-path="+s.dir.path("audit.log"), "--audit-log-maxsize=1000000")
	}

	o := options.NewServerRunOptions()
	flags := pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	for _, group := range o.Flags().FlagSets {
		flags.AddFlagSet(group)
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	o.SecureServing.Listener, o.SecureServing.BindAddress, o.SecureServing.BindPort = listener, address.IP, address.Port
	if err := o.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return err
	}
	completed, err := o.Complete(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(completed.Validate()...); err != nil {
		return err
	}
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	return app.Run(ctx, completed)
}

func awaitAPIServer(ctx context.Context, config *rest.Config) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	_ = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil &&
			client.RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(ctx).Error() == nil, nil
	})
	return context.Cause(ctx)
}
