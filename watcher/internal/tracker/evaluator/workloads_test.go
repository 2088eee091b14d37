package evaluator_test

import (
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

func TestOldNewsIsNoNews(t *testing.T) {
	const (
		longAgo = `status: {phase: Failed, startTimestamp: "2020-01-01T01:00:00Z", completionTimestamp: "2020-01-01T01:05:00Z"}`
		justNow = `status: {phase: Failed, startTimestamp: $NOW, completionTimestamp: $NOW}`
	)
	for name, test := range map[string]struct {
		writes []string
		want   string
	}{
		"synced from a bucket":                  {[]string{longAgo}, ""},
		"restored, and then given its status":   {[]string{"{}", longAgo}, ""},
		"failed before it was first seen":       {[]string{justNow}, "started failed:Failed"},
		"failed with no time at all":            {[]string{"status: {phase: FailedValidation}"}, "failed:FailedValidation"},
		"seen to start, by a clock that's late": {[]string{"status: {phase: InProgress, startTimestamp: $NOW}", `status: {phase: Failed, completionTimestamp: "2025-12-31T23:55:00Z"}`}, "started failed:Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "velero")
			c.Create("Backup", "b", test.writes[0], test.writes[1:]...)
			c.Pass(rules.CauseWait)
			c.Want(test.want)
			c.Relist("Backup")
			c.Want("")
			if isOpen := len(c.Alerts()) > 0; isOpen != (test.want != "") {
				t.Errorf("the alerts are %+v", c.Alerts())
			}
		})
	}
	t.Run("restored, of a kind that starts when it is created", func(t *testing.T) {
		c := watching(t, "jobset")
		c.play(c.startJobSet("train"), strings.Replace(jobSetFailed, "$NOW", "2025-12-01T00:00:00Z", 1))
		c.Want("")
		c.WantOpen()
	})
	t.Run("synced in a gap", func(t *testing.T) {
		c := watching(t, "velero")
		c.Unseen(func() { c.Create("Backup", "b", longAgo) })
		c.Relist("Backup")
		c.Pass(rules.CauseWait)
		c.Want("")
		c.WantOpen()
	})
}

func TestAMendedDescriptionTellsOnlyOfWhatEndedSinceTheKindWasAdded(t *testing.T) {
	c := watching(t, "argo")
	c.Unseen(func() { c.Create("Workflow", "old", argoRunning, argoFailed) })
	c.Pass(time.Hour)
	if err := failedIs(`self.status.phaze == "Failed"`)(&c.Settings.Workloads[0]); err != nil {
		t.Fatal(err)
	}
	c.Begin(state.State{})
	c.CatchUp()
	c.Pass(time.Second)
	c.play(c.startWorkflow("new"), argoFailed)
	c.Want("")

	c.describeAnew(failedIs(`self.status.phase == "Failed"`))
	c.wantSummary("failed:Failed", "ns/new")
}

func TestAnExpressionThatFailsGivesNoVerdict(t *testing.T) {
	c := watching(t, "argo")
	c.describeAnew(failedIs(`self.status.errors > 0`))
	mended, deleted := c.startWorkflow("mended"), c.startWorkflow("deleted")
	for _, o := range []sim.Object{mended, deleted} {
		c.play(o, "status: {phase: Succeeded, errors: many}")
	}
	c.FailOver()
	c.Want("")
	if faults := evaluator.FaultsOf(c.Snapshot()); len(faults) != 1 || faults[0].Count != 2 || !strings.HasPrefix(faults[0].Text, `"failed": `) {
		t.Errorf("the faults are %+v", faults)
	}

	c.play(mended, "status: {errors: 0}")
	c.Want("succeeded")
	c.Delete(deleted)
	c.Pass(5 * time.Second)
	c.Want("lost deleted")
	if faults := evaluator.FaultsOf(c.Snapshot()); len(faults) > 0 {
		t.Errorf("the faults are still %+v", faults)
	}
}

func TestKindsHoldUpNoCatchUpWhereJobsMayNotBeRead(t *testing.T) {
	c := watching(t, "argo")
	c.Restart(0)
	c.SetFeed(c.WatchOn("Workflow"), rules.JobFeed, rules.Current, c.Now)
	if c.Pass(time.Minute); c.HasCaughtUp {
		t.Fatal("it has caught up while the watch on Jobs is behind")
	}
	c.SetFeed("", rules.JobFeed, rules.Refused, c.Now)
	if c.Pass(time.Minute); !c.HasCaughtUp {
		t.Error("it waits for Pods that are not watched")
	}
}

func TestAKindThatIsTakenOffTheListIsForgotten(t *testing.T) {
	c := watching(t, "argo")
	c.play(c.startWorkflow("failed"), argoFailed)
	c.Want("failed:Failed")
	c.newStep(c.startWorkflow("running"), "load-1", sim.Runs("main"))
	c.WantOpen("Workflow/failed:failing")

	c.Settings.Workloads = nil
	c.FailOver()
	c.WantOpen()
	if saved := c.Snapshot(); len(saved.Jobs)+len(saved.Finished)+len(saved.Pods) > 0 || len(saved.Cursors) != 1 {
		t.Errorf("the state still has %+v", saved)
	}
}
