package testnode

import (
	"fmt"
	"path/filepath"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

// The kubelet's API is open, since only the private network can reach it. It
// leaves the machine's control groups, swap and firewall as they are. With no control
// group for each pod, resizing in place would crash it when a pod is deleted by force.
// It syncs pods often because CloudNativePG starts only once a Secret that it wrote is mounted.
const kubeletConfig = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + socket + `
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
featureGates: {InPlacePodVerticalScaling: false}
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
clusterDNS: [` + HostIP + `]
clusterDomain: cluster.local
syncFrequency: 10s
volumePluginDir: ` + stateDir + `/plugins
evictionHard: {memory.available: 10Mi}
imageGCHighThresholdPercent: 100
`

const containerdConfig = `
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "` + socket + `"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + Busybox + `"
restrict_oom_score_adj = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %q
conf_dir = %q
`

const network = `{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge", "bridge": "pods0", "isDefaultGateway": true, "ipMasq": false,
    "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.0.0/16"}]]}
  }]
}`

// A local volume, unlike a hostPath, is given to a pod's fsGroup.
const volume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-%d}
spec:
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %s}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [` + nodeName + `]}]
`

func writeContainerdConfig(t testbed.T) (path string) {
	networks := filepath.Dir(writeState(t, "cni/pods.conflist", network))
	return writeState(t, "containerd.toml", fmt.Sprintf(containerdConfig, cniPlugins(), networks))
}
