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

func TestARestartIsOneRetryHoweverOftenItIsSeen(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	restarted := func(pod *corev1.Pod) {
		pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		status := &pod.Status.ContainerStatuses[0]
		status.RestartCount, status.LastTerminationState.Terminated = 1, &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: *sim.At(0)}
	}
	first := l.NewPod(job, sim.Runs("main"), restarted)
	for range 9 {
		l.NewPod(job, sim.Runs("main"), restarted)
	}
	l.Pass(time.Hour)
	l.Want(strings.TrimSpace(strings.Repeat("retrying:1 ", 6)))
	l.SendPod(watch.Modified, first)
	l.WantAfter(time.Hour, "")
}

func TestAPodThatSomeoneDeletesIsARetryOnceItIsReplaced(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.SendPod(watch.Deleted, l.NewPod(job, sim.Runs("main")))
	l.WantAfter(10*time.Second, "")
	l.NewPod(job)
	l.Want("retrying:Deleted")
}

func TestARestartIsARetryEvenIfTheKubeletHasDroppedTheLastState(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for want, first := range map[string]sim.PodChange{"retrying:1": l.Exits("main", 1), "retrying:Restarted": sim.Runs("main")} {
		job := l.Start(l.NextVersion(), func(job *batchv1.Job) { job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure })
		pod := l.NewPod(job, first, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning })
		l.SendPod(watch.Modified, pod, l.Exits("main", 0), func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount = 1 })
		l.Want(want)
	}
}

func TestRetriesOfThousandsOfPodsAreThrottled(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{LogLines: 5}, sim.Epoch)
	job, fetches := l.Start("a"), 0
	for i := range 3000 {
		l.SendPod(watch.Modified, l.NewPod(job), l.Exits("main", int32(1+i/1000)))
		l.Pass(50 * time.Millisecond)
		if i%10 == 0 {
			tails := l.TakeLogs().Tails
			for _, tail := range tails {
				fetches++
				l.Collect(l.ObserveTail(tail, "text", l.Now))
			}
		}
	}
	l.Pass(time.Hour)
	if last := l.Notices[len(l.Notices)-1]; len(l.Notices) < 5 || len(l.Notices) > 9 || *last.Data.Cause.ExitCode != 3 {
		t.Errorf("%d events in 150 s, the last with %+v", len(l.Notices), last.Data.Cause)
	}
	if kept := len(l.Snapshot().Pods["a"].Failures); fetches > 300 || kept > 6 {
		t.Errorf("%d logs were fetched, and %d failures are kept", fetches, kept)
	}
}

// The kubelet counts a restart for a running container that it has removed, even where it restarts nothing.
func TestAContainerThatTheKubeletHasLostIsNoRetry(t *testing.T) {
	lost := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}}
	for _, now := range []sim.PodChange{sim.Waits("ContainerCreating"), sim.In("main", lost)} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a")
		l.SendPod(watch.Modified, l.NewPod(job, sim.Runs("main")), now, func(pod *corev1.Pod) {
			pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "Evicted"
			pod.Status.ContainerStatuses[0].RestartCount, pod.Status.ContainerStatuses[0].LastTerminationState = 1, lost
		})
		l.FailJob(job, sim.OverLimit)
		l.Want("failed:Evicted")
	}
}
