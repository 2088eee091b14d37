// Package cluster runs a real, throwaway Kubernetes control plane on the loopback interface.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
)

// Cluster is etcd, kube-apiserver and kube-controller-manager, with a stand-in for the kubelet
// or, from [StartWithNode], a real node.
type Cluster struct {
	// Interface and Config have every right.
	kubernetes.Interface
	Config *rest.Config
	// Dir is deleted by Stop.
	Dir string

	programs                  binaries.Paths
	etcdURL                   string
	port                      int
	etcd, api                 *child.Process
	managers                  []*child.Process
	stopKubelet, stopJobProxy func()
	apiWasStopped             bool
	apiFlags                  []string
	etcdEnv                   []string
	node                      node
}

// withoutNode are the API server's flags where no Pod needs to reach it.
var withoutNode = []string{"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--disable-admission-plugins", "ServiceAccount"}

// StreamsLists reports whether this version of the API server has the feature WatchList by default.
func StreamsLists() bool {
	return !binaries.KubernetesBefore("1.34") || binaries.KubernetesBefore("1.33") && !binaries.KubernetesBefore("1.32")
}

// RefusesSecondStartTime reports whether this version has the bug by which a resumed Job keeps its Suspended condition, unless its startTime is cleared first.
func RefusesSecondStartTime() bool {
	return !binaries.KubernetesBefore("1.32") && binaries.KubernetesBefore("1.34.2")
}

// Start returns when the API server is ready. It tells progress of each slow step.
func Start(ctx context.Context, progress func(string), apiFlags ...string) (*Cluster, error) {
	c := &Cluster{port: child.FreePort(), apiFlags: slices.Concat(withoutNode, apiFlags)}
	return c.start(ctx, progress, c.makeCredentials, c.startEtcd, c.StartAPIServer, c.startControllers, c.startKubelet)
}

func (c *Cluster) start(ctx context.Context, progress func(string), steps ...func(context.Context) error) (_ *Cluster, err error) {
	c.programs, err = binaries.Get(ctx, progress)
	if err != nil {
		return nil, err
	}
	c.Dir, err = os.MkdirTemp("", "jobherald-cluster-")
	if err != nil {
		return nil, err
	}
	c.etcdURL = "http://" + child.Address(child.FreePort())
	progress("Starting etcd, kube-apiserver and kube-controller-manager")
	for _, step := range steps {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

// Stop ends every process, and deletes the cluster's files.
func (c *Cluster) Stop() {
	if c.stopKubelet != nil {
		c.stopKubelet()
	}
	c.stopManagers()
	for _, process := range []*child.Process{c.node.kubelet, c.node.containerd, c.node.scheduler, c.api, c.etcd} {
		if process != nil {
			process.Kill()
		}
	}
	_ = os.RemoveAll(c.Dir)
}

func (c *Cluster) file(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) makeCredentials(context.Context) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", []net.IP{net.ParseIP(hostIP)}, nil)
	if err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host: "https://" + child.Address(c.port), BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	c.Interface, err = kubernetes.NewForConfig(c.Config)
	return errors.Join(err,
		os.WriteFile(c.file("tls.crt"), certificate, 0o600),
		os.WriteFile(c.file("tls.key"), key, 0o600),
		os.WriteFile(c.file("tokens"), []byte(c.Config.BearerToken+",admin,admin,system:masters\n"), 0o600),
		WriteKubeconfig(c.AdminKubeconfig(), c.Config, ""),
	)
}

// AdminKubeconfig is the path of a kubeconfig with every right.
func (c *Cluster) AdminKubeconfig() string { return c.file("admin.kubeconfig") }

// WriteKubeconfig saves config, with namespace as its default.
func WriteKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "local"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
	}, path)
}

func (c *Cluster) startEtcd(context.Context) (err error) {
	peerURL := "http://" + child.Address(child.FreePort())
	c.etcd, err = child.Start(c.etcdEnv, c.programs.Etcd,
		"--data-dir", c.file("etcd"), "--unsafe-no-fsync", "--log-level", "error",
		"--listen-client-urls", c.etcdURL, "--advertise-client-urls", c.etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL)
	return err
}

// StartAPIServer undoes StopAPIServer. The new server has none of the watch history.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	c.api, err = child.Start(nil, c.programs.APIServer, append([]string{
		"--etcd-servers", c.etcdURL, "--secure-port", strconv.Itoa(c.port),
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "192.0.2.0/24",
		"--tls-cert-file", c.file("tls.crt"), "--tls-private-key-file", c.file("tls.key"), "--cert-dir", c.Dir,
		"--token-auth-file", c.file("tokens"), "--authorization-mode", "RBAC",
		"--service-account-key-file", c.file("tls.key"), "--service-account-signing-key-file", c.file("tls.key"),
		"--service-account-issuer", "https://kubernetes.default.svc",
	}, c.apiFlags...)...)
	if err != nil {
		return err
	}
	err = c.api.Until(ctx, "kube-apiserver", func() error { return c.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() })
	if err != nil {
		return fmt.Errorf("%w\netcd:\n%s", err, c.etcd.Stderr.Tail())
	}
	return nil
}

// StopAPIServer kills the API server. etcd keeps the objects.
func (c *Cluster) StopAPIServer() {
	c.apiWasStopped = true
	c.api.Kill()
}

// Recover makes a cluster fit for another test after StopAPIServer. The controllers and the kubelet's stand-in
// are restarted, since each outage makes them wait longer before they reconnect.
func (c *Cluster) Recover(ctx context.Context) error {
	if !c.apiWasStopped {
		return nil
	}
	c.stopKubelet()
	c.stopManagers()
	select {
	case <-c.api.Exited():
		if err := c.StartAPIServer(ctx); err != nil {
			return err
		}
	default:
	}
	c.apiWasStopped = false
	return errors.Join(c.startControllers(ctx), c.startKubelet(ctx))
}

func (c *Cluster) startManager(kubeconfig string, flags ...string) error {
	manager, err := child.Start(nil, c.programs.ControllerManager, append([]string{
		"--kubeconfig", kubeconfig, "--leader-elect=false", "--secure-port", "0",
		"--kube-api-qps", "500", "--kube-api-burst", "1000",
		"--root-ca-file", c.file("tls.crt"),
	}, flags...)...)
	if err == nil {
		c.managers = append(c.managers, manager)
	}
	return err
}

func (c *Cluster) stopManagers() {
	for _, manager := range c.managers {
		manager.Kill()
	}
	if c.stopJobProxy != nil {
		c.stopJobProxy()
	}
	c.managers, c.stopJobProxy = nil, nil
}
