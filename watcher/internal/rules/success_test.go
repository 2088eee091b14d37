package evaluator_test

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
)

func (l *live) outOfMemory(code int32) *corev1.ContainerStateTerminated {
	return &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: code, FinishedAt: l.stamp()}
}

func (l *live) hidesOOM() podChange {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("32Mi")}
		in("main", corev1.ContainerState{Terminated: l.outOfMemory(0)})(pod)
	}
}

func (l *live) wantOOMSuccess(pod *corev1.Pod) {
	l.Helper()
	got := l.want("succeeded:0").Data
	if got.Anomaly != "oom" || got.Severity != event.SeverityWarning || got.Cause.Pod != pod.Name || got.Cause.MemoryLimit != "32Mi" ||
		!strings.HasSuffix(got.Summary, "; container main ran out of memory (limit 32Mi), though it exited with code 0") {
		l.Errorf("got %+v with %+v", got, got.Cause)
	}
}

func TestASuccessSaysThatAContainerRanOutOfMemory(t *testing.T) {
	t.Run("in an earlier Pod, before a failover", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", annotated("min-duration", "1h"))
		pod := l.newPod(job, l.hidesOOM())
		l.restart(time.Second)
		l.catchUp()
		l.newPod(job, l.exits("main", 0))
		l.succeedWith(job, 1)
		l.wantOOMSuccess(pod)
	})
	t.Run("when the watch on Pods lags", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a")
		pod := l.newPod(job, runs("main"))
		l.succeedWith(job, 1)
		l.pass(time.Second)
		l.sendPod(watch.Modified, pod, l.hidesOOM())
		l.wantOOMSuccess(pod)
	})
	t.Run("when only a list shows the Pod", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a")
		pod := l.newPod(job, l.hidesOOM())
		l = firstList(t, l.now, job, pod)
		l.succeedWith(job, 1)
		l.wantOOMSuccess(pod)
	})
}

func TestASuccessAfterAnAttemptThatRanOutOfMemoryIsPlain(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.newPod(job, in("main", corev1.ContainerState{Terminated: l.outOfMemory(137)}))
	l.newPod(job, l.exits("main", 0))
	l.succeedWith(job, 1)
	if got := l.want("retrying:137 succeeded").Data; got.Anomaly != "" || got.Severity != event.SeverityInfo {
		t.Errorf("got %+v", got)
	}
}

func TestASuccessIsPlainThoughANativeSidecarRanOutOfMemory(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.newPod(job, l.sidecarRuns(true), l.exits("main", 0), func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Terminated: l.outOfMemory(0)}
	})
	l.succeedWith(job, 1)
	l.wantSeverity("succeeded", event.SeverityInfo)
}

func TestASuccessWaitsOnlyBrieflyForItsPods(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.newPod(job, runs("main"))
	l.succeedWith(job, 1)
	l.wantAfter(2*time.Second, "succeeded")
}

func TestAnInitContainerThatRanOutOfMemoryHasFailedWhateverItsCode(t *testing.T) {
	ends := func(l *live, ended *corev1.ContainerStateTerminated) podChange {
		return func(pod *corev1.Pod) {
			l.initializes("fetch")(pod)
			pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Terminated: ended}
		}
	}
	t.Run("so the Job fails for it", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", onFailure, ownInit("fetch"))
		l.sendPod(watch.Deleted, l.newPod(job, ends(l, l.outOfMemory(0))))
		l.fail(job, batchv1.JobReasonBackoffLimitExceeded)
		if got := l.want("failed:0").Data.Summary; !strings.HasSuffix(got, "init container fetch ran out of memory") {
			t.Error(got)
		}
	})
	t.Run("so a Pod that restarts nothing hangs", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		l.newPod(l.start("a", ownInit("fetch")), ends(l, l.outOfMemory(0)))
		if got := l.wantAfter(grace, "stuck:ContainerCreating").Data; got.Cause.Reason != "OOMKilled" || !strings.Contains(got.Summary, "init container fetch ran out of memory") {
			t.Errorf("got %q with %+v", got.Summary, got.Cause)
		}
	})
	t.Run("unlike one that has completed", func(t *testing.T) {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", onFailure, ownInit("fetch"))
		l.sendPod(watch.Deleted, l.newPod(job, ends(l, &corev1.ContainerStateTerminated{Reason: "Completed"})))
		l.fail(job, batchv1.JobReasonBackoffLimitExceeded)
		l.want("failed:Deleted")
	})
}
