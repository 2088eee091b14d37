package tracker

import (
	"cmp"
	"context"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// JobFeed handles the watch on one namespace's Jobs, or on all.
type JobFeed struct {
	*feedHandler
	// listed is closed once what is known of the Jobs tells which Pods matter.
	listed     chan struct{}
	markListed func()
	failure    string // what the log last said of this watch; empty while it works
}

// NewJobFeed returns the handler for the Jobs of namespace. A caller may show it Jobs that it has read itself.
func (t *Tracker) NewJobFeed(namespace string) *JobFeed {
	listed := make(chan struct{})
	return &JobFeed{feedHandler: newFeedHandler(t, namespace, detect.JobFeed), listed: listed, markListed: sync.OnceFunc(func() { close(listed) })}
}

// refreshOutdated lists the Jobs once after an upgrade. If that fails, each gets its annotations at its next change.
func (f *JobFeed) refreshOutdated(ctx context.Context) {
	isNeeded := false
	f.Locked(func() { isNeeded = f.Detector.Jobs.HasOutdated(f.namespace) })
	if !isNeeded {
		return
	}
	_ = f.Cluster.Jobs(f.namespace).Read(ctx, func(pages feed.Pages[*batchv1.Job]) error {
		_, err := feed.EachPage(pages, f.trim, func(jobs []*state.Job) {
			f.Locked(func() {
				for _, job := range jobs {
					f.Detector.Jobs.Refresh(job)
				}
			})
		})
		return err
	})
}

func (f *JobFeed) trim(object *batchv1.Job) (job *state.Job, isWanted bool) {
	return detect.Trim(object, f.Config.Watch.IncludeAnnotations), true
}

// Changed implements feed.Handler.
func (f *JobFeed) Changed(change k8swatch.EventType, object *batchv1.Job) {
	job, _ := f.trim(object)
	f.Update(func(detector *detect.Detector) ([]event.Notice, bool) {
		f.warnOfBadAnnotations(job)
		return detector.Jobs.Observe(f.namespace, change, job, time.Now()), change == k8swatch.Added && detector.Jobs.Reports(job)
	})
}

// Resuming implements feed.Handler.
func (f *JobFeed) Resuming(present string) {
	f.Update(func(detector *detect.Detector) ([]event.Notice, bool) {
		return nil, detector.Jobs.MarkScopeChange(f.namespace, present)
	})
}

// Listed implements feed.Handler.
func (f *JobFeed) Listed(ctx context.Context, pages feed.Pages[*batchv1.Job]) (version string, err error) {
	listing := f.Detector.Jobs.BeginListing(f.namespace)
	version, err = feed.EachPage(pages, f.trim, func(jobs []*state.Job) {
		f.Locked(func() {
			listing.Add(jobs)
			for _, job := range jobs {
				f.warnOfBadAnnotations(job)
			}
		})
	})
	if err != nil {
		return "", err
	}

	var unexplained []*state.Job
	f.Locked(func() { unexplained = listing.Unexplained() })
	endings, err := f.findEndings(ctx, listing, version, unexplained)
	if err != nil {
		return "", err
	}
	f.readNamespacesOf(unexplained)
	f.Update(func(detector *detect.Detector) ([]event.Notice, bool) {
		isRecovery := detect.HasPast(detector.State.Cursors[f.namespace])
		events := listing.Finish(version, endings, time.Now())
		if isRecovery {
			f.Metrics.Relists.Inc()
			f.Log.Warn("there was no watch history to resume from; recovered from a list of Jobs",
				"namespace", displayName(f.namespace), "events", len(events), "vanished", len(unexplained))
		}
		return events, true
	})
	f.markListed()
	return version, nil
}

// Health implements feed.Handler.
func (f *JobFeed) Health(err error) {
	// After any other failure the first list may be missing. Being ready then would lose what happens before that list.
	if apierrors.IsForbidden(err) {
		defer f.set(detect.Refused)
	} else if err == nil {
		defer f.markReady()
	}
	explained := f.noteHealth(err)
	f.health.set(watchKey{f.kind, f.namespace}, f.failingSince, explained)
	f.failure = f.LogHealth(f.namespace, f.failure, err)
}

// LogHealth logs when a watch on Jobs fails differently than before, or works again. Its result is the next before.
func (e *Env) LogHealth(namespace, before string, err error) (failure string) {
	if err != nil {
		failure = "failed: " + string(apierrors.ReasonForError(err))
	}
	switch {
	case failure == before:
	case err == nil:
		e.Log.Info("watching Jobs again", "namespace", displayName(namespace))
	default:
		e.Log.Error("cannot watch Jobs; retrying", "namespace", displayName(namespace), "err", kube.ReadJobs.Explain(err, namespace))
	}
	return failure
}

// warnOfBadAnnotations leaves finished Jobs out, or each start would warn of the cluster's whole history.
func (f *JobFeed) warnOfBadAnnotations(job *state.Job) {
	if job.Ending == nil {
		f.warnOfAnnotations(job)
	}
}

// warnOfAnnotations warns once for all the Jobs of an owner. The caller holds the lock.
func (t *Tracker) warnOfAnnotations(job *state.Job) {
	for _, bad := range t.Detector.Jobs.AnnotationProblems(job) {
		source := job.UID
		if job.Owner != nil {
			source = job.Owner.UID
		}
		t.Warnings.Once(source+bad.Problem+bad.Value, bad.Problem, "job", job.Namespace+"/"+job.Name, "value", bad.Value)
	}
}

func displayName(namespace string) string { return cmp.Or(namespace, "(all)") }
