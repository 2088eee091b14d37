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
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// deleteNamespace returns when Kubernetes would begin to delete what is in it.
func (l *live) deleteNamespace() {
	l.namespace = rules.Namespace{IsDeleted: true, DeletedAt: l.stamp().Time}
	l.pass(5 * time.Second)
}

func (l *live) wantSeverity(want string, severity event.Severity) event.Event {
	l.Helper()
	e := l.want(want)
	if e.Data.Severity != severity {
		l.Errorf("%q has the severity %s", e.Data.Summary, e.Data.Severity)
	}
	return e
}

func TestAJobThatFailsWithItsNamespaceIsNoTrouble(t *testing.T) {
	for name, deleteIt := range map[string]func(*live){
		"while that goes":   (*live).deleteNamespace,
		"once that is gone": func(l *live) { l.namespace.IsDeleted = true },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a")
			pod := l.newPod(job, runs("main"))
			deleteIt(l)
			l.isSlow = true
			l.sendPod(watch.Deleted, pod)
			l.fail(job, overLimit)
			l.want("")
			l.isSlow = false
			l.collect(evaluator.Output{})
			got := l.wantSeverity("failed:NamespaceDeleted", event.SeverityInfo).Data
			if !strings.HasSuffix(got.Summary, ": its namespace was deleted") || strings.Contains(got.Cause.Hint, "who deleted") || got.Series.ConsecutiveFailures > 0 {
				t.Errorf("got %+v with %+v", got, got.Cause)
			}
		})
	}
}

func TestTheLastStrawDecidesWhetherTheNamespaceIsTheCause(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	finishedOff, doomed, aborted := l.start("finished-off"), l.start("doomed"), l.start("aborted")
	var pods []*corev1.Pod
	for _, job := range []*batchv1.Job{finishedOff, doomed, aborted} {
		l.newPod(job, l.exits("main", 3))
		pods = append(pods, l.newPod(job, runs("main")))
	}
	l.want("retrying:3 retrying:3 retrying:3")
	l.sendJob(watch.Modified, doomed, l.setCondition(batchv1.JobFailureTarget))
	l.deleteNamespace()
	for _, pod := range pods {
		l.sendPod(watch.Deleted, pod)
	}
	l.fail(finishedOff, overLimit)
	l.wantSeverity("failed:NamespaceDeleted", event.SeverityInfo)
	l.fail(doomed, overLimit)
	l.wantSeverity("failed:3", event.SeverityError)
	l.sendJob(watch.Modified, aborted, func(job *batchv1.Job) { job.DeletionTimestamp = new(l.stamp()) })
	l.wantSeverity("aborted:NamespaceDeleted", event.SeverityInfo)
	if l.lookups != 1 {
		t.Errorf("there were %d lookups", l.lookups)
	}
}

func TestAJobThatFailedByItselfIsTroubleThoughItsNamespaceIsGoneByNow(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	l.namespace.IsDeleted = true
	job := l.start("a")
	sibling := l.newPod(job, runs("main"))
	l.newPod(job, l.exits("main", 3))
	l.sendPod(watch.Deleted, sibling)
	l.fail(job, overLimit)
	l.wantSeverity("failed:3", event.SeverityError)
}

func TestADeletedPodIsTroubleInANamespaceThatStays(t *testing.T) {
	failsByDeletion := func(l *live) {
		job := l.start(l.next())
		l.sendPod(watch.Deleted, l.newPod(job, runs("main")))
		l.fail(job, overLimit)
	}
	l := newLive(t, config.Watch{}, epoch)
	failsByDeletion(l)
	l.wantSeverity("failed:Deleted", event.SeverityError)

	l.deleteNamespace()
	failsByDeletion(l)
	l.wantSeverity("failed:NamespaceDeleted", event.SeverityInfo)

	l.pass(time.Minute)
	l.namespace = rules.Namespace{} // another has taken its name
	failsByDeletion(l)
	l.wantSeverity("failed:Deleted", event.SeverityError)
}

func TestAJobThatHangsInADeletedNamespaceIsNoTrouble(t *testing.T) {
	for want, begin := range map[string]func(*live){
		"stuck:ImagePull": func(l *live) { l.newPod(l.start("a"), waits("ErrImagePull")) },
		"overdue":         func(l *live) { l.start("a", annotated("expected-duration", "5m")) },
		"stuck:NotStarted": func(l *live) {
			l.start("a", annotated("start-within", "5m"), func(j *batchv1.Job) { j.Status.StartTime = nil })
		},
	} {
		for _, isDeleted := range []bool{false, true} {
			l := newLive(t, config.Watch{}, epoch)
			begin(l)
			l.namespace.IsDeleted = isDeleted
			if got := l.wantAfter(grace, want).Data; (got.Severity == event.SeverityInfo) != isDeleted {
				t.Errorf("%q has the severity %s", got.Summary, got.Severity)
			}
		}
	}
}

func TestACronJobThatGoesWithItsNamespaceIsNoTrouble(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("nightly", "0 2 * * *", promised)
	l.deleteNamespace()
	l.pass(3 * day)
	l.wantSeverity("missed:NamespaceDeleted", event.SeverityInfo)
	l.deleteCronJob(cronJob)
	l.pass(3 * day)
	l.want("deleted")

	l.namespace = rules.Namespace{} // the promise of one in a new namespace holds
	l.newCronJob("nightly", "0 2 * * *", promised, withUID("again"))
	l.pass(promise)
	l.wantSeverity("missed: stale:NotScheduled", event.SeverityError)
}

func TestAPromiseEndsWithItsNamespace(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("nightly", "0 2 * * *", promised)
	l.deleteNamespace()
	l.deleteCronJob(cronJob)
	l.restart(time.Minute)
	l.catchUp()
	l.pass(3 * day)
	if l.want("deleted"); len(l.Snapshot().CronJobs) > 0 {
		t.Error("the CronJob is still awaited")
	}
}

func TestAJobThatVanishedWithItsNamespaceIsNoTrouble(t *testing.T) {
	for isDeleted, want := range map[bool]event.Severity{false: event.SeverityError, true: event.SeverityInfo} {
		l := newLive(t, config.Watch{}, epoch)
		l.start("a")
		l.restart(time.Hour)
		l.ObserveNamespace("ns", rules.Namespace{IsDeleted: isDeleted}, l.now)
		if got := l.ListJobs("").Finish(l.next(), nil, l.now).Events[0]; got.Type != event.JobLost || got.Data.Severity != want {
			t.Errorf("%q has the severity %s", got.Data.Summary, got.Data.Severity)
		}
	}
}
