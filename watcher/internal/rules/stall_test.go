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

// evict makes the three writes that Kueue and the Job controller do, and deletes the Pods.
func (l *live) evict(job *batchv1.Job, pods ...*corev1.Pod) {
	l.sendJob(watch.Modified, job, func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
	l.sendJob(watch.Modified, job, func(job *batchv1.Job) { job.Status.StartTime = nil })
	for _, pod := range pods {
		l.sendPod(watch.Deleted, pod)
	}
	l.suspend(job, corev1.ConditionTrue)
}

// requeue also waits in the queue, hands over to another leader, and admits the Job again.
func (l *live) requeue(job *batchv1.Job, pods ...*corev1.Pod) {
	l.Helper()
	l.evict(job, pods...)
	l.restart(time.Hour)
	l.catchUp()
	l.pass(time.Second)
	l.suspend(job, corev1.ConditionFalse)
	l.want("suspended resumed")
}

var gang = indexed(2, 2)

func TestTimeWithoutMovingAddsUpOverAQueuesRounds(t *testing.T) {
	const round = 2 * time.Minute
	noRoom := unschedulable(corev1.PodReasonUnschedulable)
	for name, c := range map[string]struct {
		job   change
		admit func(*live, *batchv1.Job) []*corev1.Pod
		want  string
	}{
		"for an image": {all(), func(l *live, job *batchv1.Job) []*corev1.Pod {
			return []*corev1.Pod{l.newPod(job, waits("ErrImageNeverPull"))}
		}, "stuck:ImagePull"},
		"for a quota": {all(), func(l *live, job *batchv1.Job) []*corev1.Pod {
			l.warn("Job", job.UID, "FailedCreate", "exceeded quota")
			return nil
		}, "stuck:PodCreation"},
		"for an agent": {all(), func(l *live, job *batchv1.Job) []*corev1.Pod {
			return []*corev1.Pod{l.newPod(job, l.initializes("agent"))}
		}, "stuck:InitContainer"},
		"for the last of its indexes": {gang, func(l *live, job *batchv1.Job) []*corev1.Pod {
			return []*corev1.Pod{l.newPod(job, runs("main")), l.newPod(job, noRoom)}
		}, "stuck:Unschedulable"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a", c.job)
			for range 2 {
				pods := c.admit(l, job)
				l.wantAfter(round, "")
				l.requeue(job, pods...)
			}
			pods := c.admit(l, job)
			first := l.wantAfter(grace-2*round, c.want)
			l.requeue(job, pods...)
			c.admit(l, job)
			if next := l.wantAfter(grace/10, c.want); next.ID == first.ID {
				t.Error("the next round's event has the same ID")
			}
		})
	}
}

func TestARoundOfWorkStartsTheGracePeriodAgain(t *testing.T) {
	for name, c := range map[string]struct {
		job   change
		works []podChange
	}{
		"a Pod runs":                {all(), []podChange{runs("main")}},
		"while another waits":       {all(), []podChange{runs("main"), unschedulable(corev1.PodReasonUnschedulable)}},
		"all that must do together": {gang, []podChange{runs("main"), runs("main")}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a", c.job)
			pod := l.newPod(job, waits("ErrImagePull"))
			l.pass(4 * time.Minute)
			l.requeue(job, pod)
			var pods []*corev1.Pod
			for _, change := range c.works {
				pods = append(pods, l.newPod(job, change))
			}
			l.pass(4 * time.Minute)
			l.requeue(job, pods...)
			l.newPod(job, waits("ErrImagePull"))
			l.wantAfter(grace, "stuck:ImagePull")
		})
	}
}

func TestARoundInTheJobsOwnInitContainerCountsOnlyAgainstThat(t *testing.T) {
	for want, c := range map[string]struct {
		then  func(*live) podChange
		after time.Duration
	}{
		"stuck:Unschedulable": {func(*live) podChange { return unschedulable(corev1.PodReasonUnschedulable) }, grace},
		"stuck:InitContainer": {func(l *live) podChange { return l.initializes("fetch") }, 2 * grace},
	} {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", ownInit("fetch"))
		pod := l.newPod(job, l.initializes("fetch"))
		l.pass(10 * grace)
		l.requeue(job, pod)
		l.newPod(job, c.then(l))
		l.wantAfter(c.after, want)
	}
}

func TestACrashLoopGoesOnOverAQueuesRounds(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", onFailure) // each new Pod starts its count of restarts anew, so backoffLimit is never reached
	for range 4 {
		pod := l.newPod(job, runs("main"))
		for restarts := range int32(3) {
			l.pass(30 * time.Second)
			l.sendPod(watch.Modified, pod, l.exits("main", 1), func(pod *corev1.Pod) {
				pod.Status.Phase, pod.Status.ContainerStatuses[0].RestartCount = corev1.PodRunning, restarts
			})
		}
		l.pass(10 * time.Second)
		l.evict(job, pod)
		l.pass(time.Minute)
		l.suspend(job, corev1.ConditionFalse)
	}
	for _, n := range l.notices {
		if n.Type == event.JobStuck && strings.Contains(n.Data.Summary, "attempts in a row have failed") {
			return
		}
	}
	t.Error("it was never stuck")
}

func TestTheTimeBeforeAnEvictionCounts(t *testing.T) {
	succeeds := func(l *live, job *batchv1.Job) event.Anomaly {
		l.pass(time.Minute)
		l.newPod(job, l.exits("main", 0))
		l.succeedWith(job, 1)
		return l.notices[len(l.notices)-1].Data.Anomaly
	}
	for ranFor, want := range map[time.Duration]event.Anomaly{time.Hour: "", time.Minute: event.AnomalyFast} {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", annotated("min-duration", "30m"))
		l.pass(ranFor)
		l.requeue(job)
		if got := succeeds(l, job); got != want {
			t.Errorf("after %s, the anomaly is %q", ranFor, got)
		}
	}
	t.Run("also if the suspension was not seen", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", annotated("min-duration", "30m"))
		l.pass(time.Hour)
		l.suspend(job, corev1.ConditionFalse)
		if got := succeeds(l, job); got != "" {
			t.Errorf("the anomaly is %q", got)
		}
	})
}
