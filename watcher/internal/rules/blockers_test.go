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

func withContainer(c corev1.Container) sim.JobChange {
	return func(job *batchv1.Job) {
		job.Spec.Template.Spec.Containers = append(job.Spec.Template.Spec.Containers, c)
	}
}

func TestAHelperThatIsOnNoList(t *testing.T) {
	plain := withContainer(corev1.Container{Name: "other"})
	withPort := withContainer(corev1.Container{Name: "other", Ports: []corev1.ContainerPort{{ContainerPort: 80}}})
	withProbe := withContainer(corev1.Container{Name: "other", ReadinessProbe: &corev1.Probe{}})
	for name, c := range map[string]struct {
		job   sim.JobChange
		ended string
		code  int32
		want  string
	}{
		"hides a failure":                      {plain, "main", 1, "so the Pod can only fail, but container other keeps it alive"},
		"has failed beside the work":           {sim.All(plain, sim.Annotated("main-container", "main")), "other", 1, "container other exited with code 1, so the Pod can only fail"},
		"has a port":                           {withPort, "main", 0, "but sidecar other keeps the Pod alive"},
		"has a probe":                          {withProbe, "main", 0, "but sidecar other keeps the Pod alive"},
		"is a second worker":                   {plain, "main", 0, ""},
		"has a port, but is named as the work": {sim.All(withPort, sim.Annotated("main-container", "other")), "main", 0, ""},
		"has ended before the work":            {withPort, "other", 0, ""},
		"runs while the work is restarted":     {sim.All(withPort, onFailure), "main", 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			l.NewPod(l.Start("a", c.job), sim.Runs("main"), sim.Runs("other"), l.Exits(c.ended, c.code))
			if c.want == "" {
				l.WantAfter(time.Hour, "")
			} else if got := l.WantAfter(sim.Grace, "stuck:SidecarRunning").Data; !strings.Contains(got.Summary, c.want) || *got.Cause.ExitCode != c.code {
				t.Errorf("got %q with %+v", got.Summary, got.Cause)
			}
		})
	}
}

func initializes(l *sim.Leader, name string) sim.PodChange {
	return func(pod *corev1.Pod) {
		sim.Waits("PodInitializing")(pod)
		pod.Status.Phase, pod.Spec.InitContainers = corev1.PodPending, []corev1.Container{{Name: name}}
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: l.Stamp()}}}}
	}
}

func TestAnInjectedInitContainerGetsTheGracePeriodAndTheJobsOwnIsWork(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", ownInit("fetch"))
	pod := l.NewPod(job, initializes(l, "fetch"))
	l.WantAfter(11*sim.Grace, "")
	l.SendPod(watch.Modified, pod, initializes(l, "secrets-agent"))
	if got := l.WantAfter(sim.Grace, "stuck:InitContainer").Data.Cause; got.Container != "secrets-agent" || !got.Init {
		t.Errorf("got %+v", got)
	}
	l.WantAfter(time.Hour, "")
	firstList(t, l.Now, job, pod).Want("stuck:InitContainer")
	if observed := diagnose.Read(pod, false); !observed.MayBeStuck() {
		t.Error("an audit would pass over the Pod")
	}
	l.SendPod(watch.Modified, pod, sim.Runs("main"), func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: l.Stamp()}}
	})
	l.Want("unstuck")
}

func TestIndexesThatAreMeantToRunTogetherAreStuckWhileOnlySomeDo(t *testing.T) {
	for reason, holdBack := range map[string]func(*sim.Leader, *batchv1.Job) (release func()){
		"Unschedulable": func(l *sim.Leader, job *batchv1.Job) func() {
			pod := l.NewPod(job, sim.Unschedulable(corev1.PodReasonUnschedulable))
			return func() { l.SendPod(watch.Modified, pod, sim.Runs("main")) }
		},
		"PodCreation": func(l *sim.Leader, job *batchv1.Job) func() {
			l.Warn("Job", job.UID, "FailedCreate", "exceeded quota")
			return func() { l.NewPod(job, sim.Runs("main")) }
		},
	} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		for name, shape := range map[string]sim.JobChange{
			"not-indexed":  func(job *batchv1.Job) { job.Spec.Completions, job.Spec.Parallelism = new(int32(2)), new(int32(2)) },
			"in-rounds":    indexed(10, 2),
			"one-has-done": sim.All(indexed(3, 3), func(job *batchv1.Job) { job.Status.Succeeded = 1 }),
		} {
			job := l.Start(name, shape)
			l.NewPod(job, sim.Runs("main"))
			holdBack(l, job)
		}
		wantAlarms(l, "")
		job := l.Start("together", indexed(2, 2))
		l.NewPod(job, sim.Runs("main"))
		release := holdBack(l, job)
		if got := l.WantAfter(sim.Grace, "stuck:"+reason).Data; got.Job.Name != "together" || !strings.Contains(got.Summary, "meant to run together") {
			t.Errorf("got %q", got.Summary)
		}
		l.WantAfter(time.Hour, "")
		release()
		l.Want("unstuck")
	}
}

func TestTheGracePeriodStartsWhenTheJobStopsMoving(t *testing.T) {
	stillRunning := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning }
	for name, stop := range map[string]func(*sim.Leader, *corev1.Pod){
		"its container has ended, and its phase not yet": func(l *sim.Leader, pod *corev1.Pod) { l.SendPod(watch.Modified, pod, l.Exits("main", 0), stillRunning) },
		"its end is reported late": func(l *sim.Leader, pod *corev1.Pod) {
			exit := l.Exits("main", 0)
			l.Pass(time.Hour)
			l.SendPod(watch.Modified, pod, exit)
		},
		"it is deleted": func(l *sim.Leader, pod *corev1.Pod) { l.SendPod(watch.Deleted, pod) },
	} {
		t.Run(name, func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a")
			first := l.NewPod(job, sim.Runs("main"))
			l.NewPod(job, sim.Unschedulable(corev1.PodReasonUnschedulable))
			l.Pass(time.Hour)
			stop(l, first)
			l.WantAfter(sim.Grace, "stuck:Unschedulable")
		})
	}
}

func TestAPodIsNotStuckWhileTheOneBeforeItStopsOrStarts(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{StuckAfter: time.Minute}, sim.Epoch)
	job := l.Start("a")
	first, second := l.NewPod(job, sim.Runs("main"), sim.Runs("mesh")), l.NewPod(job, sim.Unschedulable(corev1.PodReasonUnschedulable))
	third := l.NewPod(job, sim.Unschedulable(corev1.PodReasonUnschedulable))
	l.Pass(time.Hour)
	l.SendPod(watch.Modified, first, l.Exits("main", 0))
	l.Pass(10 * time.Second)
	l.SendPod(watch.Modified, first, l.Exits("mesh", 0))
	l.SendPod(watch.Modified, second, sim.Waits("ContainerCreating"))
	l.Pass(100 * time.Second)
	l.SendPod(watch.Modified, second, sim.Runs("main"))
	l.WantAfter(time.Hour, "")

	l.SendPod(watch.Modified, second, l.Exits("main", 0))
	firstList(t, l.Now.Add(time.Second), job, first, second, third).Want("")
}

func TestOnePodsWaitIsReportedOnceTheOthersStopFinishingAndThenLasts(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, sim.Waits("ErrImagePull"))
	finishOne := func(after time.Duration) {
		pod := l.NewPod(job, sim.Runs("main"))
		l.Pass(after)
		l.SendPod(watch.Modified, pod, l.Exits("main", 0))
	}
	for range 10 {
		finishOne(time.Minute)
	}
	l.WantAfter(sim.Grace, "stuck:ImagePull")
	finishOne(time.Minute)
	finishOne(time.Hour)
	l.WantAfter(time.Hour, "")
}
