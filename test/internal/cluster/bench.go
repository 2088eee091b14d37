package cluster

import (
	"context"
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
	c := &Cluster{
		port: child.FreePort(), apiFlags: slices.Clone(withoutNode),
		// By default etcd keeps its last 5,000 transactions in memory, which would be all of a seeded history.
		etcdEnv: []string{"ETCD_QUOTA_BACKEND_BYTES=17179869184", "ETCD_SNAPSHOT_CATCHUP_ENTRIES=100"},
	}
	audit := func(context.Context) error { return c.keepAuditLog(benchAuditPolicy) }
	return c.start(ctx, progress, c.makeCredentials, audit, c.startEtcd, c.StartAPIServer)
}

// EtcdURL is where etcd takes plain HTTP.
func (c *Cluster) EtcdURL() string { return c.etcdURL }
