package status_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// yearly is far from the tests' times, so that no run is missed.
const yearly = "0 0 1 12 *"

// cluster plays Jobs, Pods and CronJobs to the real rules.
type cluster struct{ *sim.Leader }

func newCluster(t *testing.T) cluster {
	c := cluster{sim.NewLeader(t, config.Watch{}, sim.Epoch)}
	c.Pass(time.Second)
	return c
}

// install starts a leader with no saved state in the cluster as it is.
func (c cluster) install() {
	c.Changed, c.Notices, c.Checked = nil, nil, 0
	c.Begin(state.State{})
	c.CatchUp()
	c.Relist("Job")
	c.Collect(c.ListPods("").Finish(c.NextVersion(), c.Now))
	c.Pass(time.Second)
}

// play has one run of the CronJob for each letter, a minute apart: F fails, S succeeds, and D is deleted.
func (c cluster) play(cronJob *batchv1.CronJob, runs string) {
	c.playJobs(runs, sim.RunOf(cronJob, "cronjob.kubernetes.io/instantiate", "manual"))
}

// playJobs does the same with any Jobs, and returns the last.
func (c cluster) playJobs(runs string, changes ...sim.JobChange) (job *batchv1.Job) {
	for _, letter := range runs {
		job = c.StartJob(changes...)
		c.Pass(time.Second)
		switch letter {
		case 'F':
			c.FailJob(job, sim.OverLimit)
		case 'S':
			c.Succeed(job)
		case 'D':
			c.delete(job)
		}
		c.Pass(time.Minute)
	}
	return job
}

// withPods lets a Job have Pods here.
func withPods(job *batchv1.Job) { job.Spec.ManagedBy = nil }

// startStuck returns a Job that has just been reported as stuck.
func (c cluster) startStuck(changes ...sim.JobChange) *batchv1.Job {
	job := c.StartJob(append(changes, withPods)...)
	c.NewPod(job, sim.Waits("ErrImageNeverPull"))
	c.Pass(sim.Grace + time.Second)
	return job
}

func (c cluster) edit(job *batchv1.Job, changes ...sim.JobChange) {
	c.SendJob(watch.Modified, job, changes...)
	c.Pass(time.Second)
}

func (c cluster) editCronJob(cronJob *batchv1.CronJob, annotation, value string) {
	c.Edit(cronJob, sim.WithAnnotation(annotation, value))
	c.Pass(time.Second)
}

func (c cluster) delete(job *batchv1.Job) {
	c.SendJob(watch.Deleted, job)
	c.Pass(5 * time.Second)
}

// act does what `jobherald alert` does.
func (c cluster) act(verb event.Verb, series string) {
	c.Marks.Actions = append(c.Marks.Actions, status.Action{Verb: verb, Namespace: "ns", Series: series, Revision: c.Snapshot().Revision, By: "ana"})
	c.Collect(c.SetMarks(new(c.Marks), c.Now))
	c.Pass(time.Second)
}

// wantEnded checks why the last alert has ended: a reason of alert.ended and a part of its summary, or else an event's type.
func (c cluster) wantEnded(why, text string) {
	c.Helper()
	var end event.Event
	for _, alert := range c.Changed {
		if !alert.IsOpen() {
			end = alert.End.Event
		}
	}
	if got := map[bool]string{true: end.Data.Reason, false: end.Type.Short()}[end.Type == event.AlertEnded]; got != why || !strings.Contains(end.Data.Summary, text) {
		c.Fatalf("it has ended by %q: %s; want %q: %s", got, end.Data.Summary, why, text)
	}
	c.Changed = nil
}

func (c cluster) status(kind event.SeriesKind, name string) event.Status {
	return c.Status(event.SeriesKey{Namespace: "ns", Kind: kind, Name: name}, c.Now)
}
