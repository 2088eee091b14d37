package evaluator_test

import (
	"testing"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
)

func TestEachRetryIsARunWithItsOwnVerdictAndIDs(t *testing.T) {
	for name, between := range map[string]func(cluster){
		"watched":    func(cluster) {},
		"a failover": cluster.FailOver,
		"a relist":   func(c cluster) { c.Relist("Workflow") },
		"a newer one, and a relist": func(c cluster) {
			c.Pass(time.Hour)
			c.Delete(c.startWorkflow("newer-" + c.NextVersion()))
			c.Pass(5 * time.Second)
			c.Want("aborted deleted")
			c.Relist("Workflow")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "argo")
			workflow := c.startWorkflow("etl")
			for failures := 1; failures <= 2; failures++ {
				c.play(workflow, argoFailed)
				failed := c.WantSeries("failed:Failed", failures, time.Time{})
				between(c)
				c.play(workflow, "metadata: {labels: {workflows.argoproj.io/completed: 'true'}}")
				c.Want("")
				c.play(workflow, argoRunning)
				if started := c.Want("started").Data.Job; started.UID != "etl" || started.Run == failed.Data.Job.Run {
					t.Errorf("the run after %q is %+v", failed.Data.Job.Run, started)
				}
				between(c)
			}
			c.WantOpen("Workflow/etl:failing")
			c.play(workflow, argoSucceeded)
			run := c.Want("succeeded").Data.Job.Run
			c.WantOpen()
			between(c)
			c.Delete(workflow)
			if deleted := c.Want("deleted").Data.Job; deleted.Run != run || deleted.Outcome != event.OutcomeSucceeded {
				t.Errorf("the deletion of run %q has %+v", run, deleted)
			}
			c.wantDistinctIDs()
		})
	}
}

func TestAListShowsWhatBecameOfAWorkloadInAGap(t *testing.T) {
	for name, test := range map[string]struct {
		before, inGap []string
		want          string
	}{
		"nothing":                     {nil, nil, ""},
		"it failed":                   {nil, []string{argoFailed}, "failed:Failed"},
		"it failed, and runs again":   {nil, []string{argoFailed, argoRunning}, "lost started"},
		"its retry has ended":         {[]string{argoFailed}, []string{argoRunning, argoSucceeded}, "started succeeded"},
		"its retry has failed too":    {[]string{argoFailed}, []string{argoRunning, argoFailed}, "started failed:Failed"},
		"it was labelled once failed": {[]string{argoFailed}, []string{"metadata: {labels: {a: b}}"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "argo")
			workflow := c.startWorkflow("etl")
			c.play(workflow, test.before...)
			c.Checked = len(c.Notices)
			c.Unseen(func() { c.play(workflow, test.inGap...) })
			for _, want := range []string{test.want, ""} {
				c.FailOver()
				c.Relist("Workflow")
				c.Pass(rules.CauseWait)
				c.Want(want)
			}
			c.wantDistinctIDs()
		})
	}
}

func TestAWorkloadThatVanishesInAGapIsLostOnlyIfUnfinished(t *testing.T) {
	c := watching(t, "argo")
	finished, unfinished := c.startWorkflow("finished"), c.startWorkflow("unfinished")
	c.play(finished, argoSucceeded)
	c.Want("succeeded")
	c.Unseen(func() {
		c.Delete(finished)
		c.Delete(unfinished)
	})
	c.Relist("Workflow")
	c.wantSummary("lost deleted", "unfinished")
	if saved := c.Snapshot(); len(saved.Jobs)+len(saved.Finished) > 0 {
		t.Errorf("the state still has %v and %v", saved.Jobs, saved.Finished)
	}
}

func TestWithoutARunExpressionTheFirstVerdictStands(t *testing.T) {
	c := watching(t, "velero")
	backup := c.Create("Backup", "nightly", "{}", "status: {phase: InProgress, startTimestamp: $NOW}")
	c.play(backup, "status: {phase: Completed, completionTimestamp: $NOW}", "status: {phase: InProgress}", "status: {phase: Failed}")
	c.Relist("Backup")
	c.Want("started succeeded")
}

func TestAnotherRunExpressionIsNoRerun(t *testing.T) {
	c := watching(t, "argo")
	finished, running := c.startWorkflow("finished"), c.startWorkflow("running")
	c.play(finished, argoFailed)
	c.Want("failed:Failed")
	c.describeAnew(func(w *config.Workload) error { return w.Run.UnmarshalText([]byte(`"at " + self.status.startedAt`)) })
	c.play(finished, "metadata: {labels: {a: b}}")
	c.play(running, argoSucceeded)
	c.Want("succeeded")

	// The watch may also show a change before the list has been read.
	if err := c.Settings.Workloads[0].Run.UnmarshalText([]byte("self.status.startedAt")); err != nil {
		t.Fatal(err)
	}
	c.Restart(0)
	c.Patch(finished, "metadata: {labels: {a: c}}")
	c.CatchUp()
	c.play(finished, "metadata: {labels: {a: d}}")
	c.Want("")
}
