package evaluator_test

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const grace = 5 * time.Minute

func TestStuckIsReportedOnceAcrossLeadersAndEndsWhenTheJobMoves(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	pod := l.newPod(job, waits("ErrImagePull"))
	l.pass(time.Minute)
	l.sendPod(watch.Modified, pod, waits("ImagePullBackOff"))
	l.restart(time.Minute)
	l.catchUp()
	first := l.wantAfter(3*time.Minute, "stuck:ImagePull")

	l.restart(time.Hour)
	l.catchUp()
	l.pass(time.Hour)
	l.sendPod(watch.Modified, pod, waits("ContainerCreating"))
	l.want("")
	l.sendPod(watch.Modified, pod, runs("main"))
	l.want("unstuck")
	l.sendPod(watch.Modified, pod, waits("ErrImagePull"))
	if second := l.wantAfter(grace, "stuck:ImagePull"); first.ID != "a_stuck-ImagePull-1767225600" || second.ID == first.ID {
		t.Errorf("the IDs are %s and %s", first.ID, second.ID)
	}
	l.sendPod(watch.Modified, pod, waits("CreateContainerConfigError"))
	l.wantAfter(grace, "stuck:ContainerConfig")
}

func TestNoTimerFiresBeforeANewLeaderHasCaughtUp(t *testing.T) {
	l := newLive(t, config.Watch{ExpectedDuration: time.Minute}, epoch)
	job := l.start("a")
	pod := l.newPod(job, waits("ErrImagePull"))
	l.restart(time.Hour)
	l.SetFeed("", rules.PodFeed, rules.Current, l.now)
	l.sendPod(watch.Modified, pod, waits("ImagePullBackOff"))
	l.pass(time.Minute)
	l.sendJob(watch.Modified, job, completeAt(30))
	l.catchUp()
	l.pass(time.Hour)
	l.want("succeeded")
}

func TestTheGracePeriodComesFromTheAnnotationOrElseTheDefault(t *testing.T) {
	for value, want := range map[string]time.Duration{"30s": 30 * time.Second, "1d": 24 * time.Hour, "soon": grace, "-1s": grace, "0s": grace} {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", annotated("stuck-after", value))
		l.newPod(job, waits("InvalidImageName"))
		l.wantAfter(want, "stuck:ImagePull")
		if bad := l.JobProblems(workload.FromJob(job, nil)); (len(bad) == 1) != (want == grace) {
			t.Errorf("%s gives the warnings %v", value, bad)
		}
	}
}

func TestAMisspeltAnnotationIsPointedOut(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	if bad := l.JobProblems(workload.FromJob(l.start("a", annotated("stuck-afer", "1s")), nil)); len(bad) != 1 || bad[0].Value != "jobherald/stuck-afer" {
		t.Errorf("got %v", bad)
	}
}

func TestAnErrorFromBeforeThePodsLastStepIsNotBlamed(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	pod := l.newPod(l.start("a"), waits("ContainerCreating"))
	l.warn("Pod", pod.UID, "FailedMount", "not yet")
	l.pass(time.Minute)
	l.sendPod(watch.Modified, pod, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue, LastTransitionTime: l.stamp()}}
	})
	if got := l.wantAfter(grace, "stuck:ContainerCreating").Data.Message; got != "" {
		t.Errorf("the message is %q", got)
	}
}

func TestAPodThatIsNoLongerTheJobsDoesNotMakeItStuck(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	l.newPod(l.start("vanishes"), waits("ErrImagePull"))
	l.collect(l.ListPods("").Finish(l.next(), l.now))
	l.sendPod(watch.Modified, l.newPod(l.start("releases"), waits("ErrImagePull")), func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	l.wantAfter(time.Hour, "")
}

func TestTimeBehindAGateDoesNotCount(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	pod := l.newPod(l.start("a"), unschedulable(corev1.PodReasonSchedulingGated), func(pod *corev1.Pod) {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}}
	})
	l.pass(time.Hour)
	l.sendPod(watch.Modified, pod, unschedulable(corev1.PodReasonUnschedulable), func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
	l.wantAfter(grace, "stuck:Unschedulable")
}

func TestAPodThatWaitsItsTurnIsNotStuck(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	first := l.newPod(job, runs("main"))
	l.newPod(job, unschedulable(corev1.PodReasonUnschedulable))
	l.pass(time.Hour)
	l.sendPod(watch.Modified, first, l.exits("main", 0))
	l.wantAfter(grace, "stuck:Unschedulable")
}

func TestASuspensionEndsStuckWithoutAWord(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.newPod(job, waits("ErrImagePull"))
	l.wantAfter(grace, "stuck:ImagePull")
	l.suspend(job, corev1.ConditionTrue)
	l.pass(time.Hour)
	l.want("suspended")
}

func TestASlowStartWithNoErrorGetsLonger(t *testing.T) {
	l := newLive(t, config.Watch{StuckAfter: 10 * time.Second}, epoch)
	l.newPod(l.start("slow"), waits("ContainerCreating"))
	l.warn("Pod", l.newPod(l.start("broken"), waits("ContainerCreating")).UID, "FailedCreatePodSandBox", "no address is free")
	if got := l.wantAfter(10*time.Second, "stuck:ContainerCreating").Data; got.Job.Name != "broken" || got.Message != "no address is free" {
		t.Errorf("got %+v", got)
	}
	l.wantAfter(110*time.Second, "stuck:ContainerCreating")
}

func TestAnOldRefusalDoesNotMakeBackoffStuck(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.warn("Job", job.UID, "FailedCreate", "exceeded quota")
	l.pass(time.Minute)
	l.newPod(job, l.exits("main", 1))
	l.pass(10 * time.Minute)
	l.warn("Job", job.UID, "FailedCreate", "exceeded quota")
	l.pass(time.Minute)
	l.warn("Job", job.UID, "FailedCreate", "(combined from similar events): denied by policy")
	if got := l.wantAfter(4*time.Minute, "stuck:PodCreation").Data.Message; got != "denied by policy" {
		t.Errorf("the message is %q", got)
	}
	l.newPod(job, runs("main"))
	l.want("retrying:1 unstuck")
}

func TestWhichContainersAreSidecars(t *testing.T) {
	template := func(names ...string) change {
		return func(job *batchv1.Job) {
			for _, name := range names {
				job.Spec.Template.Spec.Containers = append(job.Spec.Template.Spec.Containers, corev1.Container{Name: name})
			}
		}
	}
	for name, c := range map[string]struct {
		job      change
		patterns config.Patterns
		running  []string
		isStuck  bool
	}{
		"injected":                       {all(), nil, []string{"mesh"}, true},
		"a default pattern":              {template("cloud-sql-proxy"), nil, []string{"cloud-sql-proxy"}, true},
		"a configured pattern":           {template("tracker-1"), config.Patterns{"tracker-*"}, []string{"tracker-1"}, true},
		"the only container is the work": {all(), config.Patterns{"*"}, []string{"mesh"}, true},
		"a second worker":                {template("second"), nil, []string{"second", "mesh"}, false},
		"the annotation names the other": {all(template("envoy"), annotated("main-container", "envoy")), nil, []string{"envoy"}, false},
		"the annotation names no one":    {all(template("envoy"), annotated("main-container", "mian")), nil, []string{"envoy"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{Sidecars: c.patterns}, epoch)
			var changes []podChange
			for _, container := range c.running {
				changes = append(changes, runs(container))
			}
			l.newPod(l.start("a", c.job), append(changes, l.exits("main", 0))...)
			if !c.isStuck {
				l.wantAfter(time.Hour, "")
			} else if got := l.wantAfter(30*time.Second, "stuck:SidecarRunning").Data.Cause; !slices.Equal(got.Sidecars, c.running) {
				t.Errorf("the sidecars are %v", got.Sidecars)
			}
		})
	}
}

func TestAHungSidecarThatIsSeenLateWaitsForTheWorksLog(t *testing.T) {
	l := newLive(t, config.Watch{LogLines: 5}, epoch)
	job, exit := l.start("a"), l.exits("main", 3)
	l.pass(time.Hour)
	l.newPod(job, runs("mesh"), exit)
	tails := l.takeLogs().Tails
	l.want("")
	l.collect(l.ObserveTail(tails[0], "the last line", l.now))
	if got := l.want("stuck:SidecarRunning").Data.Cause.LogTail; got != "the last line" {
		t.Errorf("the tail is %q", got)
	}
}

func TestABriefRefusalChangesNothing(t *testing.T) {
	for _, feed := range []rules.Feed{rules.JobFeed, rules.PodFeed} {
		l := newLive(t, config.Watch{}, epoch)
		pod := l.newPod(l.start("a", func(job *batchv1.Job) { job.Status.Active = 1 }), unschedulable(corev1.PodReasonUnschedulable))
		l.wantAfter(grace, "stuck:Unschedulable")
		l.newPod(l.start("b"), waits("ErrImagePull"))
		l.SetFeed("", feed, rules.Refused, l.now)
		l.wantAfter(time.Hour, "")
		l.SetFeed("", feed, rules.Current, l.now)
		l.wantAfter(rules.ReleaseDelay, "stuck:ImagePull")
		l.sendPod(watch.Modified, pod, runs("main"))
		l.want("unstuck")
	}
}

func TestAJobThatComesIntoScopeIsReportedStuck(t *testing.T) {
	l := newLive(t, config.Watch{Selector: "team=a"}, epoch)
	job := l.start("a")
	l.newPod(job, waits("ErrImagePull"))
	l.wantAfter(time.Hour, "")
	l.sendJob(watch.Modified, job, func(job *batchv1.Job) { job.Labels = map[string]string{"team": "a"} })
	l.want("stuck:ImagePull")
}

func TestOverdueLeavesOutTimeSuspendedAndComesOnce(t *testing.T) {
	l := newLive(t, config.Watch{ExpectedDuration: time.Minute}, epoch)
	job := l.start("a", annotated("expected-duration", "1h"))
	l.start("exempt", annotated("expected-duration", "0s"))
	l.start("by-default")
	l.wantAfter(time.Minute, "overdue")
	l.pass(39 * time.Minute)
	l.suspend(job, corev1.ConditionTrue)
	l.restart(24 * time.Hour)
	l.catchUp()
	l.suspend(job, corev1.ConditionFalse)
	l.want("suspended resumed")
	l.wantAfter(20*time.Minute, "overdue")
	l.restart(0)
	l.catchUp()
	l.wantAfter(time.Hour, "")
}
