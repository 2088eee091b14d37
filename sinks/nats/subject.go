package nats

import (
	"strings"

	"github.com/jobherald/jobherald/sinks/nats/internal/kv"
	"github.com/jobherald/jobherald/watcher/event"
)

// subject is PREFIX.CLUSTER.NAMESPACE.OWNER.NAME.TYPE, always with the same number of tokens.
func subject(prefix string, e event.Event) string {
	var namespace, owner, name string
	if job := e.Data.Job; job != nil {
		namespace, name = job.Namespace, job.Name
		if job.Owner != nil {
			owner = job.Owner.Name
		}
	} else if cronJob := e.Data.CronJob; cronJob != nil {
		namespace, owner = cronJob.Namespace, cronJob.Name
	}
	return strings.Join([]string{prefix, kv.Token(e.Data.Cluster), kv.Token(namespace), kv.Token(owner), kv.Token(name), e.Type.Short()}, ".")
}
