package audit

import (
	"context"
	"hash/maphash"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/kube"
)

// podSummary is what an audit keeps of Pods and Events while it reads the Jobs.
type podSummary struct {
	// pods counts them by a hash of their Job's UID, which takes a fraction of the room. It is nil if they may not be listed.
	pods map[uint64]int32
	seed maphash.Seed
	// maybeStuck holds the UIDs of the Jobs that may be stuck.
	maybeStuck map[string]bool
	hasOrphans bool
}

func (c *podSummary) podsOf(job *batchv1.Job) *int {
	if c.pods == nil {
		return nil
	}
	return new(int(c.pods[maphash.String(c.seed, string(job.UID))]))
}

func (a *auditor) summarizePods(ctx context.Context) (*podSummary, error) {
	c := &podSummary{pods: map[uint64]int32{}, seed: maphash.MakeSeed(), maybeStuck: map[string]bool{}}
	if !a.wants(NoCleanup, OrphanedPod, Stuck) {
		return c, nil
	}
	for pod, err := range auditList(ctx, a, a.Cluster.Pods(a.namespace), kube.ListPods) {
		if err != nil {
			return nil, err
		}
		observed := diagnose.Read(pod, false)
		if observed.JobUID == "" {
			c.hasOrphans = c.hasOrphans || len(checkPod(pod)) > 0
			continue
		}
		c.pods[maphash.String(c.seed, observed.JobUID)]++
		if observed.MayBeStuck() && a.wants(Stuck) {
			c.maybeStuck[observed.JobUID] = true
		}
	}
	if slices.Contains(a.refused, kube.ListPods) {
		c.pods = nil
	}
	if !a.wants(Stuck) {
		return c, nil
	}
	for e, err := range auditList(ctx, a, a.Cluster.WarningEvents(a.namespace), kube.ListEvents) {
		if err != nil {
			return nil, err
		}
		if warning, isUseful := diagnose.ReadWarning(e); isUseful && e.InvolvedObject.Kind == "Job" {
			c.maybeStuck[warning.About] = true
		}
	}
	return c, nil
}
