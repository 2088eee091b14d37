package evaluator_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const promise = 26 * time.Hour

var promised = withAnnotation("success-within", "26h")

func withAnnotation(key, value string) cronChange {
	return func(c *batchv1.CronJob) { metav1.SetMetaDataAnnotation(&c.ObjectMeta, "jobherald/"+key, value) }
}

func withPolicy(policy batchv1.ConcurrencyPolicy) cronChange {
	return func(c *batchv1.CronJob) { c.Spec.ConcurrencyPolicy = policy }
}

func withUID(uid types.UID) cronChange { return func(c *batchv1.CronJob) { c.UID = uid } }

// runAfter waits for the CronJob's next run, and starts it.
func (l *live) runAfter(d time.Duration, cronJob *batchv1.CronJob) *batchv1.Job {
	l.pass(d)
	l.fire(cronJob)
	return l.startRun(cronJob)
}

func (l *live) passTo(at time.Time) { l.pass(at.Sub(l.now)) }

func TestStaleNamesItsReasonOnceUntilASuccess(t *testing.T) {
	for name, c := range map[string]struct {
		reason, before string
		goWrong        func(*live, *batchv1.CronJob)
	}{
		"suspended":   {"Suspended", "suspended", func(l *live, c *batchv1.CronJob) { l.edit(c, suspended(true)) }},
		"deleted":     {"Deleted", "deleted", func(l *live, c *batchv1.CronJob) { l.deleteCronJob(c) }},
		"failing":     {"Failing", "failed", func(l *live, c *batchv1.CronJob) { l.fail(l.runAfter(day, c), overLimit) }},
		"hung":        {"Running", "", func(l *live, c *batchv1.CronJob) { l.runAfter(day, c) }},
		"not started": {"NotScheduled", "missed:", func(*live, *batchv1.CronJob) {}},
		"aborted":     {"Failing", "aborted deleted", func(l *live, c *batchv1.CronJob) { l.sendJob(watch.Deleted, l.runAfter(day, c)) }},
		"too seldom":  {"NotScheduled", "", func(l *live, c *batchv1.CronJob) { c.Spec.Schedule = "@monthly"; l.edit(c) }},
		"replaced": {"Replaced", "aborted:Replaced deleted aborted:Replaced deleted", func(l *live, c *batchv1.CronJob) {
			l.edit(c, withPolicy(batchv1.ReplaceConcurrent), func(c *batchv1.CronJob) { c.Spec.Schedule = "0 */8 * * *" })
			run := l.runAfter(8*time.Hour, c)
			for range 2 {
				run = l.replaceAfter(8*time.Hour, c, run)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			cronJob := l.newCronJob("backup", "@daily", promised, withAnnotation("slack-channel", "ops"), func(c *batchv1.CronJob) {
				c.Labels = map[string]string{"team": "data"}
			})
			l.succeed(l.runAfter(day, cronJob))
			l.want("succeeded")
			c.goWrong(l, cronJob)
			due := epoch.Add(day + promise)
			l.passTo(due.Add(-time.Hour))
			l.failOver()
			l.want(c.before)
			got := l.wantAfter(due.Sub(l.now), "stale:"+c.reason)
			if got.ID != "backup_stale-1767405600" || !got.Time.Equal(due) || got.Data.Severity != event.SeverityError || got.Data.CronJob.Labels["team"] != "data" ||
				!got.Data.Series.LastSuccessAt.Equal(epoch.Add(day)) || l.notices[len(l.notices)-1].Hints.SlackChannel != "ops" {
				t.Errorf("got %+v", got)
			}
			l.failOver()
			l.wantAfter(time.Hour, "")
			if c.reason == "Deleted" {
				cronJob = l.newCronJob("backup", "@daily", promised, withUID("again"))
			}
			l.succeed(l.startRun(cronJob))
			l.want("succeeded recovered")
		})
	}
}

func TestACronJobThatKeepsItsPromiseIsNeverStale(t *testing.T) {
	l := newLive(t, config.Watch{SuccessWithin: promise}, epoch)
	cronJob := l.newCronJob("backup", "@daily")
	l.newCronJob("exempt", "@daily", suspended(true), withAnnotation("success-within", "0s"))
	l.newCronJob("ignored", "@daily", suspended(true), withAnnotation("ignore", "true"))
	for range 3 {
		run := l.runAfter(day-l.now.Sub(epoch)%day, cronJob)
		l.pass(2*time.Hour - time.Second)
		l.succeed(run)
		l.want("succeeded")
	}
	l.restart(3 * day) // the runs went on, and left no Job behind
	cronJob.Status = batchv1.CronJobStatus{LastScheduleTime: new(l.stamp()), LastSuccessfulTime: new(l.stamp())}
	l.catchUp()
	l.wantAfter(time.Hour, "")
}

func TestThePromiseCountsFromTheCreationAndCarriesOnUnderItsName(t *testing.T) {
	l := newLive(t, config.Watch{SuccessWithin: promise}, epoch)
	first := l.newCronJob("backup", "@yearly")
	l.fail(l.startRun(first), overLimit)
	late := l.startRun(first)
	l.deleteCronJob(first)
	if got := l.want("failed deleted").Data; got.CronJob.SuccessWithinSeconds != 26*3600 || got.Severity != event.SeverityInfo {
		t.Errorf("got %+v", got.CronJob)
	}
	l.pass(5 * time.Hour)
	second := l.newCronJob("backup", "@yearly", withUID("second"))
	l.fail(late, overLimit)
	l.wantSeries("failed", 2, time.Time{})

	l.restart(5 * time.Hour)
	second.UID, second.CreationTimestamp = "third", l.stamp()
	l.catchUp()
	l.want("deleted")
	l.failOver()
	got := l.wantAfter(epoch.Add(promise).Sub(l.now), "stale:Failing")
	if got.Data.CronJob.UID != "third" || len(l.Snapshot().CronJobs) != 1 ||
		got.Data.Summary != "CronJob ns/backup has not succeeded since it was created at 2026-01-01T00:00:00Z: 2 runs failed" {
		t.Errorf("got %+v, and %d CronJobs are kept", got.Data, len(l.Snapshot().CronJobs))
	}
}

func TestACronJobIsRetiredByAPromiseOfZero(t *testing.T) {
	l := newLive(t, config.Watch{SuccessWithin: promise}, epoch)
	retired := l.newCronJob("retired", "@yearly")
	l.deleteCronJob(l.newCronJob("lost", "@yearly"))
	l.edit(retired, withAnnotation("success-within", "0s"))
	l.deleteCronJob(retired)
	if got := l.want("deleted deleted").Data.CronJob; got.SuccessWithinSeconds != 0 {
		t.Errorf("got %+v", got)
	}
	if got := l.wantAfter(promise, "stale:Deleted").Subject; got != "ns/lost" {
		t.Errorf("%s is stale", got)
	}
	if got := l.SeriesStatuses(l.now); len(got) != 1 || !got[0].IsStale || !got[0].IsDeleted {
		t.Errorf("the metrics get %+v", got)
	}
	l.wantAfter(7*day, "")
	if len(l.Snapshot().CronJobs)+len(l.SeriesStatuses(l.now)) > 0 {
		t.Errorf("kept: %v", l.Snapshot().CronJobs)
	}
}

func TestStalenessEndsWithoutARunsVerdict(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("backup", "@yearly", promised)
	l.wantAfter(promise, "stale:NotScheduled")
	l.edit(cronJob, withAnnotation("success-within", "1h"))
	l.wantAfter(time.Hour, "")
	l.edit(cronJob, withAnnotation("success-within", "2d"))
	l.pass(0)
	l.want("recovered")
	l.wantAfter(21*time.Hour, "stale:NotScheduled")

	l.edit(cronJob, func(c *batchv1.CronJob) { c.Status.LastSuccessfulTime = new(l.stamp()) })
	l.wantAfter(time.Minute, "recovered")
	l.wantAfter(2*day-time.Minute, "stale:NotScheduled")

	run := l.startRun(cronJob)
	l.edit(cronJob, func(c *batchv1.CronJob) { c.Status.LastSuccessfulTime = new(l.stamp()) })
	l.pass(0)
	l.succeed(run) // the watch on Jobs is the slower
	l.pass(time.Hour)
	l.want("succeeded recovered")
}

// replaceAfter does what the controller does under Replace, when the next run is due.
func (l *live) replaceAfter(d time.Duration, cronJob *batchv1.CronJob, run *batchv1.Job) *batchv1.Job {
	l.pass(d)
	l.sendJob(watch.Deleted, run)
	return l.runAfter(0, cronJob)
}

func TestTwoRunsInARowThatAreReplacedAreStale(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("c", "@hourly", withPolicy(batchv1.ReplaceConcurrent))
	run := l.replaceAfter(time.Hour, cronJob, l.runAfter(time.Hour, cronJob))
	l.succeed(run)
	run = l.replaceAfter(time.Hour, cronJob, l.runAfter(time.Hour, cronJob))
	l.want("aborted:Replaced deleted succeeded aborted:Replaced deleted")
	l.restart(0)
	l.catchUp()
	run = l.replaceAfter(time.Hour, cronJob, run)
	l.want("aborted:Replaced stale:Replaced deleted")
	run = l.replaceAfter(time.Hour, cronJob, run)
	l.succeed(run)
	l.want("aborted:Replaced deleted succeeded recovered")

	l.edit(cronJob, withAnnotation("success-within", "0s"))
	l.replaceAfter(time.Hour, cronJob, l.replaceAfter(time.Hour, cronJob, l.runAfter(time.Hour, cronJob)))
	l.want("aborted:Replaced deleted aborted:Replaced deleted")
}

func TestARunThatSomeoneDeletesWasNotReplaced(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("c", "@hourly", withPolicy(batchv1.ReplaceConcurrent))
	run := l.runAfter(time.Hour, cronJob)
	l.pass(59 * time.Minute)
	l.sendJob(watch.Deleted, run)
	l.want("aborted deleted")
	l.edit(cronJob, withPolicy(batchv1.AllowConcurrent))
	l.replaceAfter(time.Hour, cronJob, l.runAfter(time.Minute, cronJob))
	l.want("aborted deleted")
}

func TestAJobThatIsDeletedOnceItsOutcomeIsDecidedHasThatOutcome(t *testing.T) {
	const isTrue = corev1.ConditionTrue
	failing := condition(batchv1.JobFailureTarget, isTrue, 3)
	for name, c := range map[string]struct {
		before, last change
		want         string
	}{
		"as by Replace":             {failing, all(), "failed@3"},
		"in the foreground":         {failing, deletedAt(4), "failed@3"},
		"and then it is confirmed":  {all(), all(failing, deletedAt(4), failedAt(5)), "failed@3"},
		"a success":                 {condition(batchv1.JobSuccessCriteriaMet, isTrue, 3), all(), "succeeded@3"},
		"decided by its deletion":   {all(), all(deletedAt(2), failing), "aborted@2"},
		"confirmed before deletion": {failing, all(failedAt(4), deletedAt(5)), "failed@4"},
	} {
		w, job := newWorld(), newJob("a", c.before)
		events := w.observe(watch.Added, job)
		c.last(job)
		events = append(append(events, w.observe(watch.Modified, job)...), w.observe(watch.Deleted, job)...)
		if got := describe(events); !strings.HasPrefix(got, "a:"+c.want+" a:deleted") || events[0].Data.Job.Outcome != events[1].Data.Job.Outcome {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	w := newWorld()
	w.observe(watch.Added, newJob("a", failing))
	if got := describe(w.relist(nil)); got != "a:failed@3 a:deleted@now" {
		t.Errorf("during an outage: got %q", got)
	}
}

func TestSuspensionAndDeletionAreReportedAlsoAfterAFailover(t *testing.T) {
	l := newLive(t, config.Watch{Selector: "team=data"}, epoch)
	ours := func(c *batchv1.CronJob) { c.Spec.JobTemplate.Labels = map[string]string{"team": "data"} }
	cronJob, other := l.newCronJob("c", "@yearly", ours, suspended(true)), l.newCronJob("other", "@yearly")
	l.edit(other, suspended(true))
	l.edit(cronJob, suspended(false))
	l.want("resumed")

	l.restart(time.Minute)
	cronJob.Spec.Suspend, cronJob.Generation = new(true), 3
	l.catchUp()
	if got := l.want("suspended"); got.ID != "c_suspended-3" || got.Data.Series.Name != "c" {
		t.Errorf("got %+v", got)
	}
	l.restart(time.Minute)
	l.cronJobs = nil
	l.catchUp()
	if got := l.want("deleted"); got.ID != "c_deleted" || got.Data.CronJob.Labels["team"] != "data" {
		t.Errorf("got %+v", got)
	}
	l.failOver()

	held := l.newCronJob("held", "@yearly", ours)
	l.edit(held, func(c *batchv1.CronJob) { c.DeletionTimestamp = new(l.stamp()) })
	l.deleteCronJob(held)
	l.want("deleted")
}

func TestARunSaysWhetherItsCronJobIsDeleted(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("backup", "@yearly")
	before, after, afterItsReturn := l.startRun(cronJob), l.startRun(cronJob), l.startRun(cronJob)
	wantDeleted := func(events string, want bool) {
		t.Helper()
		if got := l.want(events).Data.CronJob; got.Deleted != want {
			t.Errorf("%s: got %+v", events, got)
		}
	}
	l.fail(before, overLimit)
	wantDeleted("failed", false)
	l.deleteCronJob(cronJob)
	wantDeleted("deleted", true)
	l.fail(after, overLimit)
	wantDeleted("failed", true)
	l.newCronJob("backup", "@yearly", withUID("second"))
	l.fail(afterItsReturn, overLimit)
	wantDeleted("failed", false)

	unseen := cronJob.DeepCopy() // as when CronJobs may not be read
	unseen.Name, unseen.UID = "unseen", "unseen"
	for range 2 {
		l.fail(l.startRun(unseen), overLimit)
		wantDeleted("failed", false)
	}
}

func TestABadMuteIsListedBeforeTheCronJobRuns(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for value, want := range map[string]int{"2030-01-31": 0, "2h": 1} {
		if got, _ := l.CronJobProblems(string(l.newCronJob(value, "@daily", withAnnotation("mute-until", value)).UID)); len(got) != want {
			t.Errorf("mute-until: %s has the problems %v", value, got)
		}
	}
}

func TestBadPromisesAreListed(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for value, want := range map[string]int{"26h": 0, "0s": 0, "daily": 1} {
		if got, _ := l.CronJobProblems(string(l.newCronJob(value, "@daily", withAnnotation("success-within", value)).UID)); len(got) != want {
			t.Errorf("success-within: %s has the problems %v", value, got)
		}
	}
	for key, value := range map[string]string{"series": "a b", "start-within": "10", "min-duration": "-1m", "success-within": "26h"} {
		if got := l.JobProblems(workload.FromJob(newJob("a", annotated(key, value)), nil)); len(got) != 1 || !strings.Contains(got[0].Problem, key) {
			t.Errorf("%s: %s has the problems %v", key, value, got)
		}
	}
}
