package roster_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestAVerdictThatGoesOutDuringAListIsNotRepeated(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.FailJob(job, sim.OverLimit)
	for range 2 {
		listing := l.ListJobs("")
		listing.Add([]*state.Job{workload.FromJob(job, nil)})
		l.Pass(time.Minute)
		l.Collect(listing.Finish(l.NextVersion(), nil, l.Now))
	}
	l.Want("failed")
}

func TestARelistTellsNewsFromOldJobsByTheServersClock(t *testing.T) {
	w := sim.NewJobWatcher()
	old, recent := sim.NewJob("old", sim.CreatedAt(0), sim.CompleteAt(1)), sim.NewJob("recent", sim.CreatedAt(990), sim.CompleteAt(991))
	slow, reused, recorded := sim.NewJob("slow", sim.CreatedAt(1)), sim.NewJob("reused", sim.CreatedAt(1000)), sim.NewJob("recorded", sim.CreatedAt(2))
	for _, job := range []*batchv1.Job{old, slow, recorded, recent, reused} {
		w.Observe(watch.Added, job)
	}
	sim.FailedAt(1500)(slow)
	listed := []*batchv1.Job{
		old, recent, slow,
		sim.NewJob("successor", sim.CreatedAt(1000), sim.StartedAt(1000), func(job *batchv1.Job) { job.Name = "reused" }),
		sim.NewJob("stored-late", sim.CreatedAt(950), sim.CompleteAt(1200)),
	}
	records := map[string]*state.Ending{"recorded": {Condition: state.Condition{At: sim.At(1300).Time}, Outcome: event.OutcomeSucceeded}}

	const want = "reused:lost@now reused:deleted@now successor:started@1000 stored-late:succeeded@1200 " +
		"recorded:succeeded@1300 recorded:deleted@now slow:failed@1500"
	if got := sim.Describe(w.Relist(records, listed...)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := sim.Describe(w.Relist(nil, listed...)); got != "" {
		t.Errorf("a second list gave %s", got)
	}
}

func TestTheStateDoesNotGrowWithFinishedJobs(t *testing.T) {
	watched, listed := sim.NewJobWatcher(), sim.NewJobWatcher()
	var finished []*batchv1.Job
	for i := range 2000 {
		finished = append(finished, sim.NewJob(fmt.Sprint(i), sim.CreatedAt(i), sim.CompleteAt(i)))
		watched.Observe(watch.Added, finished[i])
	}
	listed.Relist(nil, finished...)
	for _, w := range []*sim.JobWatcher{watched, listed} {
		if len(w.Snapshot().Jobs) != 0 || len(w.Snapshot().Finished) != 60 {
			t.Errorf("%d Jobs are tracked and %d marked as finished, want the last minute's 60", len(w.Snapshot().Jobs), len(w.Snapshot().Finished))
		}
	}
}

func TestAJobKnownOnlyFromItsEvents(t *testing.T) {
	const cursor, listed = 10, 20
	run := fmt.Sprint("nightly-", sim.Epoch.Unix()/60)
	ignore := func(c *batchv1.CronJob) { c.Annotations = map[string]string{"jobherald/ignore": "true"} }
	label := func(c *batchv1.CronJob) { c.Spec.JobTemplate.Labels = map[string]string{"team": "a"} }
	for name, c := range map[string]struct {
		job, reason, selector string
		version               int
		cronJob               func(*batchv1.CronJob)
		want                  string
	}{
		"that ended in the gap":            {job: "a", reason: "Completed", version: listed, want: "a:succeeded@0 a:deleted@now"},
		"that the watch has shown":         {job: "a", reason: "Completed", version: cursor},
		"that the watch will show":         {job: "a", reason: "Completed", version: listed + 1},
		"whose end is not on record":       {job: "a", reason: "SuccessfulCreate", version: listed},
		"that needs a label":               {job: "a", reason: "Completed", version: listed, selector: "team=a"},
		"whose CronJob gives it the label": {job: run, reason: "Completed", version: listed, selector: "team=a", cronJob: label, want: run + ":succeeded@0 " + run + ":deleted@now"},
		"whose CronJob is ignored":         {job: run, reason: "Completed", version: listed, cronJob: ignore},
		"that only begins like a run":      {job: "nightly-2", reason: "Completed", version: listed, cronJob: ignore, want: "nightly-2:succeeded@0 nightly-2:deleted@now"},
	} {
		scope, _ := state.NewScope(nil, nil, c.selector)
		d := evaluator.New(state.State{Scope: scope, Cursors: map[string]state.Cursor{"": {Version: fmt.Sprint(cursor)}}}, evaluator.Options{Scope: scope}, sim.Now)
		if c.cronJob != nil {
			cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "nightly", UID: "cron"}}
			c.cronJob(cronJob)
			d.ObserveCronJob(workload.FromCronJob(cronJob), sim.Now)
		}
		listing := d.ListJobs("")
		listing.AddEvent(&corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}, Source: corev1.EventSource{Component: "job-controller"}, Reason: c.reason, FirstTimestamp: *sim.At(0),
			InvolvedObject: corev1.ObjectReference{Name: c.job, UID: types.UID(c.job), ResourceVersion: fmt.Sprint(c.version)},
		}, fmt.Sprint(listed))
		if got := sim.Describe(listing.Finish(fmt.Sprint(listed), nil, sim.Now).Events); got != c.want {
			t.Errorf("a Job %s gave %q, want %q", name, got, c.want)
		}
	}
}
