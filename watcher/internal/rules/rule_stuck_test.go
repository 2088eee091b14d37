package rules_test

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestStuckIsReportedOnceAcrossLeadersAndEndsWhenTheJobMoves(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	pod := l.NewPod(job, sim.Waits("ErrImagePull"))
	l.Pass(time.Minute)
	l.SendPod(watch.Modified, pod, sim.Waits("ImagePullBackOff"))
	l.Restart(time.Minute)
	l.CatchUp()
	first := l.WantAfter(3*time.Minute, "stuck:ImagePull")

	l.Restart(time.Hour)
	l.CatchUp()
	l.Pass(time.Hour)
	l.SendPod(watch.Modified, pod, sim.Waits("ContainerCreating"))
	l.Want("")
	l.SendPod(watch.Modified, pod, sim.Runs("main"))
	l.Want("unstuck")
	l.SendPod(watch.Modified, pod, sim.Waits("ErrImagePull"))
	if second := l.WantAfter(sim.Grace, "stuck:ImagePull"); first.ID != "a_stuck-ImagePull-1767225600" || second.ID == first.ID {
		t.Errorf("the IDs are %s and %s", first.ID, second.ID)
	}
	l.SendPod(watch.Modified, pod, sim.Waits("CreateContainerConfigError"))
	l.WantAfter(sim.Grace, "stuck:ContainerConfig")
}

func TestTheGracePeriodComesFromTheAnnotationOrElseTheDefault(t *testing.T) {
	for value, want := range map[string]time.Duration{"30s": 30 * time.Second, "1d": 24 * time.Hour, "soon": sim.Grace, "-1s": sim.Grace, "0s": sim.Grace} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", sim.Annotated("stuck-after", value))
		l.NewPod(job, sim.Waits("InvalidImageName"))
		l.WantAfter(want, "stuck:ImagePull")
		if bad := l.JobProblems(workload.FromJob(job, nil)); (len(bad) == 1) != (want == sim.Grace) {
			t.Errorf("%s gives the warnings %v", value, bad)
		}
	}
}

func TestAnErrorFromBeforeThePodsLastStepIsNotBlamed(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	pod := l.NewPod(l.Start("a"), sim.Waits("ContainerCreating"))
	l.Warn("Pod", pod.UID, "FailedMount", "not yet")
	l.Pass(time.Minute)
	l.SendPod(watch.Modified, pod, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue, LastTransitionTime: l.Stamp()}}
	})
	if got := l.WantAfter(sim.Grace, "stuck:ContainerCreating").Data.Message; got != "" {
		t.Errorf("the message is %q", got)
	}
}

func TestTimeBehindAGateDoesNotCount(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	pod := l.NewPod(l.Start("a"), sim.Unschedulable(corev1.PodReasonSchedulingGated), func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}}
	})
	l.Pass(time.Hour)
	l.SendPod(watch.Modified, pod, sim.Unschedulable(corev1.PodReasonUnschedulable), func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
	l.WantAfter(sim.Grace, "stuck:Unschedulable")
}

func TestAPodThatWaitsItsTurnIsNotStuck(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	first := l.NewPod(job, sim.Runs("main"))
	l.NewPod(job, sim.Unschedulable(corev1.PodReasonUnschedulable))
	l.Pass(time.Hour)
	l.SendPod(watch.Modified, first, l.Exits("main", 0))
	l.WantAfter(sim.Grace, "stuck:Unschedulable")
}

func TestASuspensionEndsStuckWithoutAWord(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, sim.Waits("ErrImagePull"))
	l.WantAfter(sim.Grace, "stuck:ImagePull")
	l.Suspend(job, corev1.ConditionTrue)
	l.Pass(time.Hour)
	l.Want("suspended")
}

func TestASlowStartWithNoErrorGetsLonger(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{StuckAfter: 10 * time.Second}, sim.Epoch)
	l.NewPod(l.Start("slow"), sim.Waits("ContainerCreating"))
	l.Warn("Pod", l.NewPod(l.Start("broken"), sim.Waits("ContainerCreating")).UID, "FailedCreatePodSandBox", "no address is free")
	if got := l.WantAfter(10*time.Second, "stuck:ContainerCreating").Data; got.Job.Name != "broken" || got.Message != "no address is free" {
		t.Errorf("got %+v", got)
	}
	l.WantAfter(110*time.Second, "stuck:ContainerCreating")
}

func TestAnOldRefusalDoesNotMakeBackoffStuck(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.Warn("Job", job.UID, "FailedCreate", "exceeded quota")
	l.Pass(time.Minute)
	l.NewPod(job, l.Exits("main", 1))
	l.Pass(10 * time.Minute)
	l.Warn("Job", job.UID, "FailedCreate", "exceeded quota")
	l.Pass(time.Minute)
	l.Warn("Job", job.UID, "FailedCreate", "(combined from similar events): denied by policy")
	if got := l.WantAfter(4*time.Minute, "stuck:PodCreation").Data.Message; got != "denied by policy" {
		t.Errorf("the message is %q", got)
	}
	l.NewPod(job, sim.Runs("main"))
	l.Want("retrying:1 unstuck")
}

func TestWhichContainersAreSidecars(t *testing.T) {
	template := func(names ...string) sim.JobChange {
		return func(job *batchv1.Job) {
			for _, name := range names {
				job.Spec.Template.Spec.Containers = append(job.Spec.Template.Spec.Containers, corev1.Container{Name: name})
			}
		}
	}
	for name, c := range map[string]struct {
		job      sim.JobChange
		patterns config.Patterns
		running  []string
		isStuck  bool
	}{
		"injected":                       {sim.All(), nil, []string{"mesh"}, true},
		"a default pattern":              {template("cloud-sql-proxy"), nil, []string{"cloud-sql-proxy"}, true},
		"a configured pattern":           {template("tracker-1"), config.Patterns{"tracker-*"}, []string{"tracker-1"}, true},
		"the only container is the work": {sim.All(), config.Patterns{"*"}, []string{"mesh"}, true},
		"a second worker":                {template("second"), nil, []string{"second", "mesh"}, false},
		"the annotation names the other": {sim.All(template("envoy"), sim.Annotated("main-container", "envoy")), nil, []string{"envoy"}, false},
		"the annotation names no one":    {sim.All(template("envoy"), sim.Annotated("main-container", "mian")), nil, []string{"envoy"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{Sidecars: c.patterns}, sim.Epoch)
			var changes []sim.PodChange
			for _, container := range c.running {
				changes = append(changes, sim.Runs(container))
			}
			l.NewPod(l.Start("a", c.job), append(changes, l.Exits("main", 0))...)
			if !c.isStuck {
				l.WantAfter(time.Hour, "")
			} else if got := l.WantAfter(30*time.Second, "stuck:SidecarRunning").Data.Cause; !slices.Equal(got.Sidecars, c.running) {
				t.Errorf("the sidecars are %v", got.Sidecars)
			}
		})
	}
}

func TestAHungSidecarThatIsSeenLateWaitsForTheWorksLog(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{LogLines: 5}, sim.Epoch)
	job, exit := l.Start("a"), l.Exits("main", 3)
	l.Pass(time.Hour)
	l.NewPod(job, sim.Runs("mesh"), exit)
	tails := l.TakeLogs().Tails
	l.Want("")
	l.Collect(l.ObserveTail(tails[0], "the last line", l.Now))
	if got := l.Want("stuck:SidecarRunning").Data.Cause.LogTail; got != "the last line" {
		t.Errorf("the tail is %q", got)
	}
}

func TestABriefRefusalChangesNothing(t *testing.T) {
	for _, feed := range []rules.Feed{rules.JobFeed, rules.PodFeed} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		pod := l.NewPod(l.Start("a", func(job *batchv1.Job) { job.Status.Active = 1 }), sim.Unschedulable(corev1.PodReasonUnschedulable))
		l.WantAfter(sim.Grace, "stuck:Unschedulable")
		l.NewPod(l.Start("b"), sim.Waits("ErrImagePull"))
		l.SetFeed("", feed, rules.Refused, l.Now)
		l.WantAfter(time.Hour, "")
		l.SetFeed("", feed, rules.Current, l.Now)
		l.WantAfter(rules.ReleaseDelay, "stuck:ImagePull")
		l.SendPod(watch.Modified, pod, sim.Runs("main"))
		l.Want("unstuck")
	}
}

func TestOverdueLeavesOutTimeSuspendedAndComesOnce(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{ExpectedDuration: time.Minute}, sim.Epoch)
	job := l.Start("a", sim.Annotated("expected-duration", "1h"))
	l.Start("exempt", sim.Annotated("expected-duration", "0s"))
	l.Start("by-default")
	l.WantAfter(time.Minute, "overdue")
	l.Pass(39 * time.Minute)
	l.Suspend(job, corev1.ConditionTrue)
	l.Restart(24 * time.Hour)
	l.CatchUp()
	l.Suspend(job, corev1.ConditionFalse)
	l.Want("suspended resumed")
	l.WantAfter(20*time.Minute, "overdue")
	l.Restart(0)
	l.CatchUp()
	l.WantAfter(time.Hour, "")
}
