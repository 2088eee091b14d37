package rules_test

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func outOfMemory(l *sim.Leader, code int32) *corev1.ContainerStateTerminated {
	return &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: code, FinishedAt: l.Stamp()}
}

func hidesOOM(l *sim.Leader) sim.PodChange {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("32Mi")}
		sim.In("main", corev1.ContainerState{Terminated: outOfMemory(l, 0)})(pod)
	}
}

func wantOOMSuccess(l *sim.Leader, pod *corev1.Pod) {
	l.Helper()
	got := l.Want("succeeded:0").Data
	if got.Anomaly != "oom" || got.Severity != event.SeverityWarning || got.Cause.Pod != pod.Name || got.Cause.MemoryLimit != "32Mi" ||
		!strings.HasSuffix(got.Summary, "; container main ran out of memory (limit 32Mi), though it exited with code 0") {
		l.Errorf("got %+v with %+v", got, got.Cause)
	}
}

func TestASuccessSaysThatAContainerRanOutOfMemory(t *testing.T) {
	t.Run("in an earlier Pod, before a failover", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", sim.Annotated("min-duration", "1h"))
		pod := l.NewPod(job, hidesOOM(l))
		l.Restart(time.Second)
		l.CatchUp()
		l.NewPod(job, l.Exits("main", 0))
		l.SucceedWith(job, 1)
		wantOOMSuccess(l, pod)
	})
	t.Run("when the watch on Pods lags", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a")
		pod := l.NewPod(job, sim.Runs("main"))
		l.SucceedWith(job, 1)
		l.Pass(time.Second)
		l.SendPod(watch.Modified, pod, hidesOOM(l))
		wantOOMSuccess(l, pod)
	})
	t.Run("when only a list shows the Pod", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a")
		pod := l.NewPod(job, hidesOOM(l))
		l = firstList(t, l.Now, job, pod)
		l.SucceedWith(job, 1)
		wantOOMSuccess(l, pod)
	})
}

func TestASuccessAfterAnAttemptThatRanOutOfMemoryIsPlain(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, sim.In("main", corev1.ContainerState{Terminated: outOfMemory(l, 137)}))
	l.NewPod(job, l.Exits("main", 0))
	l.SucceedWith(job, 1)
	if got := l.Want("retrying:137 succeeded").Data; got.Anomaly != "" || got.Severity != event.SeverityInfo {
		t.Errorf("got %+v", got)
	}
}

func TestASuccessIsPlainThoughANativeSidecarRanOutOfMemory(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, sidecarRuns(l, true), l.Exits("main", 0), func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Terminated: outOfMemory(l, 0)}
	})
	l.SucceedWith(job, 1)
	l.WantSeverity("succeeded", event.SeverityInfo)
}

func TestASuccessWaitsOnlyBrieflyForItsPods(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, sim.Runs("main"))
	l.SucceedWith(job, 1)
	l.WantAfter(2*time.Second, "succeeded")
}

func TestAnInitContainerThatRanOutOfMemoryHasFailedWhateverItsCode(t *testing.T) {
	ends := func(l *sim.Leader, ended *corev1.ContainerStateTerminated) sim.PodChange {
		return func(pod *corev1.Pod) {
			initializes(l, "fetch")(pod)
			pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Terminated: ended}
		}
	}
	t.Run("so the Job fails for it", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", onFailure, ownInit("fetch"))
		l.SendPod(watch.Deleted, l.NewPod(job, ends(l, outOfMemory(l, 0))))
		l.FailJob(job, batchv1.JobReasonBackoffLimitExceeded)
		if got := l.Want("failed:0").Data.Summary; !strings.HasSuffix(got, "init container fetch ran out of memory") {
			t.Error(got)
		}
	})
	t.Run("so a Pod that restarts nothing hangs", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		l.NewPod(l.Start("a", ownInit("fetch")), ends(l, outOfMemory(l, 0)))
		if got := l.WantAfter(sim.Grace, "stuck:ContainerCreating").Data; got.Cause.Reason != "OOMKilled" || !strings.Contains(got.Summary, "init container fetch ran out of memory") {
			t.Errorf("got %q with %+v", got.Summary, got.Cause)
		}
	})
	t.Run("unlike one that has completed", func(t *testing.T) {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := l.Start("a", onFailure, ownInit("fetch"))
		l.SendPod(watch.Deleted, l.NewPod(job, ends(l, &corev1.ContainerStateTerminated{Reason: "Completed"})))
		l.FailJob(job, batchv1.JobReasonBackoffLimitExceeded)
		l.Want("failed:Deleted")
	})
}
