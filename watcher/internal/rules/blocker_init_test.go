package rules_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func ownInit(name string) sim.JobChange {
	return func(job *batchv1.Job) { job.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: name}} }
}

func TestAJobsOwnInitContainerGetsTwelveGracePeriodsOrTheJobsDuration(t *testing.T) {
	for name, c := range map[string]struct {
		settings config.Watch
		job      sim.JobChange
		after    time.Duration
		want     string
	}{
		"by default":             {job: sim.All(), after: 12 * sim.Grace, want: "stuck:InitContainer"},
		"with its own period":    {job: sim.Annotated("stuck-after", "1m"), after: 12 * time.Minute, want: "stuck:InitContainer"},
		"expected to take long":  {job: sim.Annotated("expected-duration", "3h"), after: 3 * time.Hour, want: "stuck:InitContainer overdue"},
		"as all Jobs are":        {settings: config.Watch{ExpectedDuration: 2 * time.Hour}, job: sim.All(), after: 2 * time.Hour, want: "stuck:InitContainer overdue"},
		"expected to take any":   {job: sim.Annotated("expected-duration", "0s"), after: 1000 * time.Hour},
		"with an endless period": {job: sim.Annotated("stuck-after", "876000h"), after: 1000 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, c.settings, sim.Epoch)
			l.NewPod(l.Start("a", ownInit("wait-db"), c.job), initializes(l, "wait-db"))
			l.WantAfter(c.after, c.want)
			if c.want != "" && !strings.HasSuffix(l.Notices[0].Data.Summary, "is stuck: init container wait-db does not end") {
				t.Error(l.Notices[0].Data.Summary)
			}
			l.WantAfter(time.Hour, "")
		})
	}
}

func TestAnInitContainerMayTakeAsLongAsItsSeriesUsuallyDoes(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{LearnDurations: true}, sim.Epoch)
	for run := range 11 {
		job := l.Start(l.NextVersion(), ownInit("fetch"), sim.Annotated("series", "load"))
		pod := l.NewPod(job, initializes(l, "fetch"))
		l.Pass(2 * time.Hour)
		if run == 10 {
			l.Want("")
		}
		l.SendPod(watch.Modified, pod, l.Exits("main", 0))
		l.SucceedWith(job, 1)
		l.Checked = len(l.Notices)
	}
}

func TestAJobsOwnInitContainerIsWorkUntilItsTimeIsUp(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", ownInit("fetch"))
	pod := l.NewPod(job, sim.Waits("ErrImagePull"))
	l.WantAfter(sim.Grace, "stuck:ImagePull")
	l.SendPod(watch.Modified, pod, initializes(l, "fetch"))
	l.Want("unstuck")
	l.NewPod(job, sim.Unschedulable(corev1.PodReasonUnschedulable)) // next in line
	l.WantAfter(11*sim.Grace, "")
}

func TestAnInitContainerThatFailsAfterHoursIsNotStuckAnewAtEachTry(t *testing.T) {
	a := newAttempts(t, ownInit("main"))
	a.asInit = true
	a.crash(2, 2*time.Hour)
	wantAlarms(a.Leader, "stuck:InitContainer unstuck")
}

func sidecarRuns(l *sim.Leader, hasStarted bool) sim.PodChange {
	return func(pod *corev1.Pod) {
		initializes(l, "tunnel")(pod)
		pod.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers[0].StartupProbe = &corev1.Probe{PeriodSeconds: 10, FailureThreshold: 3}
		pod.Status.InitContainerStatuses[0].Started = &hasStarted
	}
}

func TestASidecarWhoseStartupProbeDoesNotPass(t *testing.T) {
	lastRan := func(l *sim.Leader, ranFor time.Duration) sim.PodChange {
		return func(pod *corev1.Pod) {
			ended := &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: l.Stamp(), FinishedAt: l.Stamp()}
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
			l := sim.NewLeader(t, config.Watch{StuckAfter: 20 * time.Second}, sim.Epoch)
			changes := []sim.PodChange{sidecarRuns(l, false)}
			if c.lastRun > 0 {
				changes = append(changes, lastRan(l, c.lastRun))
			}
			l.NewPod(l.Start("a"), changes...)
			if got := l.WantAfter(20*time.Second, "stuck:ContainerCreating").Data; got.Cause.Reason != c.reason || !strings.HasSuffix(got.Summary, c.summary) {
				t.Errorf("got %q with %+v", got.Summary, got.Cause)
			}
		})
	}
}

func TestASidecarsProbeGetsTheGracePeriodAfterASlowPull(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{StuckAfter: 20 * time.Second}, sim.Epoch)
	pod := l.NewPod(l.Start("a"), sidecarRuns(l, false), func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
	})
	l.Pass(time.Minute)
	l.SendPod(watch.Modified, pod, sidecarRuns(l, false))
	l.Pass(19 * time.Second)
	l.SendPod(watch.Modified, pod, sidecarRuns(l, true), sim.Runs("main"))
	l.WantAfter(time.Hour, "")
}
