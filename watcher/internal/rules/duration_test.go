package rules_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func succeedAfter(l *sim.Leader, d time.Duration, changes ...sim.JobChange) {
	job := l.StartJob(changes...)
	l.Pass(d)
	l.Succeed(job)
}

func wantAnomaly(l *sim.Leader, events string, anomaly event.Anomaly, severity event.Severity, summaryEnd string) {
	l.Helper()
	if got := l.Want(events).Data; got.Anomaly != anomaly || got.Severity != severity || !strings.HasSuffix(got.Summary, summaryEnd) {
		l.Fatalf("got the anomaly %q, severity %s and summary %q", got.Anomaly, got.Severity, got.Summary)
	}
}

func TestAfterTenSuccessesASeriesKnowsItsUsualDuration(t *testing.T) {
	for _, isCronJob := range []bool{false, true} {
		l := sim.NewLeader(t, config.Watch{LearnDurations: true}, sim.Epoch)
		run := sim.Named("backup")
		if isCronJob {
			run = sim.RunOf(l.NewCronJob("backup", "@yearly"), "a", "b")
		}
		for i := 1; i <= 10; i++ {
			succeedAfter(l, 10*time.Minute, run)
			if usual := l.Want("succeeded").Data.Series.UsualDurationSeconds; (usual != nil) != (i == 10) || usual != nil && *usual != 600 {
				t.Fatalf("after %d successes the usual duration is %v", i, usual)
			}
		}
		l.FailOver()
		for range 30 {
			succeedAfter(l, 10*time.Minute, run)
			wantAnomaly(l, "succeeded", "", event.SeverityInfo, "after 10m0s")
		}
		slow := l.StartJob(run)
		if got := l.WantAfter(30*time.Minute, "overdue").Data.Message; got != "it is still running, and usually takes 10m0s" {
			t.Errorf("got %q", got)
		}
		l.Pass(time.Second)
		l.Succeed(slow)
		wantAnomaly(l, "succeeded", event.AnomalySlow, event.SeverityInfo, "it usually takes 10m0s")
		succeedAfter(l, 3*time.Second, run)
		wantAnomaly(l, "succeeded", event.AnomalyFast, event.SeverityWarning, "after 3s; it usually takes 10m0s")

		succeedAfter(l, time.Hour, run, sim.Annotated("expected-duration", "2h"))
		wantAnomaly(l, "succeeded", "", event.SeverityInfo, "")
		succeedAfter(l, sim.Day, run, sim.Annotated("expected-duration", "0s"))
		wantAnomaly(l, "succeeded", "", event.SeverityInfo, "")
		succeedAfter(l, 3*time.Second, run, sim.Annotated("min-duration", "0s"))
		wantAnomaly(l, "succeeded", "", event.SeverityInfo, "")

		l.Settings.ExpectedDuration = 20 * time.Minute
		l.FailOver()
		l.StartJob(run)
		l.WantAfter(20*time.Minute, "overdue")
	}
}

func TestNothingIsLearnedUnlessAsked(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for _, took := range []time.Duration{9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 0, 900} {
		succeedAfter(l, took*time.Minute, sim.Named("backup"))
		wantAnomaly(l, "succeeded", "", event.SeverityInfo, "")
	}
	if got := l.Snapshot().Series["ns/Job/backup"]; got.SucceededAt.IsZero() || got.Durations != nil {
		t.Errorf("saved: %+v", got)
	}
}

func TestASuccessUnderMinDurationIsFast(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	least := sim.Annotated("min-duration", "5m")
	succeedAfter(l, 5*time.Minute-time.Second, least)
	wantAnomaly(l, "succeeded", event.AnomalyFast, event.SeverityWarning, "it was expected to take at least 5m0s")

	job := l.StartJob(least)
	l.Pass(4 * time.Minute)
	l.Suspend(job, corev1.ConditionTrue)
	l.Suspend(job, corev1.ConditionFalse)
	l.Pass(time.Minute)
	l.Succeed(job)
	wantAnomaly(l, "suspended resumed succeeded", "", event.SeverityInfo, "")
}

func enqueue(l *sim.Leader, changes ...sim.JobChange) *batchv1.Job {
	job := sim.NewJob("job-"+l.NextVersion(), sim.CreatedAt(int(l.Now.Sub(sim.Epoch).Seconds())), sim.All(changes...), func(job *batchv1.Job) {
		job.Labels, job.Spec.Suspend = map[string]string{"kueue.x-k8s.io/queue-name": "gpu-qeue"}, new(true)
	})
	l.SendJob(watch.Added, job)
	l.Suspend(job, corev1.ConditionTrue)
	l.Want("suspended")
	return job
}
