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
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

func TestAJobThatFailsWithItsNamespaceIsNoAlarm(t *testing.T) {
	for name, deleteIt := range map[string]func(*sim.Leader){
		"while that goes":   (*sim.Leader).DeleteNamespace,
		"once that is gone": func(l *sim.Leader) { l.Namespace.IsDeleted = true },
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a")
			pod := l.NewPod(job, sim.Runs("main"))
			deleteIt(l)
			l.IsSlow = true
			l.SendPod(watch.Deleted, pod)
			l.FailJob(job, sim.OverLimit)
			l.Want("")
			l.IsSlow = false
			l.Collect(evaluator.Output{})
			got := l.WantSeverity("failed:NamespaceDeleted", event.SeverityInfo).Data
			if !strings.HasSuffix(got.Summary, ": its namespace was deleted") || strings.Contains(got.Cause.Hint, "who deleted") || got.Series.ConsecutiveFailures > 0 {
				t.Errorf("got %+v with %+v", got, got.Cause)
			}
		})
	}
}

func TestTheLastStrawDecidesWhetherTheNamespaceIsTheCause(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	finishedOff, doomed, aborted := l.Start("finished-off"), l.Start("doomed"), l.Start("aborted")
	var pods []*corev1.Pod
	for _, job := range []*batchv1.Job{finishedOff, doomed, aborted} {
		l.NewPod(job, l.Exits("main", 3))
		pods = append(pods, l.NewPod(job, sim.Runs("main")))
	}
	l.Want("retrying:3 retrying:3 retrying:3")
	l.SendJob(watch.Modified, doomed, l.SetCondition(batchv1.JobFailureTarget))
	l.DeleteNamespace()
	for _, pod := range pods {
		l.SendPod(watch.Deleted, pod)
	}
	l.FailJob(finishedOff, sim.OverLimit)
	l.WantSeverity("failed:NamespaceDeleted", event.SeverityInfo)
	l.FailJob(doomed, sim.OverLimit)
	l.WantSeverity("failed:3", event.SeverityError)
	l.SendJob(watch.Modified, aborted, func(job *batchv1.Job) { job.DeletionTimestamp = new(l.Stamp()) })
	l.WantSeverity("aborted:NamespaceDeleted", event.SeverityInfo)
	if l.Lookups != 1 {
		t.Errorf("there were %d lookups", l.Lookups)
	}
}

func TestAJobThatFailedByItselfIsAnAlarmThoughItsNamespaceIsGoneByNow(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.Namespace.IsDeleted = true
	job := l.Start("a")
	sibling := l.NewPod(job, sim.Runs("main"))
	l.NewPod(job, l.Exits("main", 3))
	l.SendPod(watch.Deleted, sibling)
	l.FailJob(job, sim.OverLimit)
	l.WantSeverity("failed:3", event.SeverityError)
}

func TestADeletedPodIsAnAlarmInANamespaceThatStays(t *testing.T) {
	failsByDeletion := func(l *sim.Leader) {
		job := l.Start(l.NextVersion())
		l.SendPod(watch.Deleted, l.NewPod(job, sim.Runs("main")))
		l.FailJob(job, sim.OverLimit)
	}
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	failsByDeletion(l)
	l.WantSeverity("failed:Deleted", event.SeverityError)

	l.DeleteNamespace()
	failsByDeletion(l)
	l.WantSeverity("failed:NamespaceDeleted", event.SeverityInfo)

	l.Pass(time.Minute)
	l.Namespace = rules.Namespace{} // another has taken its name
	failsByDeletion(l)
	l.WantSeverity("failed:Deleted", event.SeverityError)
}

func TestAJobThatHangsInADeletedNamespaceIsNoAlarm(t *testing.T) {
	for want, begin := range map[string]func(*sim.Leader){
		"stuck:ImagePull": func(l *sim.Leader) { l.NewPod(l.Start("a"), sim.Waits("ErrImagePull")) },
		"overdue":         func(l *sim.Leader) { l.Start("a", sim.Annotated("expected-duration", "5m")) },
		"stuck:NotStarted": func(l *sim.Leader) {
			l.Start("a", sim.Annotated("start-within", "5m"), func(j *batchv1.Job) { j.Status.StartTime = nil })
		},
	} {
		for _, isDeleted := range []bool{false, true} {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			begin(l)
			l.Namespace.IsDeleted = isDeleted
			if got := l.WantAfter(sim.Grace, want).Data; (got.Severity == event.SeverityInfo) != isDeleted {
				t.Errorf("%q has the severity %s", got.Summary, got.Severity)
			}
		}
	}
}

func TestAJobThatVanishedWithItsNamespaceIsNoAlarm(t *testing.T) {
	for isDeleted, want := range map[bool]event.Severity{false: event.SeverityError, true: event.SeverityInfo} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		l.Start("a")
		l.Restart(time.Hour)
		l.ObserveNamespace("ns", rules.Namespace{IsDeleted: isDeleted}, l.Now)
		if got := l.ListJobs("").Finish(l.NextVersion(), nil, l.Now).Events[0]; got.Type != event.JobLost || got.Data.Severity != want {
			t.Errorf("%q has the severity %s", got.Data.Summary, got.Data.Severity)
		}
	}
}
