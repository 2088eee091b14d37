package store_test

import (
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

func ofRun(run string, e event.Event) event.Event {
	e.Data.Job.APIVersion, e.Data.Job.Kind, e.Data.Job.Run, e.ID = "argoproj.io/v1alpha1", "Workflow", run, e.ID+run
	return e
}

func TestEachRunOfOneObjectIsARunInTheHistory(t *testing.T) {
	onBoth(t, func(d db) {
		first, second := job{Name: "etl", UID: "u", Kind: "Workflow", CreatedAt: minute(0)}, job{Name: "etl", UID: "u", Kind: "Workflow", CreatedAt: minute(5)}
		d.write(ofRun("", first.Event(event.JobStarted)), ofRun("", first.Event(event.JobFailed)))
		d.write(ofRun("r2", second.Event(event.JobStarted)), ofRun("r2", second.Event(event.JobSucceeded)))

		want(d, "the runs", d.runNames(all, store.Filter{}), []string{"etl", "etl"})
		want(d, "the first outcome", d.run("u").Job.Outcome, event.OutcomeFailed)
		want(d, "the second outcome", d.run("u-r2").Job.Outcome, event.OutcomeSucceeded)
	})
}

func TestAChildHasEventsAndNoRunAndIsPruned(t *testing.T) {
	onBoth(t, func(d db) {
		child := job{Name: "worker", Series: "train", Kind: "JobSet", CreatedAt: minute(0)}.Event(event.JobFailed)
		child.Data.Job.Child = true
		running := job{Name: "other", Kind: event.SeriesJob, CreatedAt: minute(60)}.Event(event.JobStarted)
		d.write(child, running)
		want(d, "the runs", d.runNames(all, store.Filter{}), []string{"other"})
		want(d, "the events", d.eventIDs(all, store.EventFilter{}), []string{running.ID, child.ID})

		for more := true; more; {
			more = ok(d.Prune(d.Context(), "prod", time.Hour, minute(90)))(d)
		}
		want(d, "the events that are left", d.eventIDs(all, store.EventFilter{}), []string{running.ID})
	})
}
