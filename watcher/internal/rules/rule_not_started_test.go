package rules_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestAJobThatIsNotStartedInTimeIsStuckAndItsQueueIsNamed(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	enqueue(l)
	job := enqueue(l, sim.Annotated("start-within", "2h"))
	got := l.WantAfter(2*time.Hour, "stuck:NotStarted")
	if got.Data.Job.Name != job.Name || !strings.Contains(got.Data.Summary, "gpu-qeue") || got.Data.Cause.Reason != "Queued" {
		t.Errorf("got %+v", got.Data)
	}
	l.FailOver()
	l.WantAfter(sim.Day, "")
	l.Suspend(job, corev1.ConditionFalse)
	l.Want("resumed started unstuck")
}

func TestAJobThatHasStartedMayWaitInItsQueueAgain(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{StartWithin: time.Hour}, sim.Epoch)
	enqueue(l, sim.Annotated("start-within", "0s"))
	job := enqueue(l)
	l.Pass(59 * time.Minute)
	l.Suspend(job, corev1.ConditionFalse)
	l.Suspend(job, corev1.ConditionTrue)
	l.Pass(sim.Day)
	l.Want("resumed started suspended")
	enqueue(l)
	l.WantAfter(time.Hour, "stuck:NotStarted")
}
