package evaluator_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	livenessFailed = "Liveness probe failed: command \"check --password hunter2\" timed out"
	startupFailed  = "Startup probe failed: connection refused"
	stopping       = "Stopping container main"
	restarting     = "Container main failed liveness probe, will be restarted"
)

func probed(job *batchv1.Job) {
	probe := &corev1.Probe{PeriodSeconds: 10, FailureThreshold: 3}
	job.Spec.Template.Spec.Containers[0].LivenessProbe, job.Spec.Template.Spec.Containers[0].StartupProbe = probe, probe
}

// record adds an Event of the kubelet's about a container, and lets some seconds pass.
func (l *live) record(pod *corev1.Pod, container, message string) {
	defer l.pass(15 * time.Second)
	for _, e := range l.events {
		if e.InvolvedObject.UID == pod.UID && e.Message == message {
			e.Count, e.LastTimestamp = e.Count+1, l.stamp()
			return
		}
	}
	reason := "Killing"
	if strings.Contains(message, "probe failed") {
		reason = "Unhealthy"
		l.warn("Pod", pod.UID, reason, message)
	}
	l.events = append(l.events, &corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", UID: pod.UID, FieldPath: "spec.containers{" + container + "}"},
		Reason:         reason, Message: message, FirstTimestamp: l.stamp(), LastTimestamp: l.stamp(), Count: 1,
	})
}

// endsAfter has main run while the kubelet records these Events about it.
func (l *live) endsAfter(pod *corev1.Pod, code int32, messages ...string) podChange {
	startedAt := l.stamp()
	for _, message := range messages {
		l.record(pod, "main", message)
	}
	return in("main", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, StartedAt: startedAt, FinishedAt: l.stamp()}})
}

func TestAProbeIsTheCauseOnlyIfItHadTheContainerKilled(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, events []string
		code            int32
		probe           string
	}{
		"a liveness probe":                   {events: []string{startupFailed, livenessFailed, stopping}, code: 137, probe: "liveness"},
		"a startup probe":                    {events: []string{startupFailed, stopping}, code: 143, probe: "startup"},
		"in work that handles the signal":    {events: []string{livenessFailed, restarting}, code: 1, probe: "liveness"},
		"whose latest Events were throttled": {earlier: []string{restarting, restarting, restarting}, events: []string{"", ""}, code: 137, probe: "liveness"},
		"not one that merely failed":         {events: []string{livenessFailed, livenessFailed, livenessFailed}, code: 137},
		"nor a readiness probe":              {events: []string{"Readiness probe failed: no", stopping}, code: 137},
		"nor one that killed an earlier run": {earlier: []string{livenessFailed, restarting}, events: []string{"", ""}, code: 137},
		"nor one that killed many":           {earlier: []string{restarting, restarting, restarting}, events: []string{"", ""}, code: 1},
		"nor one that failed long before":    {events: append(append([]string{startupFailed}, make([]string, 30)...), stopping), code: 137},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a", probed)
			pod := l.newPod(job, runs("main"))
			l.endsAfter(pod, 0, c.earlier...)
			l.record(pod, "other", "Container other failed startup probe")
			l.sendPod(watch.Modified, pod, l.endsAfter(pod, c.code, c.events...))
			l.restart(0)
			l.catchUp()
			l.fail(job, overLimit)
			got := l.notices[len(l.notices)-1].Data
			if c.probe == "" {
				if got.Cause.Reason != "Error" || *got.Cause.ExitCode != c.code {
					t.Errorf("got %+v", got.Cause)
				}
				return
			}
			if l.want("failed:ProbeFailed"); !strings.HasSuffix(got.Summary, "the "+c.probe+" probe of container main failed, so the kubelet killed it") ||
				strings.Contains(got.Cause.Hint, "memory") || got.Cause.Message != "" || !got.Cause.HasLog() {
				t.Errorf("got %q with %+v", got.Summary, got.Cause)
			}
		})
	}
}

func TestWorkThatExitsWithZeroWhenItsProbeKillsIt(t *testing.T) {
	t.Run("succeeds with a warning", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", probed)
		for _, events := range [][]string{{livenessFailed, stopping}, {"", ""}} {
			pod := l.newPod(job, runs("main"))
			l.sendPod(watch.Modified, pod, l.endsAfter(pod, 0, events...))
		}
		l.succeedWith(job, 2)
		got := l.wantSeverity("succeeded:ProbeFailed", event.SeverityWarning).Data
		if got.Anomaly != "probe" || !strings.HasSuffix(got.Summary, "; the liveness probe of container main failed, so the kubelet killed it, though it exited with code 0") {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("unlike work that ends by itself", func(t *testing.T) {
		for lookups, events := range [][]string{{"", ""}, {startupFailed, livenessFailed}} {
			l := newLive(t, config.Watch{}, epoch)
			job := l.start("a", probed)
			pod := l.newPod(job, runs("main"))
			l.sendPod(watch.Modified, pod, l.endsAfter(pod, 0, events...))
			l.succeedWith(job, 1)
			if l.wantSeverity("succeeded", event.SeverityInfo); l.lookups != lookups {
				t.Errorf("%q cost %d lookups", events, l.lookups)
			}
		}
	})
	t.Run("has failed if it is restarted", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", probed, onFailure)
		pod := l.newPod(job, runs("main"))
		l.sendPod(watch.Modified, pod, l.endsAfter(pod, 0, livenessFailed, restarting), func(pod *corev1.Pod) {
			status := &pod.Status.ContainerStatuses[0]
			status.RestartCount, status.LastTerminationState, status.State = 1, status.State, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
			pod.Status.Phase = corev1.PodRunning
		})
		l.sendPod(watch.Deleted, pod)
		l.fail(job, overLimit)
		l.want("retrying:ProbeFailed failed:ProbeFailed")
	})
}

func TestARetryAndAHungSidecarNameTheProbeToo(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", probed)
	pod := l.newPod(job, runs("main"))
	l.sendPod(watch.Modified, pod, l.endsAfter(pod, 137, livenessFailed, stopping))
	pod = l.newPod(job, runs("main"), runs("istio-proxy"))
	if got := l.want("retrying:ProbeFailed").Data.Reason; got != "ProbeFailed" {
		t.Errorf("the reason is %s", got)
	}
	l.sendPod(watch.Modified, pod, l.endsAfter(pod, 137, livenessFailed, "Container main failed liveness probe"))
	if got := l.wantAfter(30*time.Second, "stuck:SidecarRunning").Data.Summary; !strings.Contains(got, "the liveness probe of container main failed") {
		t.Error(got)
	}
}

func TestAVerdictWaitsOnlyBrieflyForItsProbe(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", probed)
	pod := l.newPod(job, runs("main"))
	l.isSlow = true
	l.sendPod(watch.Modified, pod, l.endsAfter(pod, 137, livenessFailed, stopping))
	l.fail(job, overLimit)
	l.wantAfter(2*time.Second, "failed:137")
}

func TestAnOrdinaryFailureCostsNoLookup(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for _, c := range []struct {
		job    change
		ranFor time.Duration
	}{{all(), time.Hour}, {probed, time.Second}} {
		job := l.start(l.next(), c.job)
		l.sendPod(watch.Modified, l.newPod(job, runs("main")), l.exitsAfter(c.ranFor, 137))
		l.fail(job, overLimit)
		l.want("failed:137")
	}
	if l.lookups > 0 {
		t.Errorf("there were %d lookups", l.lookups)
	}
}
