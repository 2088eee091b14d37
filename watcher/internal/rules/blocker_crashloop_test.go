package rules_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func limited(tries int32) sim.JobChange {
	return func(job *batchv1.Job) { job.Spec.BackoffLimit = &tries }
}

func onFailure(job *batchv1.Job) {
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
}

func indexed(completions, parallelism int32) sim.JobChange {
	return func(job *batchv1.Job) {
		job.Spec.CompletionMode, job.Spec.Completions, job.Spec.Parallelism = new(batchv1.IndexedCompletion), &completions, &parallelism
	}
}

func limitedPerIndex(tries int32) sim.JobChange {
	return sim.All(indexed(5, 1), limited(math.MaxInt32), func(job *batchv1.Job) { job.Spec.BackoffLimitPerIndex = &tries })
}

func ignoring(job *batchv1.Job) {
	job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{Action: batchv1.PodFailurePolicyActionIgnore}}}
}

func begins(l *sim.Leader) sim.PodChange {
	return sim.In("main", corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: l.Stamp()}})
}

// exitsAfter lets main run for a while first.
func exitsAfter(l *sim.Leader, d time.Duration, code int32) sim.PodChange {
	startedAt := l.Stamp()
	l.Pass(d)
	return sim.In("main", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, StartedAt: startedAt, FinishedAt: l.Stamp()}})
}

// attempts plays the Job controller and the kubelet for one Pod after another, or for one that is restarted in place.
type attempts struct {
	*sim.Leader
	job *batchv1.Job
	pod *corev1.Pod
	// asInit makes it an init container that fails, and uncounted keeps the failures out of the Job's status.
	inPlace, asInit, uncounted bool
	changes                    []sim.PodChange
	backoff                    time.Duration
}

func (a *attempts) send(state sim.PodChange, restarts int32) {
	last := a.pod.Status.ContainerStatuses
	if a.asInit {
		a.pod.Spec.Containers, last = a.pod.Spec.InitContainers, a.pod.Status.InitContainerStatuses
	}
	before := last[0]
	state(a.pod)
	status := &a.pod.Status.ContainerStatuses[0]
	status.RestartCount, status.LastTerminationState = before.RestartCount+restarts, before.LastTerminationState
	if restarts > 0 {
		status.LastTerminationState = before.State
	}
	if a.inPlace && a.pod.Status.Phase == corev1.PodFailed {
		a.pod.Status.Phase = corev1.PodRunning
	}
	a.SendPod(watch.Modified, a.pod, a.moveToInit)
}

func (a *attempts) moveToInit(pod *corev1.Pod) {
	if a.asInit {
		pod.Spec.InitContainers, pod.Spec.Containers = pod.Spec.Containers, nil
		pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = pod.Status.ContainerStatuses, nil
	}
}

func (a *attempts) begin() {
	if a.inPlace && a.pod != nil {
		a.send(begins(a.Leader), 1)
	} else {
		a.pod = a.NewPod(a.job, append(slices.Clone(a.changes), begins(a.Leader), a.moveToInit)...)
	}
}

func (a *attempts) evictAfter(d time.Duration, message string) {
	a.SendPod(watch.Modified, a.pod, exitsAfter(a.Leader, d, 137), func(pod *corev1.Pod) { pod.Status.Reason, pod.Status.Message = "Evicted", message })
}

// crash runs count attempts of this length, each with the backoff that follows it.
func (a *attempts) crash(count int, length time.Duration) {
	for range count {
		a.begin()
		a.send(exitsAfter(a.Leader, length, 3), 0)
		a.Pass(time.Second)
		if !a.inPlace && !a.uncounted {
			a.SendJob(watch.Modified, a.job, func(job *batchv1.Job) { job.Status.Failed++ })
		}
		a.backoff = min(max(2*a.backoff, 10*time.Second), 6*time.Minute)
		a.Pass(a.backoff - time.Second)
	}
}

// wantAlarms is want for stuck and unstuck alone.
func wantAlarms(l *sim.Leader, want string) event.Event {
	l.Helper()
	l.Notices = append(l.Notices[:l.Checked], slices.DeleteFunc(l.Notices[l.Checked:], func(n event.Notice) bool {
		return n.Type != event.JobStuck && n.Type != event.JobUnstuck
	})...)
	return l.Want(want)
}

func TestACrashLoopIsReportedOnceUnlessAVerdictIsNear(t *testing.T) {
	byRule := func(job *batchv1.Job) {
		job.Spec.Template.Spec.Containers[0].RestartPolicy = new(corev1.ContainerRestartPolicyOnFailure)
	}
	for name, c := range map[string]struct {
		job sim.JobChange
		attempts
		isStuck bool
	}{
		"new Pods":                           {limited(1000), attempts{}, true},
		"in place":                           {sim.All(onFailure, limited(1000)), attempts{inPlace: true}, true},
		"an init container":                  {sim.All(ownInit("main"), limited(1000)), attempts{asInit: true}, true},
		"an init container in place":         {sim.All(ownInit("main"), onFailure, limited(1000)), attempts{inPlace: true, asInit: true}, true},
		"a high limit per index":             {limitedPerIndex(100), attempts{changes: []sim.PodChange{sim.OfIndex(0)}}, true},
		"ignored failures":                   {sim.All(ignoring, limited(0)), attempts{uncounted: true}, true},
		"a container's own restart policy":   {byRule, attempts{inPlace: true}, true},
		"the default limit":                  {sim.All(), attempts{}, false},
		"the default limit, in place":        {onFailure, attempts{inPlace: true}, false},
		"a limit with six tries left":        {limited(9), attempts{}, false},
		"a low limit per index":              {limitedPerIndex(6), attempts{changes: []sim.PodChange{sim.OfIndex(0)}}, false},
		"a rule that ignores other failures": {ignoring, attempts{}, false},
	} {
		for _, length := range []time.Duration{time.Second, 55 * time.Minute} {
			t.Run(fmt.Sprint(name, "/", length), func(t *testing.T) {
				a := c.attempts
				a.Leader = sim.NewLeader(t, config.Watch{}, sim.Epoch)
				a.job = a.Start("a", c.job)
				a.crash(2, length)
				wantAlarms(a.Leader, "")
				a.crash(4, length)
				if !c.isStuck {
					wantAlarms(a.Leader, "")
					return
				}
				got := wantAlarms(a.Leader, "stuck:CrashLoop").Data
				if *got.Cause.ExitCode != 3 || got.Cause.Init != c.asInit || !strings.Contains(got.Summary, "attempts in a row have failed") {
					t.Errorf("got %q with %+v", got.Summary, got.Cause)
				}
				a.Restart(0)
				a.CatchUp()
				a.crash(20, length)
				wantAlarms(a.Leader, "")
			})
		}
	}
}

func newAttempts(t *testing.T, changes ...sim.JobChange) *attempts {
	t.Helper()
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	return &attempts{Leader: l, job: l.Start("a", append(changes, limited(1000))...)}
}

func TestACrashLoopWaitsOutItsGraceAndEndsWhenAnAttemptLastsOrSucceeds(t *testing.T) {
	a := newAttempts(t)
	a.crash(4, time.Second)
	wantAlarms(a.Leader, "")
	a.WantAfter(sim.Epoch.Add(sim.Grace).Sub(a.Now), "stuck:CrashLoop")
	a.begin()
	wantAlarms(a.Leader, "")
	a.WantAfter(sim.Grace, "unstuck")

	// A failure after hours of work is a first one again.
	a.send(exitsAfter(a.Leader, 5*time.Hour, 3), 0)
	a.crash(1, time.Second)
	wantAlarms(a.Leader, "")
	a.crash(1, time.Second)
	wantAlarms(a.Leader, "stuck:CrashLoop")
	a.begin()
	a.send(exitsAfter(a.Leader, time.Second, 0), 0)
	wantAlarms(a.Leader, "unstuck")
}

func TestASuccessBeginsACrashLoopsGraceAgainAndAnEvictionDoesNot(t *testing.T) {
	for _, isEvicted := range []bool{false, true} {
		a := newAttempts(t)
		a.begin()
		graceBegins := sim.Epoch
		if isEvicted {
			a.evictAfter(time.Minute, "The node is shutting down")
		} else {
			a.send(exitsAfter(a.Leader, time.Minute, 0), 0)
			graceBegins = a.Now
		}
		a.crash(4, time.Second)
		wantAlarms(a.Leader, "")
		a.WantAfter(graceBegins.Add(sim.Grace).Sub(a.Now), "stuck:CrashLoop")
	}
}

func TestAnAttemptThatRunsWellAfterEarlyFailuresIsNoCrashLoop(t *testing.T) {
	for _, inPlace := range []bool{false, true} {
		a := newAttempts(t, func(job *batchv1.Job) {
			if inPlace {
				onFailure(job)
			}
		})
		a.inPlace = inPlace
		a.crash(4, time.Second)
		a.begin()
		a.Pass(24 * time.Hour)
		wantAlarms(a.Leader, "")
	}
}

func TestALargeJobThatMakesProgressIsNoCrashLoop(t *testing.T) {
	a := newAttempts(t)
	for range 20 {
		a.backoff = 0
		a.crash(4, time.Second)
		a.begin()
		a.send(exitsAfter(a.Leader, time.Minute, 0), 0)
	}
	wantAlarms(a.Leader, "")
}

func TestAFewFailuresAmongManyLongWorkersAreNoCrashLoop(t *testing.T) {
	a := newAttempts(t)
	for range 10 {
		a.NewPod(a.job, begins(a.Leader))
	}
	a.crash(5, time.Hour)
	a.crash(50, time.Second)
	wantAlarms(a.Leader, "")
}

func TestWorkersThatAllKeepFailingAreACrashLoopThoughSomeAlwaysRun(t *testing.T) {
	a := newAttempts(t)
	running := []*corev1.Pod{a.NewPod(a.job, begins(a.Leader)), a.NewPod(a.job, begins(a.Leader))}
	for range 60 {
		running = append(running, a.NewPod(a.job, begins(a.Leader)))
		a.Pass(10 * time.Second)
		startedAt := running[0].Status.ContainerStatuses[0].State.Running.StartedAt
		a.SendPod(watch.Modified, running[0], a.Exits("main", 3), func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State.Terminated.StartedAt = startedAt })
		running = running[1:]
	}
	wantAlarms(a.Leader, "stuck:CrashLoop")
}

func TestOneIndexThatKeepsFailingIsACrashLoopOnlyIfTheOthersMayWaitForIt(t *testing.T) {
	for completions, want := range map[int32]string{2: "stuck:CrashLoop", 100: ""} {
		a := newAttempts(t, indexed(completions, 2))
		a.NewPod(a.job, sim.OfIndex(0), begins(a.Leader))
		a.changes = []sim.PodChange{sim.OfIndex(1)}
		a.crash(10, time.Second)
		wantAlarms(a.Leader, want)
	}
}

func TestPodsThatAreTakenAwayAreNoCrashLoop(t *testing.T) {
	for message, want := range map[string]string{"The node is shutting down": "", `Usage of EmptyDir volume "tmp" exceeds the limit "1Mi". `: "stuck:CrashLoop"} {
		a := newAttempts(t)
		for range 5 {
			a.begin()
			a.evictAfter(2*time.Minute, message)
			a.Pass(time.Minute)
		}
		wantAlarms(a.Leader, want)
	}
}

func TestWhatHoldsUpTheNextAttemptTakesOverFromACrashLoop(t *testing.T) {
	a := newAttempts(t)
	a.crash(6, time.Second)
	wantAlarms(a.Leader, "stuck:CrashLoop")
	a.NewPod(a.job, sim.Waits("ErrImagePull"))
	a.Pass(time.Hour)
	wantAlarms(a.Leader, "stuck:ImagePull")
}

// firstList shows a Job and its Pods to a watcher that has never run, as audit does too.
func firstList(t *testing.T, now time.Time, job *batchv1.Job, pods ...*corev1.Pod) *sim.Leader {
	t.Helper()
	l := &sim.Leader{T: t, Now: now, Version: 1000}
	l.Begin(state.State{})
	jobList, podList := l.ListJobs(""), l.ListPods("")
	jobList.Add([]*state.Job{workload.FromJob(job, nil)})
	l.Collect(jobList.Finish(l.NextVersion(), nil, l.Now))
	for _, pod := range pods {
		podList.Add([]diagnose.Observation{diagnose.Read(pod, false)})
	}
	l.Collect(podList.Finish(l.NextVersion(), l.Now))
	l.CatchUp()
	l.Pass(rules.ReleaseDelay)
	return l
}

func TestOneListShowsACrashLoopAndTheSuccessThatEndedOne(t *testing.T) {
	a := newAttempts(t, onFailure)
	a.inPlace = true
	a.crash(8, time.Second)
	if got := firstList(t, a.Now, a.job, a.pod).Want("stuck:CrashLoop").Data.Summary; !strings.Contains(got, "8 attempts") {
		t.Errorf("got %q", got)
	}

	a = newAttempts(t)
	var pods []*corev1.Pod
	for range 8 {
		a.crash(1, time.Second)
		pods = append(pods, a.pod)
	}
	firstList(t, a.Now, a.job, pods...).Want("stuck:CrashLoop")
	pods = append(pods, a.NewPod(a.job, a.Exits("main", 0)))
	firstList(t, a.Now.Add(time.Hour), a.job, pods...).Want("")
}

func TestRestartsThatNoStatusShowedAreCounted(t *testing.T) {
	a := newAttempts(t, onFailure)
	a.inPlace = true
	a.begin()
	a.send(exitsAfter(a.Leader, sim.Grace, 3), 5)
	if got := wantAlarms(a.Leader, "stuck:CrashLoop").Data.Summary; !strings.Contains(got, "6 attempts") {
		t.Errorf("got %q", got)
	}
}

func TestAJobThatIsReadAgainGetsItsLimitsAndInitContainersBack(t *testing.T) {
	a := newAttempts(t, ownInit("main"))
	saved := a.Snapshot().Jobs["a"].Job
	saved.BackoffLimit, saved.InitContainers = nil, nil
	a.Restart(0)
	a.asInit, a.uncounted = true, true
	a.crash(3, time.Hour)
	wantAlarms(a.Leader, "")
	a.Reread([]*state.Job{workload.FromJob(a.job, nil)})
	a.CatchUp()
	a.crash(1, time.Hour)
	wantAlarms(a.Leader, "stuck:CrashLoop")
}
