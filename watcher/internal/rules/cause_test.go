package rules_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestAVerdictWaitsUpToTwoSecondsForItsCause(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	late, never, other := l.Start("late"), l.Start("never"), l.Start("other")
	pod := l.NewPod(late, sim.Runs("main"))
	l.FailJob(late, sim.OverLimit)
	l.SendJob(watch.Deleted, late)
	l.FailJob(never, sim.OverLimit)
	l.SendJob(watch.Modified, other, sim.CompleteAt(1))
	l.Want("succeeded")

	l.Pass(time.Second)
	l.SendPod(watch.Modified, pod, l.Exits("main", 3))
	l.Want("failed:3 deleted")
	l.WantAfter(time.Second, "failed")
	if len(l.Snapshot().Jobs)+len(l.Snapshot().Pods) != 0 {
		t.Errorf("left behind: %v and %v", l.Snapshot().Jobs, l.Snapshot().Pods)
	}
}

func TestAVerdictDoesNotWaitWhereNoCauseCanCome(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.FailJob(l.Start("elsewhere", func(job *batchv1.Job) { job.Spec.ManagedBy = new("example.com/other") }), sim.OverLimit)
	l.Want("failed")
	l.SetFeed("", rules.PodFeed, rules.Refused, l.Now)
	l.FailJob(l.Start("unreadable"), sim.OverLimit)
	l.Want("failed")
}

func TestADeadlinesHintIsForWhatBlockedTheJob(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for hint, state := range map[string][]sim.PodChange{
		"imagePullSecrets":      {sim.Waits("ErrImagePull")},
		"If mesh is a sidecar":  {sim.Runs("mesh"), l.Exits("main", 0)},
		"activeDeadlineSeconds": {sim.Runs("main")},
	} {
		job := l.Start(l.NextVersion())
		l.SendPod(watch.Deleted, l.NewPod(job, state...))
		l.FailJob(job, batchv1.JobReasonDeadlineExceeded)
		if got := l.Want("failed:DeadlineExceeded").Data.Cause.Hint; !strings.Contains(got, hint) {
			t.Errorf("got %q, want %q in it", got, hint)
		}
	}
}

func TestThePodThatAFailurePolicyNamesIsBlamed(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	named, other := l.NewPod(job), l.NewPod(job)
	l.SendPod(watch.Modified, named, l.Exits("main", 42))
	l.SendPod(watch.Modified, other, l.Exits("main", 1))
	l.SendJob(watch.Modified, job, sim.FailedAt(1), func(job *batchv1.Job) {
		job.Status.Conditions[0].Message = "Container main for pod ns/" + named.Name + " failed with exit code 42 matching FailJob rule at index 0"
	})
	l.Want("failed:42")
}

func TestTheLastAttemptIsTheCause(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.SendPod(watch.Modified, l.NewPod(job), l.Exits("main", 1))
	l.Pass(10 * time.Second)
	second := l.NewPod(job, sim.Runs("main"))
	l.Want("retrying:1")
	l.FailJob(job, sim.OverLimit)
	l.SendPod(watch.Modified, second, l.Exits("main", 2))
	l.Want("failed:2")
}

func TestOfSeveralContainersTheFirstToFailIsBlamed(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for name, gap := range map[string]time.Duration{"later": time.Minute, "same-second": 0} {
		job := l.Start(name)
		pod := l.NewPod(job, sim.Runs("helper"), l.Exits("main", 3))
		pod.Spec.Containers[0], pod.Spec.Containers[1] = pod.Spec.Containers[1], pod.Spec.Containers[0]
		l.Pass(gap)
		l.SendPod(watch.Modified, pod, l.Exits("helper", 143))
		l.Notices = l.Notices[:l.Checked] // the helper is a sidecar that hung meanwhile
		l.FailJob(job, sim.OverLimit)
		l.Want("failed:3")
	}
}

func TestALogTailIsWaitedForButNeverMadeUp(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{LogLines: 5}, sim.Epoch)
	for _, answer := range []string{"the last line", "", "none in time"} {
		job := l.Start(l.NextVersion())
		l.NewPod(job, l.Exits("main", 1))
		l.FailJob(job, sim.OverLimit)
		tails := l.TakeLogs().Tails
		l.Want("")
		if answer == "none in time" {
			answer = ""
			l.Pass(2 * time.Second)
		} else {
			l.Collect(l.ObserveTail(tails[0], answer, l.Now))
		}
		if got := l.Want("failed:1").Data.Cause.LogTail; got != answer {
			t.Errorf("got %q, want %q", got, answer)
		}
	}
}

func TestNoCauseMakesAnEventOver64KiB(t *testing.T) {
	l, huge := sim.NewLeader(t, config.Watch{LogLines: 5}, sim.Epoch), strings.Repeat("<", 100_000)
	job := l.Start("a", func(job *batchv1.Job) {
		job.Labels = map[string]string{}
		for i := range 5000 {
			job.Labels[fmt.Sprint("label-", i)] = "value"
		}
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: huge, Kind: huge, Name: huge, Controller: new(true)}}
	})
	l.NewPod(job, l.Exits("main", 1), func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State.Terminated.Message = huge })
	tails := l.TakeLogs().Tails
	l.Collect(l.ObserveTail(tails[0], huge[:4096], l.Now))
	l.SendJob(watch.Modified, job, sim.FailedAt(1), func(job *batchv1.Job) { job.Status.Conditions[0].Message = huge })
	e := l.Want("failed:1")
	if body, _ := json.Marshal(e); len(body) > 64<<10 || !e.Data.Truncated || e.Data.Cause.LogTail == "" {
		t.Errorf("it has %d bytes, and truncated is %t", len(body), e.Data.Truncated)
	}
}
