package rules_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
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
func record(l *sim.Leader, pod *corev1.Pod, container, message string) {
	defer l.Pass(15 * time.Second)
	for _, e := range l.Events {
		if e.InvolvedObject.UID == pod.UID && e.Message == message {
			e.Count, e.LastTimestamp = e.Count+1, l.Stamp()
			return
		}
	}
	reason := "Killing"
	if strings.Contains(message, "probe failed") {
		reason = "Unhealthy"
		l.Warn("Pod", pod.UID, reason, message)
	}
	l.Events = append(l.Events, &corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", UID: pod.UID, FieldPath: "spec.containers{" + container + "}"},
		Reason:         reason, Message: message, FirstTimestamp: l.Stamp(), LastTimestamp: l.Stamp(), Count: 1,
	})
}

// endsAfter has main run while the kubelet records these Events about it.
func endsAfter(l *sim.Leader, pod *corev1.Pod, code int32, messages ...string) sim.PodChange {
	startedAt := l.Stamp()
	for _, message := range messages {
		record(l, pod, "main", message)
	}
	return sim.In("main", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, StartedAt: startedAt, FinishedAt: l.Stamp()}})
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
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a", probed)
			pod := l.NewPod(job, sim.Runs("main"))
			endsAfter(l, pod, 0, c.earlier...)
			record(l, pod, "other", "Container other failed startup probe")
			l.SendPod(watch.Modified, pod, endsAfter(l, pod, c.code, c.events...))
			l.Restart(0)
			l.CatchUp()
			l.FailJob(job, sim.OverLimit)
			got := l.Notices[len(l.Notices)-1].Data
			if c.probe == "" {
				if got.Cause.Reason != "Error" || *got.Cause.ExitCode != c.code {
					t.Errorf("got %+v", got.Cause)
				}
				return
			}
			if l.Want("failed:ProbeFailed"); !strings.HasSuffix(got.Summary, "the "+c.probe+" probe of container main failed, so the kubelet killed it") ||
				strings.Contains(got.Cause.Hint, "memory") || got.Cause.Message != "" || !got.Cause.HasLog() {
				t.Errorf("got %q with %+v", got.Summary, got.Cause)
			}
		})
	}
}

func TestWorkThatExitsWithZeroWhenItsProbeKillsIt(t *testing.T) {
	t.Run("succeeds with a warning", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", probed)
		for _, events := range [][]string{{livenessFailed, stopping}, {"", ""}} {
			pod := l.NewPod(job, sim.Runs("main"))
			l.SendPod(watch.Modified, pod, endsAfter(l, pod, 0, events...))
		}
		l.SucceedWith(job, 2)
		got := l.WantSeverity("succeeded:ProbeFailed", event.SeverityWarning).Data
		if got.Anomaly != "probe" || !strings.HasSuffix(got.Summary, "; the liveness probe of container main failed, so the kubelet killed it, though it exited with code 0") {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("unlike work that ends by itself", func(t *testing.T) {
		for lookups, events := range [][]string{{"", ""}, {startupFailed, livenessFailed}} {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			job := l.Start("a", probed)
			pod := l.NewPod(job, sim.Runs("main"))
			l.SendPod(watch.Modified, pod, endsAfter(l, pod, 0, events...))
			l.SucceedWith(job, 1)
			if l.WantSeverity("succeeded", event.SeverityInfo); l.Lookups != lookups {
				t.Errorf("%q cost %d lookups", events, l.Lookups)
			}
		}
	})
	t.Run("has failed if it is restarted", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", probed, onFailure)
		pod := l.NewPod(job, sim.Runs("main"))
		l.SendPod(watch.Modified, pod, endsAfter(l, pod, 0, livenessFailed, restarting), func(pod *corev1.Pod) {
			status := &pod.Status.ContainerStatuses[0]
			status.RestartCount, status.LastTerminationState, status.State = 1, status.State, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
			pod.Status.Phase = corev1.PodRunning
		})
		l.SendPod(watch.Deleted, pod)
		l.FailJob(job, sim.OverLimit)
		l.Want("retrying:ProbeFailed failed:ProbeFailed")
	})
}

func TestARetryAndAHungSidecarNameTheProbeToo(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", probed)
	pod := l.NewPod(job, sim.Runs("main"))
	l.SendPod(watch.Modified, pod, endsAfter(l, pod, 137, livenessFailed, stopping))
	pod = l.NewPod(job, sim.Runs("main"), sim.Runs("istio-proxy"))
	if got := l.Want("retrying:ProbeFailed").Data.Reason; got != "ProbeFailed" {
		t.Errorf("the reason is %s", got)
	}
	l.SendPod(watch.Modified, pod, endsAfter(l, pod, 137, livenessFailed, "Container main failed liveness probe"))
	if got := l.WantAfter(30*time.Second, "stuck:SidecarRunning").Data.Summary; !strings.Contains(got, "the liveness probe of container main failed") {
		t.Error(got)
	}
}

func TestAVerdictWaitsOnlyBrieflyForItsProbe(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a", probed)
	pod := l.NewPod(job, sim.Runs("main"))
	l.IsSlow = true
	l.SendPod(watch.Modified, pod, endsAfter(l, pod, 137, livenessFailed, stopping))
	l.FailJob(job, sim.OverLimit)
	l.WantAfter(2*time.Second, "failed:137")
}

func TestAnOrdinaryFailureCostsNoLookup(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for _, c := range []struct {
		job    sim.JobChange
		ranFor time.Duration
	}{{sim.All(), time.Hour}, {probed, time.Second}} {
		job := l.Start(l.NextVersion(), c.job)
		l.SendPod(watch.Modified, l.NewPod(job, sim.Runs("main")), exitsAfter(l, c.ranFor, 137))
		l.FailJob(job, sim.OverLimit)
		l.Want("failed:137")
	}
	if l.Lookups > 0 {
		t.Errorf("there were %d lookups", l.Lookups)
	}
}
