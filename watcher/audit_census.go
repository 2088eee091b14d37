package watcher

import (
	"cmp"
	"context"
	"hash/maphash"
	"log/slog"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/audit"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// census is the little that an audit keeps of Pods and Events while it reads the Jobs.
type census struct {
	// pods counts them by a hash of their Job's UID, which takes a fraction of the room. It is nil if they may not be listed.
	pods map[uint64]int32
	seed maphash.Seed
	// troubled holds the UIDs of the Jobs that may be stuck.
	troubled   map[string]bool
	hasOrphans bool
}

func (c *census) podsOf(job *batchv1.Job) *int {
	if c.pods == nil {
		return nil
	}
	return new(int(c.pods[maphash.String(c.seed, string(job.UID))]))
}

func (a *auditor) takeCensus(ctx context.Context) (*census, error) {
	c := &census{pods: map[uint64]int32{}, seed: maphash.MakeSeed(), troubled: map[string]bool{}}
	if !a.wants(audit.NoCleanup, audit.OrphanedPod, audit.Stuck) {
		return c, nil
	}
	for pod, err := range auditList(ctx, a, a.cluster.pods(a.namespace), listPods) {
		if err != nil {
			return nil, err
		}
		look := diagnose.Read(pod, false)
		if look.JobUID == "" {
			c.hasOrphans = c.hasOrphans || len(audit.Pod(pod)) > 0
			continue
		}
		c.pods[maphash.String(c.seed, look.JobUID)]++
		if (look.Trouble != nil || len(look.Containers) > 0) && a.wants(audit.Stuck) {
			c.troubled[look.JobUID] = true
		}
	}
	if slices.Contains(a.refused, listPods) {
		c.pods = nil
	}
	if !a.wants(audit.Stuck) {
		return c, nil
	}
	for e, err := range auditList(ctx, a, a.warningsIn(a.namespace), listEvents) {
		if err != nil {
			return nil, err
		}
		if warning, isTelling := diagnose.ReadWarning(e); isTelling && e.InvolvedObject.Kind == "Job" {
			c.troubled[warning.About] = true
		}
	}
	return c, nil
}

// stuckJobs asks the daemon's rules. They keep each unfinished Job that they see, so they see only the troubled ones.
func (a *auditor) stuckJobs(ctx context.Context, troubled map[string]bool) audit.Findings {
	narrowed := *a.watch
	narrowed.log = slog.New(slog.DiscardHandler) // what the rules warn of is about events, and an audit sends none
	narrowed.warnings = &warnings{log: narrowed.log}
	narrowed.cluster.jobs = func(namespace string) feed.Source[*batchv1.Job] {
		return a.cluster.jobs(namespace).Labelled(a.selector.String()).Only(func(job *batchv1.Job) bool { return troubled[string(job.UID)] })
	}
	narrowed.cluster.pods = func(namespace string) feed.Source[*corev1.Pod] {
		return a.cluster.pods(namespace).Only(func(pod *corev1.Pod) bool {
			owner := metav1.GetControllerOfNoCopy(pod)
			return owner != nil && troubled[string(owner.UID)]
		})
	}
	return func(yield func(audit.Finding, error) bool) {
		var stuck []audit.Finding
		t := narrowed.newTracker(ctx, detect.Known{}, func(n Notice) {
			if n.Event.Type == event.JobStuck {
				stuck = append(stuck, audit.StuckJob(n.Event))
			}
		})
		t.known.Ask()
		if err := t.glance(ctx, a.namespace); err != nil {
			yield(audit.Finding{}, err)
			return
		}
		slices.SortFunc(stuck, func(a, b audit.Finding) int {
			return cmp.Or(cmp.Compare(audit.Order(a.Namespace), audit.Order(b.Namespace)), cmp.Compare(a.Name, b.Name))
		})
		for _, found := range stuck {
			if !yield(found, nil) {
				return
			}
		}
	}
}
