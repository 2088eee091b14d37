package evaluator_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

func (l *live) succeedAfter(d time.Duration, changes ...change) {
	job := l.startJob(changes...)
	l.pass(d)
	l.succeed(job)
}

func (l *live) wantAnomaly(events string, anomaly event.Anomaly, severity event.Severity, summaryEnd string) {
	l.Helper()
	if got := l.want(events).Data; got.Anomaly != anomaly || got.Severity != severity || !strings.HasSuffix(got.Summary, summaryEnd) {
		l.Fatalf("got the anomaly %q, severity %s and summary %q", got.Anomaly, got.Severity, got.Summary)
	}
}

func TestAfterTenSuccessesASeriesKnowsItsUsualDuration(t *testing.T) {
	for _, isCronJob := range []bool{false, true} {
		l := newLive(t, config.Watch{LearnDurations: true}, epoch)
		run := named("backup")
		if isCronJob {
			run = runOf(l.newCronJob("backup", "@yearly"), "a", "b")
		}
		for i := 1; i <= 10; i++ {
			l.succeedAfter(10*time.Minute, run)
			if usual := l.want("succeeded").Data.Series.UsualDurationSeconds; (usual != nil) != (i == 10) || usual != nil && *usual != 600 {
				t.Fatalf("after %d successes the usual duration is %v", i, usual)
			}
		}
		l.failOver()
		for range 30 {
			l.succeedAfter(10*time.Minute, run)
			l.wantAnomaly("succeeded", "", event.SeverityInfo, "after 10m0s")
		}
		slow := l.startJob(run)
		if got := l.wantAfter(30*time.Minute, "overdue").Data.Message; got != "it is still running, and usually takes 10m0s" {
			t.Errorf("got %q", got)
		}
		l.pass(time.Second)
		l.succeed(slow)
		l.wantAnomaly("succeeded", event.AnomalySlow, event.SeverityInfo, "it usually takes 10m0s")
		l.succeedAfter(3*time.Second, run)
		l.wantAnomaly("succeeded", event.AnomalyFast, event.SeverityWarning, "after 3s; it usually takes 10m0s")

		l.succeedAfter(time.Hour, run, annotated("expected-duration", "2h"))
		l.wantAnomaly("succeeded", "", event.SeverityInfo, "")
		l.succeedAfter(day, run, annotated("expected-duration", "0s"))
		l.wantAnomaly("succeeded", "", event.SeverityInfo, "")
		l.succeedAfter(3*time.Second, run, annotated("min-duration", "0s"))
		l.wantAnomaly("succeeded", "", event.SeverityInfo, "")

		l.settings.ExpectedDuration = 20 * time.Minute
		l.failOver()
		l.startJob(run)
		l.wantAfter(20*time.Minute, "overdue")
	}
}

func TestNothingIsLearnedUnlessAsked(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for _, took := range []time.Duration{9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 0, 900} {
		l.succeedAfter(took*time.Minute, named("backup"))
		l.wantAnomaly("succeeded", "", event.SeverityInfo, "")
	}
	if got := l.Snapshot().Series["ns/backup"]; got.SucceededAt.IsZero() || got.Durations != nil {
		t.Errorf("saved: %+v", got)
	}
}

func TestASuccessUnderMinDurationIsFast(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	least := annotated("min-duration", "5m")
	l.succeedAfter(5*time.Minute-time.Second, least)
	l.wantAnomaly("succeeded", event.AnomalyFast, event.SeverityWarning, "it was expected to take at least 5m0s")

	job := l.startJob(least)
	l.pass(4 * time.Minute)
	l.suspend(job, corev1.ConditionTrue)
	l.suspend(job, corev1.ConditionFalse)
	l.pass(time.Minute)
	l.succeed(job)
	l.wantAnomaly("suspended resumed succeeded", "", event.SeverityInfo, "")
}

func (l *live) enqueue(changes ...change) *batchv1.Job {
	job := newJob("job-"+l.next(), createdAt(int(l.now.Sub(epoch).Seconds())), all(changes...), func(job *batchv1.Job) {
		job.Labels, job.Spec.Suspend = map[string]string{"kueue.x-k8s.io/queue-name": "gpu-qeue"}, new(true)
	})
	l.sendJob(watch.Added, job)
	l.suspend(job, corev1.ConditionTrue)
	l.want("suspended")
	return job
}

func TestAJobThatIsNotStartedInTimeIsStuckAndItsQueueIsNamed(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	l.enqueue()
	job := l.enqueue(annotated("start-within", "2h"))
	got := l.wantAfter(2*time.Hour, "stuck:NotStarted")
	if got.Data.Job.Name != job.Name || !strings.Contains(got.Data.Summary, "gpu-qeue") || got.Data.Cause.Reason != "Queued" {
		t.Errorf("got %+v", got.Data)
	}
	l.failOver()
	l.wantAfter(day, "")
	l.suspend(job, corev1.ConditionFalse)
	l.want("resumed started unstuck")
}

func TestAJobThatHasStartedMayWaitInItsQueueAgain(t *testing.T) {
	l := newLive(t, config.Watch{StartWithin: time.Hour}, epoch)
	l.enqueue(annotated("start-within", "0s"))
	job := l.enqueue()
	l.pass(59 * time.Minute)
	l.suspend(job, corev1.ConditionFalse)
	l.suspend(job, corev1.ConditionTrue)
	l.pass(day)
	l.want("resumed started suspended")
	l.enqueue()
	l.wantAfter(time.Hour, "stuck:NotStarted")
}
