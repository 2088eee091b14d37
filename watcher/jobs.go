package watcher

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// jobFeed handles the watch on one namespace's Jobs, or on all.
type jobFeed struct {
	*follower
	// listed is closed once what is known of the Jobs tells which Pods matter.
	listed     chan struct{}
	markListed func()
	failure    string // what the log last said of this watch; empty while it works
	// recordsSoughtAt is when the search of Events began that has not yet succeeded.
	recordsSoughtAt time.Time
}

func (t *tracker) newJobFeed(namespace string) *jobFeed {
	listed := make(chan struct{})
	return &jobFeed{follower: newFollower(t, namespace, detect.Jobs), listed: listed, markListed: sync.OnceFunc(func() { close(listed) })}
}

// refreshOutdated lists the Jobs once after an upgrade. If that fails, each gets its annotations at its next change.
func (f *jobFeed) refreshOutdated(ctx context.Context) {
	isNeeded := false
	if f.locked(func() { isNeeded = f.known.HasOutdated(f.namespace) }); !isNeeded {
		return
	}
	_, _ = eachPage(f.cluster.jobs(f.namespace).Pages(ctx), f.trim, func(jobs []*detect.Job) {
		f.locked(func() {
			for _, job := range jobs {
				f.known.Refresh(job)
			}
		})
	})
}

func (f *jobFeed) trim(object *batchv1.Job) (job *detect.Job, isWanted bool) {
	return detect.Trim(object, f.config.Watch.IncludeAnnotations), true
}

func (f *jobFeed) Changed(change k8swatch.EventType, object *batchv1.Job) {
	job, _ := f.trim(object)
	f.update(func(known *detect.Known) ([]detect.Notice, bool) {
		f.warnOfBadWishes(job)
		return known.Observe(f.namespace, change, job, time.Now()), change == k8swatch.Added && known.Reports(job)
	})
}

func (f *jobFeed) Resuming(present string) {
	f.update(func(known *detect.Known) ([]detect.Notice, bool) { return nil, known.Reached(f.namespace, present) })
}

func (f *jobFeed) Listed(ctx context.Context, pages iter.Seq2[feed.Page[*batchv1.Job], error]) (version string, err error) {
	listing := f.known.BeginListing(f.namespace)
	version, err = eachPage(pages, f.trim, func(jobs []*detect.Job) {
		f.locked(func() {
			listing.Add(jobs)
			for _, job := range jobs {
				f.warnOfBadWishes(job)
			}
		})
	})
	if err != nil {
		return "", err
	}

	var unexplained []*detect.Job
	f.locked(func() { unexplained = listing.Unexplained() })
	records, err := f.readRecords(ctx, unexplained)
	if err != nil {
		return "", err
	}
	f.update(func(known *detect.Known) ([]detect.Notice, bool) {
		isRecovery := known.Cursors[f.namespace].HasPast()
		events := listing.Finish(version, records, time.Now())
		if isRecovery {
			f.metrics.relists.Inc()
			f.log.Warn("there was no watch history to resume from; recovered from a list of Jobs",
				"namespace", displayName(f.namespace), "events", len(events), "vanished", len(unexplained))
		}
		return events, true
	})
	f.markListed()
	return version, nil
}

func (f *jobFeed) Health(err error) {
	// After any other failure a baseline may be missing, and what happens before it would pass for history.
	if apierrors.IsForbidden(err) {
		defer f.set(detect.Refused)
	} else if err == nil {
		defer f.settle()
	}
	if f.failure == "" && err != nil {
		f.failingWatches.Add(1)
	} else if f.failure != "" && err == nil {
		f.failingWatches.Add(-1)
	}
	f.failure = f.logHealth(f.namespace, f.failure, err)
}

// logHealth speaks when a watch on Jobs fails in another way than before, or works again. It returns the way.
func (w *watch) logHealth(namespace, before string, err error) (failure string) {
	if err != nil {
		failure = "failed: " + string(apierrors.ReasonForError(err))
	}
	switch {
	case failure == before:
	case err == nil:
		w.log.Info("watching Jobs again", "namespace", displayName(namespace))
	default:
		w.log.Error("cannot watch Jobs; retrying", "namespace", displayName(namespace), "err", readJobs.explain(err, namespace))
	}
	return failure
}

// warnOfBadWishes speaks once for all the Jobs of an owner. The caller holds the lock.
func (f *jobFeed) warnOfBadWishes(job *detect.Job) {
	for _, bad := range f.known.BadWishes(job) {
		source := job.UID
		if job.Owner != nil {
			source = job.Owner.UID
		}
		f.warnings.once(source+bad.Problem+bad.Value, bad.Problem, "job", job.Namespace+"/"+job.Name, "value", bad.Value)
	}
}

func displayName(namespace string) string { return cmp.Or(namespace, "(all)") }
