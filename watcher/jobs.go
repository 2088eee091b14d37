package watcher

import (
	"cmp"
	"context"
	"iter"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// jobFeed handles the watch on one namespace's Jobs, or on all.
type jobFeed struct {
	*tracker
	namespace string
	settled   func()
	failure   string // what the log last said of this watch; empty while it works
	// recordsSoughtAt is when the search of Events began that has not yet succeeded.
	recordsSoughtAt time.Time
}

func (f *jobFeed) Changed(change k8swatch.EventType, object *batchv1.Job) {
	job := detect.Trim(object, f.config.Watch.IncludeAnnotations)
	f.update(func(known *detect.Known) ([]event.Event, bool) {
		f.warnOfBadIgnore(job)
		return known.Observe(f.namespace, change, job, time.Now()), change == k8swatch.Added && known.Reports(job)
	})
}

func (f *jobFeed) Resuming(present string) {
	f.update(func(known *detect.Known) ([]event.Event, bool) { return nil, known.Reached(f.namespace, present) })
}

func (f *jobFeed) Listed(ctx context.Context, pages iter.Seq2[feed.Page[*batchv1.Job], error]) (version string, err error) {
	listing := f.known.BeginListing(f.namespace)
	for page, err := range pages {
		if err != nil {
			return "", err
		}
		version = cmp.Or(version, page.ResourceVersion)
		jobs := make([]detect.Job, len(page.Items))
		for i, object := range page.Items {
			jobs[i] = detect.Trim(object, f.config.Watch.IncludeAnnotations)
		}
		f.locked(func() {
			listing.Add(jobs)
			for _, job := range jobs {
				f.warnOfBadIgnore(job)
			}
		})
	}

	var unexplained []detect.Job
	f.locked(func() { unexplained = listing.Unexplained() })
	records, err := f.readRecords(ctx, unexplained)
	if err != nil {
		return "", err
	}
	f.update(func(known *detect.Known) ([]event.Event, bool) {
		isRecovery := !known.Cursors[f.namespace].NeedsBaseline()
		events := listing.Finish(version, records, time.Now())
		if isRecovery {
			f.metrics.relists.Inc()
			f.log.Warn("there was no watch history to resume from; recovered from a list of Jobs",
				"namespace", displayName(f.namespace), "events", len(events), "vanished", len(unexplained))
		}
		return events, true
	})
	return version, nil
}

func (f *jobFeed) Health(err error) {
	// After any other failure a baseline may be missing, and what happens before it would pass for history.
	if err == nil || apierrors.IsForbidden(err) {
		defer f.settled()
	}
	failure := ""
	if err != nil {
		failure = "failed: " + string(apierrors.ReasonForError(err))
	}
	switch {
	case failure == f.failure:
	case err == nil:
		f.log.Info("watching Jobs again", "namespace", displayName(f.namespace))
	default:
		f.log.Error("cannot watch Jobs; retrying", "namespace", displayName(f.namespace), "err", readJobs.explain(err, f.namespace))
	}
	f.failure = failure
}

// warnOfBadIgnore speaks once for all the Jobs of an owner. The caller holds the lock.
func (f *jobFeed) warnOfBadIgnore(job detect.Job) {
	value := f.known.BadIgnore(job)
	if value == "" || job.Ending != nil {
		return
	}
	source := job.UID
	if job.Owner != nil {
		source = job.Owner.UID
	}
	f.warnings.once(source+value, detect.IgnoreAnnotation+` must be "true" or "false"; the Job is reported`,
		"job", job.Namespace+"/"+job.Name, "value", value)
}

func displayName(namespace string) string { return cmp.Or(namespace, "(all)") }
