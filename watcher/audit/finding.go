// Package audit lists a cluster once, and finds the objects that will leak, can run for ever, or are stuck.
// The checks in rules.go take one object at a time, do no I/O and read no clock.
package audit

import (
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kinds of finding.
const (
	NoCleanup         = "no-cleanup"
	NoDeadline        = "no-deadline"
	UnboundedBackoff  = "unbounded-backoff"
	OrphanedPod       = "orphaned-pod"
	Stuck             = "stuck"
	Stale             = "stale"
	NearQuota         = "near-quota"
	InvalidAnnotation = "invalid-annotation"
)

// Kinds lists what Run can look for.
func Kinds() []string {
	return []string{NoCleanup, NoDeadline, UnboundedBackoff, OrphanedPod, Stuck, NearQuota, Stale, InvalidAnnotation}
}

// Finding is one thing that is wrong with one object.
type Finding struct {
	// Kind is one of Kinds.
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

func about(object metav1.Object, resource, kind, message string) Finding {
	return Finding{
		Kind: kind, Namespace: object.GetNamespace(), Resource: resource, Name: object.GetName(),
		Since: object.GetCreationTimestamp().UTC(), Message: message,
	}
}

func (f Finding) fixedBy(verb string, args ...string) Finding {
	f.Fix = append([]string{verb, f.Resource, f.Name, "-n", f.Namespace}, args...)
	return f
}

func (f Finding) fixedByPatch(patch string) Finding {
	return f.fixedBy("patch", "--type", "merge", "-p", patch)
}

// Findings is a stream that ends at its first error.
type Findings = iter.Seq2[Finding, error]

// sortKey sorts namespaces as the API server's lists do, which is by storage key: "a-b" comes before "a".
func sortKey(namespace string) string { return namespace + "/" }

// mergeByNamespace joins streams that are each sorted by sortKey, so that a namespace's findings are together. It holds one from each.
func mergeByNamespace(streams ...Findings) Findings {
	type head struct {
		Finding
		err    error
		isOpen bool
		next   func() (Finding, error, bool)
	}
	return func(yield func(Finding, error) bool) {
		heads := make([]head, len(streams))
		for i, stream := range streams {
			next, stop := iter.Pull2(stream)
			defer stop()
			h := &heads[i]
			h.next = next
			h.Finding, h.err, h.isOpen = next()
		}
		for {
			var first *head
			for i := range heads {
				h := &heads[i]
				if h.err != nil {
					yield(Finding{}, h.err)
					return
				}
				isEarliest := first == nil || sortKey(h.Namespace) < sortKey(first.Namespace)
				if h.isOpen && isEarliest {
					first = h
				}
			}
			if first == nil || !yield(first.Finding, nil) {
				return
			}
			first.Finding, first.err, first.isOpen = first.next()
		}
	}
}
