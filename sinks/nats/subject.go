package nats

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/jobherald/jobherald/watcher/event"
)

// An owner's name is whatever the Job's author wrote, so more than dots must go.
var notInToken = regexp.MustCompile(`[^A-Za-z0-9_-]`)

const maxTokenLength = 253 // the longest name of a real object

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
	return strings.Join([]string{prefix, token(e.Data.Cluster), token(namespace), token(owner), token(name), e.Type.Short()}, ".")
}

func token(name string) string {
	name = notInToken.ReplaceAllString(name, "_")
	return cmp.Or(name[:min(len(name), maxTokenLength)], "_")
}
