package cluster

import (
	"context"
	"os"
	"slices"

	"github.com/jobherald/jobherald/test/internal/child"
)

// The bodies of written Secrets are logged because an audit entry has no size.
const benchAuditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Request, userGroups: ["system:serviceaccounts"], verbs: [create, update], resources: [{resources: [secrets]}]}
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
`

// StartForBench runs only an etcd with room for a large history, and an API server with an audit log.
func StartForBench(ctx context.Context, progress func(string)) (*Cluster, error) {
	c := &Cluster{port: child.FreePort()}
	audit := func(context.Context) error {
		c.apiFlags = slices.Concat(withoutNode, []string{
			"--audit-policy-file", c.file("audit.yaml"), "--audit-log-path", c.AuditLog(), "--audit-log-maxsize", "10000",
		})
		return os.WriteFile(c.file("audit.yaml"), []byte(benchAuditPolicy), 0o600)
	}
	return c.start(ctx, progress, c.makeCredentials, audit, c.startLargeEtcd, c.StartAPIServer)
}

// EtcdURL is where etcd takes plain HTTP.
func (c *Cluster) EtcdURL() string { return c.etcdURL }

// AuditLog is the path of the API server's audit log.
func (c *Cluster) AuditLog() string { return c.file("audit.log") }

func (c *Cluster) startLargeEtcd(context.Context) (err error) {
	peerURL := "http://" + child.Address(child.FreePort())
	// By default etcd keeps its last 5,000 transactions in memory, which would be all of a seeded history.
	c.etcd, err = child.Start([]string{"ETCD_QUOTA_BACKEND_BYTES=17179869184", "ETCD_SNAPSHOT_CATCHUP_ENTRIES=100"}, c.programs.Etcd,
		"--data-dir", c.file("etcd"), "--unsafe-no-fsync", "--log-level", "error",
		"--listen-client-urls", c.etcdURL, "--advertise-client-urls", c.etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL)
	return err
}
