package evaluator_test

import (
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// The cluster's clock is a second past midnight.
const (
	everyNight = `spec: {schedule: "0 2 * * *"}`
	promised   = `metadata: {annotations: {jobherald/success-within: 26h}}`
)

// backUp does what Velero does at the schedule's next time.
func (c cluster) backUp(schedule sim.Object, phase string) {
	c.PassTo(c.Now.Add(22 * time.Hour).Truncate(sim.Day).Add(2 * time.Hour))
	backup := c.Create("Backup", "nightly-"+c.NextVersion(), "metadata: {labels: {velero.io/schedule-name: nightly}}", "status: {phase: InProgress, startTimestamp: $NOW}")
	c.Patch(schedule, "status: {lastBackup: $NOW}")
	c.play(backup, "status: {phase: "+phase+", completionTimestamp: $NOW}")
}

func TestAScheduleThatStartsNothingHasMissedUntilItRuns(t *testing.T) {
	c := watching(t, "velero")
	schedule := c.Create("Schedule", "nightly", everyNight)
	c.backUp(schedule, "Completed")
	c.Pass(23 * time.Hour)
	c.Want("started succeeded")
	c.Pass(2 * time.Hour)
	if missed := c.Want("missed:").Data; missed.CronJob.Kind != "Schedule" {
		t.Errorf("the event has %+v", missed.CronJob)
	}
	c.WantOpen("Schedule/nightly:missed")

	c.backUp(schedule, "Completed")
	c.Want("started succeeded recovered")
	c.WantOpen()
}

func TestAScheduleThatSkipsOnPurposeMissesNothing(t *testing.T) {
	for name, arrange := range map[string]func(cluster){
		"paused": func(c cluster) { c.Create("Schedule", "nightly", `spec: {schedule: "0 2 * * *", paused: true}`) },
		"told to skip": func(c cluster) {
			c.Create("Schedule", "nightly", everyNight, `status: {lastSkipped: "2026-01-01T02:00:00Z"}`)
		},
		"with a condition": func(c cluster) {
			c.Create("CronWorkflow", "nightly", `spec: {schedules: ["0 2 * * *"], when: "false"}`)
		},
		"stopped": func(c cluster) { c.Create("CronWorkflow", "nightly", everyNight, "status: {phase: Stopped}") },
		"in another zone": func(c cluster) {
			c.Create("CronWorkflow", "nightly", `spec: {schedule: "0 2 * * *", timezone: America/Los_Angeles}`)
		},
		"with an expression that fails": func(c cluster) { c.Create("Schedule", "nightly", everyNight, "status: {lastBackup: yesterday}") },
	} {
		t.Run(name, func(t *testing.T) {
			c := watching(t, "velero", "argo")
			arrange(c)
			c.Pass(6 * time.Hour)
			c.WantOpen()
		})
	}
}

func TestAScheduleThatBreaksItsPromiseIsStaleUntilASuccess(t *testing.T) {
	c := watching(t, "velero")
	schedule := c.Create("Schedule", "nightly", everyNight, promised)
	for range 3 {
		c.backUp(schedule, "Completed")
		c.Want("started succeeded")
	}
	c.backUp(schedule, "PartiallyFailed")
	c.Want("started failed:PartiallyFailed")
	c.FailOver()
	c.Pass(3 * time.Hour)
	c.wantSummary("stale:Failing", "Schedule ns/nightly")

	// A Backup that comes from another cluster's bucket keeps no promise here.
	c.Create("Backup", "synced", `{metadata: {labels: {velero.io/schedule-name: nightly}}, status: {phase: Completed, completionTimestamp: "2020-01-01T00:00:00Z"}}`)
	c.Pass(time.Hour)
	c.Want("")
	c.WantOpen("Schedule/nightly:failing")

	c.backUp(schedule, "Completed")
	c.Want("started succeeded recovered")
	c.WantOpen()
}

func TestAFirstStartJudgesAScheduleByTheRunsThatAreThere(t *testing.T) {
	for last, want := range map[string][]string{"Completed": nil, "Failed": {"Schedule/nightly:failing"}} {
		t.Run(last, func(t *testing.T) {
			c := watching(t, "velero")
			schedule := c.Create("Schedule", "nightly", everyNight, promised)
			for _, phase := range []string{"Failed", "Completed", last} {
				c.backUp(schedule, phase)
			}
			c.Checked = len(c.Notices)
			c.Begin(state.State{})
			c.CatchUp()
			c.Pass(rules.CauseWait)
			c.Want("")
			c.WantOpen(want...)
		})
	}
}
