package series_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// A receiver drops an event whose ID it has seen, and would be left believing that the CronJob has recovered.
func TestAPromiseThatIsLiftedAndMadeAgainGivesEventsWithNewIDs(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("backup", "@yearly", promised)
	annotate := func(c *batchv1.CronJob, within string) { // which leaves the generation as it is
		sim.WithAnnotation("success-within", within)(c)
		l.SendCronJob(workload.FromCronJob(c))
		l.Pass(time.Second)
	}
	ids := map[string]bool{l.WantAfter(promise, "stale:NotScheduled").ID: true}
	for range 2 {
		annotate(cronJob, "0s")
		ids[l.Want("recovered").ID] = true
		l.FailOver()
		annotate(cronJob, "26h")
		ids[l.Want("stale:NotScheduled").ID] = true
	}
	if len(ids) != 5 {
		t.Errorf("five events have the IDs %v", ids)
	}
}

const promise = 26 * time.Hour

var promised = sim.WithAnnotation("success-within", "26h")

func withPolicy(policy batchv1.ConcurrencyPolicy) sim.CronJobChange {
	return func(c *batchv1.CronJob) { c.Spec.ConcurrencyPolicy = policy }
}

func withUID(uid types.UID) sim.CronJobChange { return func(c *batchv1.CronJob) { c.UID = uid } }

// runAfter waits for the CronJob's next run, and starts it.
func runAfter(l *sim.Leader, d time.Duration, cronJob *batchv1.CronJob) *batchv1.Job {
	l.Pass(d)
	l.Fire(cronJob)
	return l.StartRun(cronJob)
}

func TestStaleNamesItsReasonOnceUntilASuccess(t *testing.T) {
	for name, c := range map[string]struct {
		reason, before string
		goWrong        func(*sim.Leader, *batchv1.CronJob)
	}{
		"suspended":   {"Suspended", "suspended", func(l *sim.Leader, c *batchv1.CronJob) { l.Edit(c, sim.Suspended(true)) }},
		"deleted":     {"Deleted", "deleted", func(l *sim.Leader, c *batchv1.CronJob) { l.DeleteCronJob(c) }},
		"failing":     {"Failing", "failed", func(l *sim.Leader, c *batchv1.CronJob) { l.FailJob(runAfter(l, sim.Day, c), sim.OverLimit) }},
		"hung":        {"Running", "", func(l *sim.Leader, c *batchv1.CronJob) { runAfter(l, sim.Day, c) }},
		"not started": {"NotScheduled", "missed:", func(*sim.Leader, *batchv1.CronJob) {}},
		"aborted":     {"Failing", "aborted deleted", func(l *sim.Leader, c *batchv1.CronJob) { l.SendJob(watch.Deleted, runAfter(l, sim.Day, c)) }},
		"too seldom":  {"NotScheduled", "", func(l *sim.Leader, c *batchv1.CronJob) { c.Spec.Schedule = "@monthly"; l.Edit(c) }},
		"replaced": {"Replaced", "aborted:Replaced deleted aborted:Replaced deleted", func(l *sim.Leader, c *batchv1.CronJob) {
			l.Edit(c, withPolicy(batchv1.ReplaceConcurrent), func(c *batchv1.CronJob) { c.Spec.Schedule = "0 */8 * * *" })
			run := runAfter(l, 8*time.Hour, c)
			for range 2 {
				run = replaceAfter(l, 8*time.Hour, c, run)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			cronJob := l.NewCronJob("backup", "@daily", promised, sim.WithAnnotation("slack-channel", "ops"), func(c *batchv1.CronJob) {
				c.Labels = map[string]string{"team": "data"}
			})
			l.Succeed(runAfter(l, sim.Day, cronJob))
			l.Want("succeeded")
			c.goWrong(l, cronJob)
			due := sim.Epoch.Add(sim.Day + promise)
			l.PassTo(due.Add(-time.Hour))
			l.FailOver()
			l.Want(c.before)
			got := l.WantAfter(due.Sub(l.Now), "stale:"+c.reason)
			if got.ID != "backup_stale-1767405600" || !got.Time.Equal(due) || got.Data.Severity != event.SeverityError || got.Data.CronJob.Labels["team"] != "data" ||
				!got.Data.Series.LastSuccessAt.Equal(sim.Epoch.Add(sim.Day)) || l.Notices[len(l.Notices)-1].Hints.SlackChannel != "ops" {
				t.Errorf("got %+v", got)
			}
			l.FailOver()
			l.WantAfter(time.Hour, "")
			if c.reason == "Deleted" {
				cronJob = l.NewCronJob("backup", "@daily", promised, withUID("again"))
			}
			l.Succeed(l.StartRun(cronJob))
			l.Want("succeeded recovered")
		})
	}
}

func TestACronJobThatKeepsItsPromiseIsNeverStale(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{SuccessWithin: promise}, sim.Epoch)
	cronJob := l.NewCronJob("backup", "@daily")
	l.NewCronJob("exempt", "@daily", sim.Suspended(true), sim.WithAnnotation("success-within", "0s"))
	l.NewCronJob("ignored", "@daily", sim.Suspended(true), sim.WithAnnotation("ignore", "true"))
	for range 3 {
		run := runAfter(l, sim.Day-l.Now.Sub(sim.Epoch)%sim.Day, cronJob)
		l.Pass(2*time.Hour - time.Second)
		l.Succeed(run)
		l.Want("succeeded")
	}
	l.Restart(3 * sim.Day) // the runs went on, and left no Job behind
	cronJob.Status = batchv1.CronJobStatus{LastScheduleTime: new(l.Stamp()), LastSuccessfulTime: new(l.Stamp())}
	l.CatchUp()
	l.WantAfter(time.Hour, "")
}

func TestThePromiseCountsFromTheCreationAndCarriesOnUnderItsName(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{SuccessWithin: promise}, sim.Epoch)
	first := l.NewCronJob("backup", "@yearly")
	l.FailJob(l.StartRun(first), sim.OverLimit)
	late := l.StartRun(first)
	l.DeleteCronJob(first)
	if got := l.Want("failed deleted").Data; got.CronJob.SuccessWithinSeconds != 26*3600 || got.Severity != event.SeverityInfo {
		t.Errorf("got %+v", got.CronJob)
	}
	l.Pass(5 * time.Hour)
	second := l.NewCronJob("backup", "@yearly", withUID("second"))
	l.FailJob(late, sim.OverLimit)
	l.WantSeries("failed", 2, time.Time{})

	l.Restart(5 * time.Hour)
	second.UID, second.CreationTimestamp = "third", l.Stamp()
	l.CatchUp()
	l.Want("deleted")
	l.FailOver()
	got := l.WantAfter(sim.Epoch.Add(promise).Sub(l.Now), "stale:Failing")
	if got.Data.CronJob.UID != "third" || len(l.Snapshot().CronJobs) != 1 ||
		got.Data.Summary != "CronJob ns/backup has not succeeded since it was created at 2026-01-01T00:00:00Z: 2 runs failed" {
		t.Errorf("got %+v, and %d CronJobs are kept", got.Data, len(l.Snapshot().CronJobs))
	}
}

func TestACronJobIsRetiredByAPromiseOfZero(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{SuccessWithin: promise}, sim.Epoch)
	retired := l.NewCronJob("retired", "@yearly")
	l.DeleteCronJob(l.NewCronJob("lost", "@yearly"))
	l.Edit(retired, sim.WithAnnotation("success-within", "0s"))
	l.DeleteCronJob(retired)
	if got := l.Want("deleted deleted").Data.CronJob; got.SuccessWithinSeconds != 0 {
		t.Errorf("got %+v", got)
	}
	if got := l.WantAfter(promise, "stale:Deleted").Subject; got != "ns/lost" {
		t.Errorf("%s is stale", got)
	}
	if got := l.Gauges(l.Now); len(got) != 1 || !got[0].IsStale || !got[0].IsDeleted {
		t.Errorf("the metrics get %+v", got)
	}
	l.WantAfter(7*sim.Day, "")
	if len(l.Snapshot().CronJobs)+len(l.Gauges(l.Now)) > 0 {
		t.Errorf("kept: %v", l.Snapshot().CronJobs)
	}
}

func TestStalenessEndsWithoutARunsVerdict(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("backup", "@yearly", promised)
	l.WantAfter(promise, "stale:NotScheduled")
	l.Edit(cronJob, sim.WithAnnotation("success-within", "1h"))
	l.WantAfter(time.Hour, "")
	l.Edit(cronJob, sim.WithAnnotation("success-within", "2d"))
	l.Pass(0)
	l.Want("recovered")
	l.WantAfter(21*time.Hour, "stale:NotScheduled")

	l.Edit(cronJob, func(c *batchv1.CronJob) { c.Status.LastSuccessfulTime = new(l.Stamp()) })
	l.WantAfter(time.Minute, "recovered")
	l.WantAfter(2*sim.Day-time.Minute, "stale:NotScheduled")

	run := l.StartRun(cronJob)
	l.Edit(cronJob, func(c *batchv1.CronJob) { c.Status.LastSuccessfulTime = new(l.Stamp()) })
	l.Pass(0)
	l.Succeed(run) // the watch on Jobs is the slower
	l.Pass(time.Hour)
	l.Want("succeeded recovered")
}

// replaceAfter does what the controller does under Replace, when the next run is due.
func replaceAfter(l *sim.Leader, d time.Duration, cronJob *batchv1.CronJob, run *batchv1.Job) *batchv1.Job {
	l.Pass(d)
	l.SendJob(watch.Deleted, run)
	return runAfter(l, 0, cronJob)
}
