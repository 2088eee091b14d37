package tracker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Preview returns the events that one Job's present state gives, as if none had been sent. It only reads.
func Preview(ctx context.Context, e *Env, namespace, name string) ([]event.Notice, error) {
	configured := e.Scope
	found, _, err := e.Cluster.FindJobs(ctx, namespace, []string{name}, "")
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, cmp.Or(e.CheckNamespace(ctx, namespace), fmt.Errorf("job %s/%s: %w", namespace, name, watcher.ErrNotFound))
	}
	var notices []event.Notice
	selection := NewSelection(e, []string{namespace}, found, nil)
	t := selection.NewTracker(ctx, func(n event.Notice) { notices = append(notices, n) })
	if err := t.EvaluateOnce(ctx, namespace); err != nil {
		return nil, err
	}
	job := workload.FromJob(found[0], nil)
	if why := t.Evaluator.WhyUnreported(job, configured); why != "" {
		return nil, fmt.Errorf("job %s/%s: %w, because %s", namespace, name, watcher.ErrNotReported, why)
	}
	t.Locked(func() { t.warnOfAnnotations(job) }) // also for a finished Job, of which the feed says nothing
	return slices.DeleteFunc(notices, func(n event.Notice) bool { return n.Data.Job == nil }), nil
}
