package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
)

const (
	// hostIP is where Pods reach servers that a test starts. It is the "kubernetes" Service's address
	// too, held by the loopback device, so no kube-proxy is needed. Other Services and DNS do not work.
	hostIP = "192.0.2.1"
	// NodeName names the one real node.
	NodeName = "node"
)

type node struct {
	programs                       binaries.NodePaths
	kubectl                        string
	scheduler, containerd, kubelet *child.Process
}

func (c *Cluster) hasNode() bool { return c.node.kubelet != nil }

// FetchNodePrograms gets all that StartWithNode runs, for use while the network can still be reached.
func FetchNodePrograms(ctx context.Context, progress func(string)) error {
	if _, err := findNodePrograms(ctx, progress); err != nil {
		return err
	}
	_, err := binaries.Get(ctx, progress)
	return err
}

func findNodePrograms(ctx context.Context, progress func(string)) (n node, err error) {
	n.programs, err = binaries.GetNode(ctx, progress)
	if err == nil {
		n.kubectl, err = binaries.Kubectl(ctx, progress)
	}
	return n, err
}

// StartWithNode starts every controller and admission plugin that a cluster has by default, kube-scheduler,
// containerd and a kubelet. It takes over the machine, so call it once, and only inside package sandbox.
func StartWithNode(ctx context.Context, progress func(string)) (*Cluster, error) {
	if os.Getppid() != 1 {
		return nil, errors.New("a real node must be started inside the sandbox")
	}
	n, err := findNodePrograms(ctx, progress)
	if err != nil {
		return nil, err
	}
	c := &Cluster{port: 443, node: n}
	return c.start(ctx, progress, c.addHostIP, c.makeCredentials, c.configureNode, c.startEtcd, c.StartAPIServer,
		c.startAllControllers, c.startScheduler, c.startContainerd, c.importBusybox, c.startRealKubelet)
}

func (c *Cluster) addHostIP(ctx context.Context) error {
	_, err := child.OutputWithInput(ctx, "link set lo up\naddress add "+hostIP+"/32 dev lo\n", nil, c.node.programs.IP, "-batch", "-")
	return err
}

const networkConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods0", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/20", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

const containerdConfig = `version = 2
root = %q
disabled_plugins = ["io.containerd.internal.v1.opt"] # it makes /opt/containerd
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/` + Busybox + `"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = %q, conf_dir = %q}
`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/volume-plugins
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
singleProcessOOMKill: true
makeIPTablesUtilChains: false
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
volumeStatsAggPeriod: 15s
maxPods: 250
kubeAPIQPS: 500
kubeAPIBurst: 1000
eventRecordQPS: 500
eventBurst: 1000
registryPullQPS: 0
serializeImagePulls: false
`

func (c *Cluster) configureNode(context.Context) error {
	c.apiFlags = []string{"--advertise-address", hostIP, "--kubelet-preferred-address-types", "InternalIP"}
	return errors.Join(
		c.keepAuditLog(auditPolicy),
		os.Mkdir(c.file("cni"), 0o700),
		os.WriteFile(c.file("cni/pods.conflist"), []byte(networkConfig), 0o600),
		os.WriteFile(c.file("containerd.toml"), fmt.Appendf(nil, containerdConfig, c.file("containerd"), c.node.programs.CNI, c.file("cni")), 0o600),
		os.WriteFile(c.file("kubelet.yaml"), []byte(kubeletConfig), 0o600),
	)
}

func (c *Cluster) startAllControllers(context.Context) error {
	// A busy machine must not pass for a lost node.
	return c.startManager(c.AdminKubeconfig(), "--node-monitor-grace-period", "1h", "--flex-volume-plugin-dir", "/var/lib/kubelet/volume-plugins")
}

func (c *Cluster) startScheduler(context.Context) (err error) {
	c.node.scheduler, err = child.Start(nil, c.node.programs.Scheduler,
		"--kubeconfig", c.AdminKubeconfig(), "--leader-elect=false", "--secure-port", "0")
	return err
}

func (c *Cluster) startContainerd(ctx context.Context) (err error) {
	c.node.containerd, err = child.Start(nil, c.node.programs.Containerd, "--config", c.file("containerd.toml"))
	if err != nil {
		return err
	}
	return c.node.containerd.Until(ctx, "containerd", func() error {
		_, err := c.ctr(ctx, "version")
		return err
	})
}

func (c *Cluster) startRealKubelet(ctx context.Context) (err error) {
	c.node.kubelet, err = child.Start(nil, c.node.programs.Kubelet,
		"--config", c.file("kubelet.yaml"), "--kubeconfig", c.AdminKubeconfig(), "--hostname-override", NodeName, "--node-ip", hostIP)
	if err != nil {
		return err
	}
	return c.node.kubelet.Until(ctx, "the kubelet", func() error {
		node, err := c.CoreV1().Nodes().Get(ctx, NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ready := slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
			return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
		})
		return await.That(ready && len(node.Spec.Taints) == 0, "taints %v, conditions %v", node.Spec.Taints, node.Status.Conditions)
	})
}

// Kubectl runs kubectl with every right and input as its stdin, and returns its stdout. It needs a real node.
func (c *Cluster) Kubectl(ctx context.Context, input string, args ...string) (string, error) {
	return child.OutputWithInput(ctx, input, c.ClientEnv(), c.node.kubectl, args...)
}

// ClientEnv points kubectl or helm at the cluster, and keeps their caches out of the user's home.
func (c *Cluster) ClientEnv() []string {
	return []string{"KUBECONFIG=" + c.AdminKubeconfig(), "HOME=" + c.Dir, "KUBECACHEDIR=" + c.file("kube-cache")}
}
