package tracker

import (
	"cmp"
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

const rereadPause = 5 * time.Second

// JobFeed handles the watch on one namespace's Jobs, or on all. It does the same for the runs of a workload.
type JobFeed struct {
	*feedHandler
	// listed is closed once what is known of the Jobs tells which Pods matter.
	listed     chan struct{}
	markListed func()
	logged     string // what the log last said of this watch; empty while it works
}

// NewJobFeed returns the handler for a workload's runs in namespace, or for its Jobs if that is nil. A caller may show it runs that it has read itself.
func (t *Tracker) NewJobFeed(described *config.Workload, namespace string) *JobFeed {
	listed := make(chan struct{})
	return &JobFeed{feedHandler: newFeedHandler(t, described, namespace, rules.JobFeed), listed: listed, markListed: sync.OnceFunc(func() { close(listed) })}
}

func (t *Tracker) trim(object metav1.Object) (job *state.Job, isWanted bool) {
	return t.Trim(object), true
}

// Changed implements feed.Handler.
func (f *JobFeed) Changed(change k8swatch.EventType, object metav1.Object) {
	job := &state.Job{Version: object.GetResourceVersion()}
	if change != k8swatch.Bookmark {
		job = f.Trim(object)
	}
	f.update(func() evaluator.Output {
		f.warnOfProblems(job)
		return f.Evaluator.ObserveJob(f.watch, change, job, time.Now())
	})
}

// Resuming implements feed.Handler.
func (f *JobFeed) Resuming(present string) {
	f.update(func() evaluator.Output { return f.Evaluator.Resume(f.watch, present) })
}

// Listed implements feed.Handler.
func (f *JobFeed) Listed(ctx context.Context, pages feed.Pages[metav1.Object]) (version string, err error) {
	var listing evaluator.JobListing
	f.Locked(func() { listing = f.Evaluator.ListJobs(f.watch) })
	version, err = feed.EachPage(pages, f.trim, func(jobs []*state.Job) {
		f.Locked(func() {
			listing.Add(jobs)
			for _, job := range jobs {
				f.warnOfProblems(job)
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
			f.Log.Warn("there was no watch history to resume from; recovered from a list of "+f.about.title,
				"namespace", displayName(f.namespace), "events", len(out.Events), "vanished", len(unexplained))
		}
		return out
	})
	f.markListed()
	return version, nil
}

// reread lists the Jobs beside their watch, which shows only those that change, and tries until it has them all.
func (f *JobFeed) reread(ctx context.Context) {
	read := func(pages feed.Pages[metav1.Object]) error {
		_, err := feed.EachPage(pages, f.trim, func(jobs []*state.Job) { f.Locked(func() { f.Evaluator.Reread(jobs) }) })
		return err
	}
	for {
		err := f.Cluster.Runs(f.described, f.namespace).Read(ctx, read)
		if err == nil {
			f.update(func() evaluator.Output { return f.Evaluator.FinishRereading(f.watch, time.Now()) })
			return
		}
		if !clock.Sleep(ctx, rereadPause) {
			return
		}
		if f.described != nil { // its feed says what is wrong
			continue
		}
		f.Warnings.Once("reread "+f.namespace, "cannot list Jobs, so none is reported as stuck or overdue, and no run as missed; retrying",
			"namespace", displayName(f.namespace), "err", kube.ReadJobs.Explain(err, f.namespace))
	}
}

// Health implements feed.Handler.
func (f *JobFeed) Health(err error) {
	if f.described != nil {
		f.healthOfKind(err, func() evaluator.Output { return f.Evaluator.ObserveAbsence(f.watch, time.Now()) })
		f.markReady()
		return
	}
	// After any other failure the first list may be missing. Being ready then would lose what happens before that list.
	if apierrors.IsForbidden(err) {
		defer f.set(rules.Refused)
	} else if err == nil {
		defer f.markReady()
	}
	f.health.set(f.key(), f.failure(f.noteHealth(err)))
	if apierrors.IsForbidden(err) && f.ReportsAll && len(f.Config.Watch.Workloads) > 0 { // the command may be about no Job
		f.Warnings.Once(jobsResource, "cannot read Jobs, so those of a workload give no causes", "err", f.noteHealth(err))
		f.markListed()
		return
	}
	f.logged = f.LogHealth(nil, f.namespace, f.logged, err)
}

// LogHealth logs when a watch on runs fails differently than before, or works again. Its result is the next before.
func (e *Env) LogHealth(described *config.Workload, namespace, before string, err error) (failure string) {
	if err != nil {
		failure = "failed: " + string(apierrors.ReasonForError(err))
	}
	about := feedKinds[rules.JobFeed]
	if described != nil {
		about = feedKindOf(described, rules.JobFeed)
	}
	switch {
	case failure == before:
	case err == nil:
		e.Log.Info("watching "+about.title+" again", "namespace", displayName(namespace))
	default:
		e.Log.Error("cannot watch "+about.title+"; retrying", "namespace", displayName(namespace), "err", about.needed.Explain(err, namespace))
	}
	return failure
}

// warnOfProblems leaves out the annotations of finished Jobs, or each start would warn of every Job that the cluster has kept.
func (f *JobFeed) warnOfProblems(job *state.Job) {
	f.warnOfFault(job.Namespace, job.Name, job.Round().Fault)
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
