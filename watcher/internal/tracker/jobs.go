package tracker

import (
	"cmp"
	"context"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const rereadPause = 5 * time.Second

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
	return &JobFeed{feedHandler: newFeedHandler(t, namespace, rules.JobFeed), listed: listed, markListed: sync.OnceFunc(func() { close(listed) })}
}

func (t *Tracker) trim(object *batchv1.Job) (job *state.Job, isWanted bool) {
	return workload.FromJob(object, t.Config.Watch.IncludeAnnotations), true
}

// Changed implements feed.Handler.
func (f *JobFeed) Changed(change k8swatch.EventType, object *batchv1.Job) {
	job, _ := f.trim(object)
	f.update(func() evaluator.Output {
		f.warnOfBadAnnotations(job)
		return f.Evaluator.ObserveJob(f.namespace, change, job, time.Now())
	})
}

// Resuming implements feed.Handler.
func (f *JobFeed) Resuming(present string) {
	f.update(func() evaluator.Output { return f.Evaluator.Resume(f.namespace, present) })
}

// Listed implements feed.Handler.
func (f *JobFeed) Listed(ctx context.Context, pages feed.Pages[*batchv1.Job]) (version string, err error) {
	var listing evaluator.JobListing
	f.Locked(func() { listing = f.Evaluator.ListJobs(f.namespace) })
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
	f.update(func() evaluator.Output {
		isRecovery := listing.IsRecovery()
		out := listing.Finish(version, endings, time.Now())
		if isRecovery {
			f.Metrics.Relists.Inc()
			f.Log.Warn("there was no watch history to resume from; recovered from a list of Jobs",
				"namespace", displayName(f.namespace), "events", len(out.Events), "vanished", len(unexplained))
		}
		return out
	})
	f.markListed()
	return version, nil
}

// reread lists the Jobs beside their watch, which shows only those that change, and tries until it has them all.
func (f *JobFeed) reread(ctx context.Context) {
	read := func(pages feed.Pages[*batchv1.Job]) error {
		_, err := feed.EachPage(pages, f.trim, func(jobs []*state.Job) { f.Locked(func() { f.Evaluator.Reread(jobs) }) })
		return err
	}
	for {
		err := f.Cluster.Jobs(f.namespace).Read(ctx, read)
		if err == nil {
			f.update(func() evaluator.Output { return f.Evaluator.FinishRereading(f.namespace) })
			return
		}
		if !clock.Sleep(ctx, rereadPause) {
			return
		}
		f.Warnings.Once("reread "+f.namespace, "cannot list Jobs, so none is reported as stuck or overdue, and no run as missed; retrying",
			"namespace", displayName(f.namespace), "err", kube.ReadJobs.Explain(err, f.namespace))
	}
}

// Health implements feed.Handler.
func (f *JobFeed) Health(err error) {
	// After any other failure the first list may be missing. Being ready then would lose what happens before that list.
	if apierrors.IsForbidden(err) {
		defer f.set(rules.Refused)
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

// warnOfBadAnnotations leaves finished Jobs out, or each start would warn of every Job that the cluster has kept.
func (f *JobFeed) warnOfBadAnnotations(job *state.Job) {
	if job.Ending == nil {
		f.warnOfAnnotations(job)
	}
}

// warnOfAnnotations warns once for all the Jobs of an owner. The caller holds the lock.
func (t *Tracker) warnOfAnnotations(job *state.Job) {
	for _, bad := range t.Evaluator.JobProblems(job) {
		source := job.UID
		if job.Owner != nil {
			source = job.Owner.UID
		}
		t.Warnings.Once(source+bad.Problem+bad.Value, bad.Problem, "job", job.Namespace+"/"+job.Name, "value", bad.Value)
	}
}

func displayName(namespace string) string { return cmp.Or(namespace, "(all)") }
