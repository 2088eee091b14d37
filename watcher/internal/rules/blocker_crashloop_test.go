package evaluator_test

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
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func limited(tries int32) change { return func(job *batchv1.Job) { job.Spec.BackoffLimit = &tries } }

func onFailure(job *batchv1.Job) {
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
}

func indexed(completions, parallelism int32) change {
	return func(job *batchv1.Job) {
		job.Spec.CompletionMode, job.Spec.Completions, job.Spec.Parallelism = new(batchv1.IndexedCompletion), &completions, &parallelism
	}
}

func limitedPerIndex(tries int32) change {
	return all(indexed(5, 1), limited(math.MaxInt32), func(job *batchv1.Job) { job.Spec.BackoffLimitPerIndex = &tries })
}

func ignoring(job *batchv1.Job) {
	job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{Action: batchv1.PodFailurePolicyActionIgnore}}}
}

func (l *live) begins() podChange {
	return in("main", corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: l.stamp()}})
}

// exitsAfter lets main run for a while first.
func (l *live) exitsAfter(d time.Duration, code int32) podChange {
	startedAt := l.stamp()
	l.pass(d)
	return in("main", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, StartedAt: startedAt, FinishedAt: l.stamp()}})
}

// attempts plays the Job controller and the kubelet for one Pod after another, or for one that is restarted in place.
type attempts struct {
	*live
	job *batchv1.Job
	pod *corev1.Pod
	// asInit makes it an init container that fails, and uncounted keeps the failures out of the Job's status.
	inPlace, asInit, uncounted bool
	changes                    []podChange
	backoff                    time.Duration
}

func (a *attempts) send(state podChange, restarts int32) {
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
	a.sendPod(watch.Modified, a.pod, a.moveToInit)
}

func (a *attempts) moveToInit(pod *corev1.Pod) {
	if a.asInit {
		pod.Spec.InitContainers, pod.Spec.Containers = pod.Spec.Containers, nil
		pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = pod.Status.ContainerStatuses, nil
	}
}

func (a *attempts) begin() {
	if a.inPlace && a.pod != nil {
		a.send(a.begins(), 1)
	} else {
		a.pod = a.newPod(a.job, append(slices.Clone(a.changes), a.begins(), a.moveToInit)...)
	}
}

// crash runs count attempts of this length, each with the backoff that follows it.
func (a *attempts) crash(count int, length time.Duration) {
	for range count {
		a.begin()
		a.send(a.exitsAfter(length, 3), 0)
		a.pass(time.Second)
		if !a.inPlace && !a.uncounted {
			a.sendJob(watch.Modified, a.job, func(job *batchv1.Job) { job.Status.Failed++ })
		}
		a.backoff = min(max(2*a.backoff, 10*time.Second), 6*time.Minute)
		a.pass(a.backoff - time.Second)
	}
}

// wantAlarms is want for stuck and unstuck alone.
func (l *live) wantAlarms(want string) event.Event {
	l.Helper()
	l.notices = append(l.notices[:l.checked], slices.DeleteFunc(l.notices[l.checked:], func(n event.Notice) bool {
		return n.Type != event.JobStuck && n.Type != event.JobUnstuck
	})...)
	return l.want(want)
}

func TestACrashLoopIsReportedOnceUnlessAVerdictIsNear(t *testing.T) {
	byRule := func(job *batchv1.Job) {
		job.Spec.Template.Spec.Containers[0].RestartPolicy = new(corev1.ContainerRestartPolicyOnFailure)
	}
	for name, c := range map[string]struct {
		job change
		attempts
		isStuck bool
	}{
		"new Pods":                           {limited(1000), attempts{}, true},
		"in place":                           {all(onFailure, limited(1000)), attempts{inPlace: true}, true},
		"an init container":                  {all(ownInit("main"), limited(1000)), attempts{asInit: true}, true},
		"an init container in place":         {all(ownInit("main"), onFailure, limited(1000)), attempts{inPlace: true, asInit: true}, true},
		"a high limit per index":             {limitedPerIndex(100), attempts{changes: []podChange{ofIndex(0)}}, true},
		"ignored failures":                   {all(ignoring, limited(0)), attempts{uncounted: true}, true},
		"a container's own restart policy":   {byRule, attempts{inPlace: true}, true},
		"the default limit":                  {all(), attempts{}, false},
		"the default limit, in place":        {onFailure, attempts{inPlace: true}, false},
		"a limit with six tries left":        {limited(9), attempts{}, false},
		"a low limit per index":              {limitedPerIndex(6), attempts{changes: []podChange{ofIndex(0)}}, false},
		"a rule that ignores other failures": {ignoring, attempts{}, false},
	} {
		for _, length := range []time.Duration{time.Second, 55 * time.Minute} {
			t.Run(fmt.Sprint(name, "/", length), func(t *testing.T) {
				a := c.attempts
				a.live = newLive(t, config.Watch{}, epoch)
				a.job = a.start("a", c.job)
				a.crash(2, length)
				a.wantAlarms("")
				a.crash(4, length)
				if !c.isStuck {
					a.wantAlarms("")
					return
				}
				got := a.wantAlarms("stuck:CrashLoop").Data
				if *got.Cause.ExitCode != 3 || got.Cause.Init != c.asInit || !strings.Contains(got.Summary, "attempts in a row have failed") {
					t.Errorf("got %q with %+v", got.Summary, got.Cause)
				}
				a.restart(0)
				a.catchUp()
				a.crash(20, length)
				a.wantAlarms("")
			})
		}
	}
}

func newAttempts(t *testing.T, changes ...change) *attempts {
	t.Helper()
	l := newLive(t, config.Watch{}, epoch)
	return &attempts{live: l, job: l.start("a", append(changes, limited(1000))...)}
}

func TestACrashLoopWaitsOutItsGraceAndEndsWhenAnAttemptLastsOrSucceeds(t *testing.T) {
	a := newAttempts(t)
	a.crash(4, time.Second)
	a.wantAlarms("")
	a.wantAfter(epoch.Add(grace).Sub(a.now), "stuck:CrashLoop")
	a.begin()
	a.wantAlarms("")
	a.wantAfter(grace, "unstuck")

	// A failure after hours of work is a first one again.
	a.send(a.exitsAfter(5*time.Hour, 3), 0)
	a.crash(1, time.Second)
	a.wantAlarms("")
	a.crash(1, time.Second)
	a.wantAlarms("stuck:CrashLoop")
	a.begin()
	a.send(a.exitsAfter(time.Second, 0), 0)
	a.wantAlarms("unstuck")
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
		a.pass(24 * time.Hour)
		a.wantAlarms("")
	}
}

func TestALargeJobThatMakesProgressIsNoCrashLoop(t *testing.T) {
	a := newAttempts(t)
	for range 20 {
		a.backoff = 0
		a.crash(4, time.Second)
		a.begin()
		a.send(a.exitsAfter(time.Minute, 0), 0)
	}
	a.wantAlarms("")
}

func TestAFewFailuresAmongManyLongWorkersAreNoCrashLoop(t *testing.T) {
	a := newAttempts(t)
	for range 10 {
		a.newPod(a.job, a.begins())
	}
	a.crash(5, time.Hour)
	a.crash(50, time.Second)
	a.wantAlarms("")
}

func TestWorkersThatAllKeepFailingAreACrashLoopThoughSomeAlwaysRun(t *testing.T) {
	a := newAttempts(t)
	running := []*corev1.Pod{a.newPod(a.job, a.begins()), a.newPod(a.job, a.begins())}
	for range 60 {
		running = append(running, a.newPod(a.job, a.begins()))
		a.pass(10 * time.Second)
		startedAt := running[0].Status.ContainerStatuses[0].State.Running.StartedAt
		a.sendPod(watch.Modified, running[0], a.exits("main", 3), func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State.Terminated.StartedAt = startedAt })
		running = running[1:]
	}
	a.wantAlarms("stuck:CrashLoop")
}

func TestOneIndexThatKeepsFailingIsACrashLoopOnlyIfTheOthersMayWaitForIt(t *testing.T) {
	for completions, want := range map[int32]string{2: "stuck:CrashLoop", 100: ""} {
		a := newAttempts(t, indexed(completions, 2))
		a.newPod(a.job, ofIndex(0), a.begins())
		a.changes = []podChange{ofIndex(1)}
		a.crash(10, time.Second)
		a.wantAlarms(want)
	}
}

func TestPodsThatAreTakenAwayAreNoCrashLoop(t *testing.T) {
	for message, want := range map[string]string{"The node is shutting down": "", `Usage of EmptyDir volume "tmp" exceeds the limit "1Mi". `: "stuck:CrashLoop"} {
		a := newAttempts(t)
		for range 5 {
			a.begin()
			a.sendPod(watch.Modified, a.pod, a.exitsAfter(2*time.Minute, 137), func(pod *corev1.Pod) { pod.Status.Reason, pod.Status.Message = "Evicted", message })
			a.pass(time.Minute)
		}
		a.wantAlarms(want)
	}
}

func TestWhatHoldsUpTheNextAttemptTakesOverFromACrashLoop(t *testing.T) {
	a := newAttempts(t)
	a.crash(6, time.Second)
	a.wantAlarms("stuck:CrashLoop")
	a.newPod(a.job, waits("ErrImagePull"))
	a.pass(time.Hour)
	a.wantAlarms("stuck:ImagePull")
}

// firstList shows a Job and its Pods to a watcher that has never run, as audit does too.
func firstList(t *testing.T, now time.Time, job *batchv1.Job, pods ...*corev1.Pod) *live {
	t.Helper()
	l := &live{T: t, now: now, version: 1000}
	l.begin(state.State{})
	jobList, podList := l.ListJobs(""), l.ListPods("")
	jobList.Add([]*state.Job{workload.FromJob(job, nil)})
	l.collect(jobList.Finish(l.next(), nil, l.now))
	for _, pod := range pods {
		podList.Add([]diagnose.Observation{diagnose.Read(pod, false)})
	}
	l.collect(podList.Finish(l.next(), l.now))
	l.catchUp()
	l.pass(rules.ReleaseDelay)
	return l
}

func TestOneListShowsACrashLoopAndTheSuccessThatEndedOne(t *testing.T) {
	a := newAttempts(t, onFailure)
	a.inPlace = true
	a.crash(8, time.Second)
	if got := firstList(t, a.now, a.job, a.pod).want("stuck:CrashLoop").Data.Summary; !strings.Contains(got, "8 attempts") {
		t.Errorf("got %q", got)
	}

	a = newAttempts(t)
	var pods []*corev1.Pod
	for range 8 {
		a.crash(1, time.Second)
		pods = append(pods, a.pod)
	}
	firstList(t, a.now, a.job, pods...).want("stuck:CrashLoop")
	pods = append(pods, a.newPod(a.job, a.exits("main", 0)))
	firstList(t, a.now.Add(time.Hour), a.job, pods...).want("")
}

func TestRestartsThatNoStatusShowedAreCounted(t *testing.T) {
	a := newAttempts(t, onFailure)
	a.inPlace = true
	a.begin()
	a.send(a.exitsAfter(grace, 3), 5)
	if got := a.wantAlarms("stuck:CrashLoop").Data.Summary; !strings.Contains(got, "6 attempts") {
		t.Errorf("got %q", got)
	}
}

func TestAJobThatIsReadAgainGetsItsLimitsAndInitContainersBack(t *testing.T) {
	a := newAttempts(t, ownInit("main"))
	saved := a.Snapshot().Jobs["a"].Job
	saved.BackoffLimit, saved.InitContainers = nil, nil
	a.restart(0)
	a.asInit, a.uncounted = true, true
	a.crash(3, time.Hour)
	a.wantAlarms("")
	a.Reread([]*state.Job{workload.FromJob(a.job, nil)})
	a.catchUp()
	a.crash(1, time.Hour)
	a.wantAlarms("stuck:CrashLoop")
}
