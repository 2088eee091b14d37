package evaluator_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
)

func ownInit(name string) change {
	return func(job *batchv1.Job) { job.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: name}} }
}

func TestAJobsOwnInitContainerGetsTwelveGracePeriodsOrTheJobsDuration(t *testing.T) {
	for name, c := range map[string]struct {
		settings config.Watch
		job      change
		after    time.Duration
		want     string
	}{
		"by default":             {job: all(), after: 12 * grace, want: "stuck:InitContainer"},
		"with its own period":    {job: annotated("stuck-after", "1m"), after: 12 * time.Minute, want: "stuck:InitContainer"},
		"expected to take long":  {job: annotated("expected-duration", "3h"), after: 3 * time.Hour, want: "stuck:InitContainer overdue"},
		"as all Jobs are":        {settings: config.Watch{ExpectedDuration: 2 * time.Hour}, job: all(), after: 2 * time.Hour, want: "stuck:InitContainer overdue"},
		"expected to take any":   {job: annotated("expected-duration", "0s"), after: 1000 * time.Hour},
		"with an endless period": {job: annotated("stuck-after", "876000h"), after: 1000 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, c.settings, epoch)
			l.newPod(l.start("a", ownInit("wait-db"), c.job), l.initializes("wait-db"))
			l.wantAfter(c.after, c.want)
			if c.want != "" && !strings.HasSuffix(l.notices[0].Data.Summary, "is stuck: init container wait-db does not end") {
				t.Error(l.notices[0].Data.Summary)
			}
			l.wantAfter(time.Hour, "")
		})
	}
}

func TestAnInitContainerMayTakeAsLongAsItsSeriesUsuallyDoes(t *testing.T) {
	l := newLive(t, config.Watch{LearnDurations: true}, epoch)
	for run := range 11 {
		job := l.start(l.next(), ownInit("fetch"), annotated("series", "load"))
		pod := l.newPod(job, l.initializes("fetch"))
		l.pass(2 * time.Hour)
		if run == 10 {
			l.want("")
		}
		l.sendPod(watch.Modified, pod, l.exits("main", 0))
		l.succeedWith(job, 1)
		l.checked = len(l.notices)
	}
}

func TestAJobsOwnInitContainerIsWorkUntilItsTimeIsUp(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", ownInit("fetch"))
	pod := l.newPod(job, waits("ErrImagePull"))
	l.wantAfter(grace, "stuck:ImagePull")
	l.sendPod(watch.Modified, pod, l.initializes("fetch"))
	l.want("unstuck")
	l.newPod(job, unschedulable(corev1.PodReasonUnschedulable)) // next in line
	l.wantAfter(11*grace, "")
}

func TestAnInitContainerThatFailsAfterHoursIsNotStuckAnewAtEachTry(t *testing.T) {
	a := newAttempts(t, ownInit("main"))
	a.asInit = true
	a.crash(2, 2*time.Hour)
	a.wantAlarms("stuck:InitContainer unstuck")
}

func (l *live) sidecarRuns(hasStarted bool) podChange {
	return func(pod *corev1.Pod) {
		l.initializes("tunnel")(pod)
		pod.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers[0].StartupProbe = &corev1.Probe{PeriodSeconds: 10, FailureThreshold: 3}
		pod.Status.InitContainerStatuses[0].Started = &hasStarted
	}
}

func TestASidecarWhoseStartupProbeDoesNotPass(t *testing.T) {
	lastRan := func(l *live, ranFor time.Duration) podChange {
		return func(pod *corev1.Pod) {
			ended := &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: l.stamp(), FinishedAt: l.stamp()}
			ended.StartedAt.Time = ended.StartedAt.Add(-ranFor)
			pod.Status.InitContainerStatuses[0].RestartCount, pod.Status.InitContainerStatuses[0].LastTerminationState.Terminated = 1, ended
		}
	}
	const probe = "is stuck: the startup probe of init container tunnel does not pass, so the work cannot begin"
	for name, c := range map[string]struct {
		lastRun         time.Duration
		reason, summary string
	}{
		"and never gives up":            {0, "ProbeFailed", probe},
		"and kills it":                  {time.Minute, "ProbeFailed", probe},
		"is not one that exits at once": {time.Second, "CrashLoopBackOff", "the sidecar tunnel keeps exiting"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{StuckAfter: 20 * time.Second}, epoch)
			changes := []podChange{l.sidecarRuns(false)}
			if c.lastRun > 0 {
				changes = append(changes, lastRan(l, c.lastRun))
			}
			l.newPod(l.start("a"), changes...)
			if got := l.wantAfter(20*time.Second, "stuck:ContainerCreating").Data; got.Cause.Reason != c.reason || !strings.HasSuffix(got.Summary, c.summary) {
				t.Errorf("got %q with %+v", got.Summary, got.Cause)
			}
		})
	}
}

func TestASidecarsProbeGetsTheGracePeriodAfterASlowPull(t *testing.T) {
	l := newLive(t, config.Watch{StuckAfter: 20 * time.Second}, epoch)
	pod := l.newPod(l.start("a"), l.sidecarRuns(false), func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
	})
	l.pass(time.Minute)
	l.sendPod(watch.Modified, pod, l.sidecarRuns(false))
	l.pass(19 * time.Second)
	l.sendPod(watch.Modified, pod, l.sidecarRuns(true), runs("main"))
	l.wantAfter(time.Hour, "")
}
