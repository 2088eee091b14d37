package evaluator_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

func tracked(pod *corev1.Pod) { pod.Finalizers = []string{batchv1.JobTrackingFinalizer} }
func counted(pod *corev1.Pod) { pod.Finalizers = nil }

func TestAJobThatCannotBeFinishedThoughItsPodsHaveEnded(t *testing.T) {
	for name, c := range map[string]struct {
		job   change
		code  int32
		after time.Duration
		want  string
	}{
		"after a success":          {all(), 0, grace, "succeeded"},
		"after a failure":          {all(), 3, grace, "container main exited with code 3"},
		"with its failure decided": {condition(batchv1.JobFailureTarget, corev1.ConditionTrue, 0), 3, grace, "container main exited with code 3"},
		"past an index's backoff":  {limitedPerIndex(5), 3, grace + 10*time.Minute, "container main exited with code 3"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a")
			pod := l.newPod(job, tracked, runs("main"))
			l.pass(time.Hour)
			l.sendPod(watch.Modified, pod, l.exits("main", c.code))
			l.sendJob(watch.Modified, job, c.job)
			l.restart(0)
			l.catchUp()
			got := l.wantAfter(c.after, "stuck:PodNotCounted")
			if !strings.HasSuffix(got.Data.Summary, c.want) || got.Data.Cause.Pod != pod.Name {
				t.Errorf("got %q with %+v", got.Data.Summary, got.Data.Cause)
			}
			l.wantAfter(time.Hour, "")
			if again := firstList(t, l.now, job, pod).want("stuck:PodNotCounted"); again.ID != got.ID || again.Data.Summary != got.Data.Summary {
				t.Errorf("a list gives %s %q, and the watch %s", again.ID, again.Data.Summary, got.ID)
			}
			if observed := diagnose.Read(pod, false); !observed.MayBeStuck() {
				t.Error("an audit would pass over the Pod")
			}
		})
	}
}

func TestAJobWhoseOutcomeIsDecidedButNeverWritten(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.newPod(job, l.exits("main", 0))
	l.pass(time.Hour)
	l.sendJob(watch.Modified, job, l.setCondition(batchv1.JobSuccessCriteriaMet))
	l.wantAfter(grace, "stuck:PodNotCounted")
}

func TestAJobWithAnEndedPodIsNotAlwaysUncounted(t *testing.T) {
	for name, then := range map[string]func(*live, *batchv1.Job, *corev1.Pod){
		"it waits out a backoff":  func(l *live, _ *batchv1.Job, pod *corev1.Pod) { l.sendPod(watch.Modified, pod, counted) },
		"a list shows it counted": func(l *live, _ *batchv1.Job, pod *corev1.Pod) { counted(pod); l.listPods(pod) },
		"the Pod is gone":         func(l *live, _ *batchv1.Job, pod *corev1.Pod) { l.sendPod(watch.Deleted, pod) },
		"another Pod works":       func(l *live, job *batchv1.Job, _ *corev1.Pod) { l.newPod(job, runs("main")) },
		"it is suspended":         func(l *live, job *batchv1.Job, _ *corev1.Pod) { l.suspend(job, corev1.ConditionTrue) },
	} {
		t.Run(name, func(t *testing.T) {
			for code := range int32(2) {
				l := newLive(t, config.Watch{}, epoch)
				job := l.start("a")
				then(l, job, l.newPod(job, tracked, l.exits("main", code)))
				l.pass(time.Hour)
				l.wantAlarms("")
			}
		})
	}
}

func TestAJobIsStuckUntilItsPodsAreCounted(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	pod := l.newPod(job, tracked, l.exits("main", 1))
	l.wantAfter(grace, "stuck:PodNotCounted")
	l.newPod(job, tracked, runs("main"))
	l.want("retrying:1") // it still cannot finish
	l.sendPod(watch.Modified, pod, counted)
	l.want("unstuck")
}
