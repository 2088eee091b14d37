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

// evict makes the three writes that Kueue and the Job controller do, and deletes the Pods.
func evict(l *sim.Leader, job *batchv1.Job, pods ...*corev1.Pod) {
	l.SendJob(watch.Modified, job, func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
	l.SendJob(watch.Modified, job, func(job *batchv1.Job) { job.Status.StartTime = nil })
	for _, pod := range pods {
		l.SendPod(watch.Deleted, pod)
	}
	l.Suspend(job, corev1.ConditionTrue)
}

// requeue also waits in the queue, hands over to another leader, and admits the Job again.
func requeue(l *sim.Leader, job *batchv1.Job, pods ...*corev1.Pod) {
	l.Helper()
	evict(l, job, pods...)
	l.Restart(time.Hour)
	l.CatchUp()
	l.Pass(time.Second)
	l.Suspend(job, corev1.ConditionFalse)
	l.Want("suspended resumed")
}

var gang = indexed(2, 2)

func TestTimeWithoutMovingAddsUpOverAQueuesRounds(t *testing.T) {
	const round = 2 * time.Minute
	noRoom := sim.Unschedulable(corev1.PodReasonUnschedulable)
	for name, c := range map[string]struct {
		job   sim.JobChange
		admit func(*sim.Leader, *batchv1.Job) []*corev1.Pod
		want  string
	}{
		"for an image": {sim.All(), func(l *sim.Leader, job *batchv1.Job) []*corev1.Pod {
			return []*corev1.Pod{l.NewPod(job, sim.Waits("ErrImageNeverPull"))}
		}, "stuck:ImagePull"},
		"for a quota": {sim.All(), func(l *sim.Leader, job *batchv1.Job) []*corev1.Pod {
			l.Warn("Job", job.UID, "FailedCreate", "exceeded quota")
			return nil
		}, "stuck:PodCreation"},
		"for an agent": {sim.All(), func(l *sim.Leader, job *batchv1.Job) []*corev1.Pod {
			return []*corev1.Pod{l.NewPod(job, initializes(l, "agent"))}
		}, "stuck:InitContainer"},
		"for the last of its indexes": {gang, func(l *sim.Leader, job *batchv1.Job) []*corev1.Pod {
			return []*corev1.Pod{l.NewPod(job, sim.Runs("main")), l.NewPod(job, noRoom)}
		}, "stuck:Unschedulable"},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a", c.job)
			for range 2 {
				pods := c.admit(l, job)
				l.WantAfter(round, "")
				requeue(l, job, pods...)
			}
			pods := c.admit(l, job)
			first := l.WantAfter(sim.Grace-2*round, c.want)
			requeue(l, job, pods...)
			c.admit(l, job)
			if next := l.WantAfter(sim.Grace/10, c.want); next.ID == first.ID {
				t.Error("the next round's event has the same ID")
			}
		})
	}
}

func TestARoundOfWorkStartsTheGracePeriodAgain(t *testing.T) {
	for name, c := range map[string]struct {
		job   sim.JobChange
		works []sim.PodChange
	}{
		"a Pod runs":                {sim.All(), []sim.PodChange{sim.Runs("main")}},
		"while another waits":       {sim.All(), []sim.PodChange{sim.Runs("main"), sim.Unschedulable(corev1.PodReasonUnschedulable)}},
		"all that must do together": {gang, []sim.PodChange{sim.Runs("main"), sim.Runs("main")}},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a", c.job)
			pod := l.NewPod(job, sim.Waits("ErrImagePull"))
			l.Pass(4 * time.Minute)
			requeue(l, job, pod)
			var pods []*corev1.Pod
			for _, change := range c.works {
				pods = append(pods, l.NewPod(job, change))
			}
			l.Pass(4 * time.Minute)
			requeue(l, job, pods...)
			l.NewPod(job, sim.Waits("ErrImagePull"))
			l.WantAfter(sim.Grace, "stuck:ImagePull")
		})
	}
}

func TestARoundInTheJobsOwnInitContainerCountsOnlyAgainstThat(t *testing.T) {
	for want, c := range map[string]struct {
		then  func(*sim.Leader) sim.PodChange
		after time.Duration
	}{
		"stuck:Unschedulable": {func(*sim.Leader) sim.PodChange { return sim.Unschedulable(corev1.PodReasonUnschedulable) }, sim.Grace},
		"stuck:InitContainer": {func(l *sim.Leader) sim.PodChange { return initializes(l, "fetch") }, 2 * sim.Grace},
	} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", ownInit("fetch"))
		pod := l.NewPod(job, initializes(l, "fetch"))
		l.Pass(10 * sim.Grace)
		requeue(l, job, pod)
		l.NewPod(job, c.then(l))
		l.WantAfter(c.after, want)
	}
}

func TestACrashLoopGoesOnOverAQueuesRounds(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", onFailure) // each new Pod starts its count of restarts anew, so backoffLimit is never reached
	for range 4 {
		pod := l.NewPod(job, sim.Runs("main"))
		for restarts := range int32(3) {
			l.Pass(30 * time.Second)
			l.SendPod(watch.Modified, pod, l.Exits("main", 1), func(pod *corev1.Pod) {
				pod.Status.Phase, pod.Status.ContainerStatuses[0].RestartCount = corev1.PodRunning, restarts
			})
		}
		l.Pass(10 * time.Second)
		evict(l, job, pod)
		l.Pass(time.Minute)
		l.Suspend(job, corev1.ConditionFalse)
	}
	for _, n := range l.Notices {
		if n.Type == event.JobStuck && strings.Contains(n.Data.Summary, "attempts in a row have failed") {
			return
		}
	}
	t.Error("it was never stuck")
}

func TestTheTimeBeforeAnEvictionCounts(t *testing.T) {
	succeeds := func(l *sim.Leader, job *batchv1.Job) event.Anomaly {
		l.Pass(time.Minute)
		l.NewPod(job, l.Exits("main", 0))
		l.SucceedWith(job, 1)
		return l.Notices[len(l.Notices)-1].Data.Anomaly
	}
	for ranFor, want := range map[time.Duration]event.Anomaly{time.Hour: "", time.Minute: event.AnomalyFast} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", sim.Annotated("min-duration", "30m"))
		l.Pass(ranFor)
		requeue(l, job)
		if got := succeeds(l, job); got != want {
			t.Errorf("after %s, the anomaly is %q", ranFor, got)
		}
	}
	t.Run("also if the suspension was not seen", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", sim.Annotated("min-duration", "30m"))
		l.Pass(time.Hour)
		l.Suspend(job, corev1.ConditionFalse)
		if got := succeeds(l, job); got != "" {
			t.Errorf("the anomaly is %q", got)
		}
	})
}
