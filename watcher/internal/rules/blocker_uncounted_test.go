package rules_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func tracked(pod *corev1.Pod) { pod.Finalizers = []string{batchv1.JobTrackingFinalizer} }

func counted(pod *corev1.Pod) { pod.Finalizers = nil }

func TestAJobThatCannotBeFinishedThoughItsPodsHaveEnded(t *testing.T) {
	for name, c := range map[string]struct {
		job   sim.JobChange
		code  int32
		after time.Duration
		want  string
	}{
		"after a success":          {sim.All(), 0, sim.Grace, "succeeded"},
		"after a failure":          {sim.All(), 3, sim.Grace, "container main exited with code 3"},
		"with its failure decided": {sim.Condition(batchv1.JobFailureTarget, corev1.ConditionTrue, 0), 3, sim.Grace, "container main exited with code 3"},
		"past an index's backoff":  {limitedPerIndex(5), 3, sim.Grace + 10*time.Minute, "container main exited with code 3"},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a")
			pod := l.NewPod(job, tracked, sim.Runs("main"))
			l.Pass(time.Hour)
			l.SendPod(watch.Modified, pod, l.Exits("main", c.code))
			l.SendJob(watch.Modified, job, c.job)
			l.Restart(0)
			l.CatchUp()
			got := l.WantAfter(c.after, "stuck:PodNotCounted")
			if !strings.HasSuffix(got.Data.Summary, c.want) || got.Data.Cause.Pod != pod.Name {
				t.Errorf("got %q with %+v", got.Data.Summary, got.Data.Cause)
			}
			l.WantAfter(time.Hour, "")
			if again := firstList(t, l.Now, job, pod).Want("stuck:PodNotCounted"); again.ID != got.ID || again.Data.Summary != got.Data.Summary {
				t.Errorf("a list gives %s %q, and the watch %s", again.ID, again.Data.Summary, got.ID)
			}
			if observed := diagnose.Read(pod, false); !observed.MayBeStuck() {
				t.Error("an audit would pass over the Pod")
			}
		})
	}
}

func TestAJobWhoseOutcomeIsDecidedButNeverWritten(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, l.Exits("main", 0))
	l.Pass(time.Hour)
	l.SendJob(watch.Modified, job, l.SetCondition(batchv1.JobSuccessCriteriaMet))
	l.WantAfter(sim.Grace, "stuck:PodNotCounted")
}

func TestAJobWithAnEndedPodIsNotAlwaysUncounted(t *testing.T) {
	for name, then := range map[string]func(*sim.Leader, *batchv1.Job, *corev1.Pod){
		"it waits out a backoff":  func(l *sim.Leader, _ *batchv1.Job, pod *corev1.Pod) { l.SendPod(watch.Modified, pod, counted) },
		"a list shows it counted": func(l *sim.Leader, _ *batchv1.Job, pod *corev1.Pod) { counted(pod); listPods(l, pod) },
		"the Pod is gone":         func(l *sim.Leader, _ *batchv1.Job, pod *corev1.Pod) { l.SendPod(watch.Deleted, pod) },
		"another Pod works":       func(l *sim.Leader, job *batchv1.Job, _ *corev1.Pod) { l.NewPod(job, sim.Runs("main")) },
		"it is suspended":         func(l *sim.Leader, job *batchv1.Job, _ *corev1.Pod) { l.Suspend(job, corev1.ConditionTrue) },
	} {
		t.Run(name, func(t *testing.T) {
			for code := range int32(2) {
				l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
				job := l.Start("a")
				then(l, job, l.NewPod(job, tracked, l.Exits("main", code)))
				l.Pass(time.Hour)
				wantAlarms(l, "")
			}
		})
	}
}

func TestAJobIsStuckUntilItsPodsAreCounted(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	pod := l.NewPod(job, tracked, l.Exits("main", 1))
	l.WantAfter(sim.Grace, "stuck:PodNotCounted")
	l.NewPod(job, tracked, sim.Runs("main"))
	l.Want("retrying:1") // it still cannot finish
	l.SendPod(watch.Modified, pod, counted)
	l.Want("unstuck")
}
