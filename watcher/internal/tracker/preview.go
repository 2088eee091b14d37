package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/detect"
)

var (
	// ErrNotFound is wrapped by the error for a Job that is not there, or a selector that matches none.
	ErrNotFound = errors.New("not found")
	// ErrNotReported is wrapped by the error for a Job that the config or an annotation silences.
	ErrNotReported = errors.New("no sink gets its events")
)

// Preview returns the events that one Job's present state gives, as if none had been sent. It only reads.
func Preview(ctx context.Context, e *Env, namespace, name string) ([]detect.Notice, error) {
	configured := e.Scope
	found, _, err := e.Cluster.FindJobs(ctx, namespace, []string{name}, "")
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, cmp.Or(e.CheckNamespace(ctx, namespace), fmt.Errorf("job %s/%s: %w", namespace, name, ErrNotFound))
	}
	var notices []detect.Notice
	selection := NewSelection(e, []string{namespace}, found, nil)
	t := selection.NewTracker(ctx, func(n detect.Notice) { notices = append(notices, n) })
	if err := t.EvaluateOnce(ctx, namespace); err != nil {
		return nil, err
	}
	job := detect.Trim(found[0], nil)
	if why := t.Detector.Jobs.WhyUnreported(job, configured); why != "" {
		return nil, fmt.Errorf("job %s/%s: %w, because %s", namespace, name, ErrNotReported, why)
	}
	t.Locked(func() { t.warnOfAnnotations(job) }) // also for a finished Job, of which the feed says nothing
	return slices.DeleteFunc(notices, func(n detect.Notice) bool { return n.Data.Job == nil }), nil
}
