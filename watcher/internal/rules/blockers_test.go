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

func withContainer(c corev1.Container) change {
	return func(job *batchv1.Job) {
		job.Spec.Template.Spec.Containers = append(job.Spec.Template.Spec.Containers, c)
	}
}

func TestAHelperThatIsOnNoList(t *testing.T) {
	plain := withContainer(corev1.Container{Name: "other"})
	withPort := withContainer(corev1.Container{Name: "other", Ports: []corev1.ContainerPort{{ContainerPort: 80}}})
	withProbe := withContainer(corev1.Container{Name: "other", ReadinessProbe: &corev1.Probe{}})
	for name, c := range map[string]struct {
		job   change
		ended string
		code  int32
		want  string
	}{
		"hides a failure":                      {plain, "main", 1, "so the Pod can only fail, but container other keeps it alive"},
		"has failed beside the work":           {all(plain, annotated("main-container", "main")), "other", 1, "container other exited with code 1, so the Pod can only fail"},
		"has a port":                           {withPort, "main", 0, "but sidecar other keeps the Pod alive"},
		"has a probe":                          {withProbe, "main", 0, "but sidecar other keeps the Pod alive"},
		"is a second worker":                   {plain, "main", 0, ""},
		"has a port, but is named as the work": {all(withPort, annotated("main-container", "other")), "main", 0, ""},
		"has ended before the work":            {withPort, "other", 0, ""},
		"runs while the work is restarted":     {all(withPort, onFailure), "main", 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			l.newPod(l.start("a", c.job), runs("main"), runs("other"), l.exits(c.ended, c.code))
			if c.want == "" {
				l.wantAfter(time.Hour, "")
			} else if got := l.wantAfter(grace, "stuck:SidecarRunning").Data; !strings.Contains(got.Summary, c.want) || *got.Cause.ExitCode != c.code {
				t.Errorf("got %q with %+v", got.Summary, got.Cause)
			}
		})
	}
}

func (l *live) initializes(name string) podChange {
	return func(pod *corev1.Pod) {
		waits("PodInitializing")(pod)
		pod.Status.Phase, pod.Spec.InitContainers = corev1.PodPending, []corev1.Container{{Name: name}}
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: l.stamp()}}}}
	}
}

func TestAnInjectedInitContainerGetsTheGracePeriodAndTheJobsOwnIsWork(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", ownInit("fetch"))
	pod := l.newPod(job, l.initializes("fetch"))
	l.wantAfter(11*grace, "")
	l.sendPod(watch.Modified, pod, l.initializes("secrets-agent"))
	if got := l.wantAfter(grace, "stuck:InitContainer").Data.Cause; got.Container != "secrets-agent" || !got.Init {
		t.Errorf("got %+v", got)
	}
	l.wantAfter(time.Hour, "")
	firstList(t, l.now, job, pod).want("stuck:InitContainer")
	if observed := diagnose.Read(pod, false); !observed.MayBeStuck() {
		t.Error("an audit would pass over the Pod")
	}
	l.sendPod(watch.Modified, pod, runs("main"), func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: l.stamp()}}
	})
	l.want("unstuck")
}

func TestIndexesThatAreMeantToRunTogetherAreStuckWhileOnlySomeDo(t *testing.T) {
	for reason, holdBack := range map[string]func(*live, *batchv1.Job) (release func()){
		"Unschedulable": func(l *live, job *batchv1.Job) func() {
			pod := l.newPod(job, unschedulable(corev1.PodReasonUnschedulable))
			return func() { l.sendPod(watch.Modified, pod, runs("main")) }
		},
		"PodCreation": func(l *live, job *batchv1.Job) func() {
			l.warn("Job", job.UID, "FailedCreate", "exceeded quota")
			return func() { l.newPod(job, runs("main")) }
		},
	} {
		l := newLive(t, config.Watch{}, epoch)
		for name, shape := range map[string]change{
			"not-indexed":  func(job *batchv1.Job) { job.Spec.Completions, job.Spec.Parallelism = new(int32(2)), new(int32(2)) },
			"in-rounds":    indexed(10, 2),
			"one-has-done": all(indexed(3, 3), func(job *batchv1.Job) { job.Status.Succeeded = 1 }),
		} {
			job := l.start(name, shape)
			l.newPod(job, runs("main"))
			holdBack(l, job)
		}
		l.wantAlarms("")
		job := l.start("together", indexed(2, 2))
		l.newPod(job, runs("main"))
		release := holdBack(l, job)
		if got := l.wantAfter(grace, "stuck:"+reason).Data; got.Job.Name != "together" || !strings.Contains(got.Summary, "meant to run together") {
			t.Errorf("got %q", got.Summary)
		}
		l.wantAfter(time.Hour, "")
		release()
		l.want("unstuck")
	}
}

func TestTheGracePeriodStartsWhenTheJobStopsMoving(t *testing.T) {
	stillRunning := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning }
	for name, stop := range map[string]func(*live, *corev1.Pod){
		"its container has ended, and its phase not yet": func(l *live, pod *corev1.Pod) { l.sendPod(watch.Modified, pod, l.exits("main", 0), stillRunning) },
		"its end is reported late": func(l *live, pod *corev1.Pod) {
			exit := l.exits("main", 0)
			l.pass(time.Hour)
			l.sendPod(watch.Modified, pod, exit)
		},
		"it is deleted": func(l *live, pod *corev1.Pod) { l.sendPod(watch.Deleted, pod) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a")
			first := l.newPod(job, runs("main"))
			l.newPod(job, unschedulable(corev1.PodReasonUnschedulable))
			l.pass(time.Hour)
			stop(l, first)
			l.wantAfter(grace, "stuck:Unschedulable")
		})
	}
}

func TestAPodIsNotStuckWhileTheOneBeforeItStopsOrStarts(t *testing.T) {
	l := newLive(t, config.Watch{StuckAfter: time.Minute}, epoch)
	job := l.start("a")
	first, second := l.newPod(job, runs("main"), runs("mesh")), l.newPod(job, unschedulable(corev1.PodReasonUnschedulable))
	third := l.newPod(job, unschedulable(corev1.PodReasonUnschedulable))
	l.pass(time.Hour)
	l.sendPod(watch.Modified, first, l.exits("main", 0))
	l.pass(10 * time.Second)
	l.sendPod(watch.Modified, first, l.exits("mesh", 0))
	l.sendPod(watch.Modified, second, waits("ContainerCreating"))
	l.pass(100 * time.Second)
	l.sendPod(watch.Modified, second, runs("main"))
	l.wantAfter(time.Hour, "")

	l.sendPod(watch.Modified, second, l.exits("main", 0))
	firstList(t, l.now.Add(time.Second), job, first, second, third).want("")
}

func TestOnePodsTroubleIsReportedOnceTheOthersStopFinishingAndThenLasts(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.newPod(job, waits("ErrImagePull"))
	finishOne := func(after time.Duration) {
		pod := l.newPod(job, runs("main"))
		l.pass(after)
		l.sendPod(watch.Modified, pod, l.exits("main", 0))
	}
	for range 10 {
		finishOne(time.Minute)
	}
	l.wantAfter(grace, "stuck:ImagePull")
	finishOne(time.Minute)
	finishOne(time.Hour)
	l.wantAfter(time.Hour, "")
}
