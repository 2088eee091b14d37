package watcher

import (
	"context"
	"iter"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/audit"
)

// Finding is one thing that is wrong with one object.
type Finding struct {
	// Kind is one of FindingKinds.
	Kind string
	// Resource is as kubectl spells it, such as "cronjob".
	Namespace, Resource, Name string
	// Since is when a Job finished or came to count as stuck, and otherwise when the object was created. It is zero for a quota.
	Since time.Time
	// Pods is how many a finished Job keeps, or nil if Pods may not be listed.
	Pods *int
	// Reason is that of job.stuck, or the key of an invalid annotation. Message and Hint are for a person, and may hold text from the cluster.
	Reason, Message, Hint string
	// Fix holds the arguments of the kubectl command that ends the finding.
	Fix []string
}

// FindingKinds lists what Audit can look for.
func FindingKinds() []string {
	return []string{audit.NoCleanup, audit.NoDeadline, audit.UnboundedBackoff, audit.OrphanedPod, audit.Stuck, audit.NearQuota, audit.Stale, audit.InvalidAnnotation}
}

// Audit yields the findings of these kinds as it comes upon them, a namespace at a time, and ends at an error. It only reads.
// It needs the right to list Jobs. What else it may not list, it warns of and does without.
func Audit(ctx context.Context, opts Options, kinds []string) iter.Seq2[Finding, error] {
	return func(yield func(Finding, error) bool) {
		env, err := opts.env()
		if err != nil {
			yield(Finding{}, err)
			return
		}
		for found, err := range audit.Run(ctx, env, kinds) {
			if !yield(Finding(found), err) {
				return
			}
		}
	}
}
