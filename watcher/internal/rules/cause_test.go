package evaluator_test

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
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const overLimit = batchv1.JobReasonBackoffLimitExceeded

func TestAVerdictWaitsUpToTwoSecondsForItsCause(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	late, never, other := l.start("late"), l.start("never"), l.start("other")
	pod := l.newPod(late, runs("main"))
	l.fail(late, overLimit)
	l.sendJob(watch.Deleted, late)
	l.fail(never, overLimit)
	l.sendJob(watch.Modified, other, completeAt(1))
	l.want("succeeded")

	l.pass(time.Second)
	l.sendPod(watch.Modified, pod, l.exits("main", 3))
	l.want("failed:3 deleted")
	l.wantAfter(time.Second, "failed")
	if len(l.Snapshot().Jobs)+len(l.Snapshot().Pods) != 0 {
		t.Errorf("left behind: %v and %v", l.Snapshot().Jobs, l.Snapshot().Pods)
	}
}

func TestAVerdictDoesNotWaitWhereNoCauseCanCome(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	l.fail(l.start("elsewhere", func(job *batchv1.Job) { job.Spec.ManagedBy = new("example.com/other") }), overLimit)
	l.want("failed")
	l.SetFeed("", rules.PodFeed, rules.Refused, l.now)
	l.fail(l.start("unreadable"), overLimit)
	l.want("failed")
}

func TestAWaitingVerdictSurvivesTheLeaderAndARelist(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.fail(job, overLimit)
	l.sendJob(watch.Deleted, job)
	l.restart(time.Hour)
	l.collect(l.ListJobs("").Finish(l.next(), nil, l.now))
	l.wantAfter(2*time.Second, "failed deleted")
}

func TestAWaitingVerdictComesBeforeTheNextJobOfItsName(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.fail(job, overLimit)
	l.sendJob(watch.Deleted, job)
	l.sendJob(watch.Added, newJob("b", startedAt(1), func(job *batchv1.Job) { job.Name = "a" }))
	l.want("failed deleted started")
}

func TestAVerdictThatGoesOutDuringAListIsNotRepeated(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.fail(job, overLimit)
	for range 2 {
		listing := l.ListJobs("")
		listing.Add([]*state.Job{workload.FromJob(job, nil)})
		l.pass(time.Minute)
		l.collect(listing.Finish(l.next(), nil, l.now))
	}
	l.want("failed")
}

func TestARestartIsOneRetryHoweverOftenItIsSeen(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	restarted := func(pod *corev1.Pod) {
		pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		status := &pod.Status.ContainerStatuses[0]
		status.RestartCount, status.LastTerminationState.Terminated = 1, &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: *at(0)}
	}
	first := l.newPod(job, runs("main"), restarted)
	for range 9 {
		l.newPod(job, runs("main"), restarted)
	}
	l.pass(time.Hour)
	l.want(strings.TrimSpace(strings.Repeat("retrying:1 ", 6)))
	l.sendPod(watch.Modified, first)
	l.wantAfter(time.Hour, "")
}

func TestADeadlinesHintIsForWhatHeldTheJobUp(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for hint, state := range map[string][]podChange{
		"imagePullSecrets":      {waits("ErrImagePull")},
		"If mesh is a sidecar":  {runs("mesh"), l.exits("main", 0)},
		"activeDeadlineSeconds": {runs("main")},
	} {
		job := l.start(l.next())
		l.sendPod(watch.Deleted, l.newPod(job, state...))
		l.fail(job, batchv1.JobReasonDeadlineExceeded)
		if got := l.want("failed:DeadlineExceeded").Data.Cause.Hint; !strings.Contains(got, hint) {
			t.Errorf("got %q, want %q in it", got, hint)
		}
	}
}

func TestThePodThatAFailurePolicyNamesIsBlamed(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	named, other := l.newPod(job), l.newPod(job)
	l.sendPod(watch.Modified, named, l.exits("main", 42))
	l.sendPod(watch.Modified, other, l.exits("main", 1))
	l.sendJob(watch.Modified, job, failedAt(1), func(job *batchv1.Job) {
		job.Status.Conditions[0].Message = "Container main for pod ns/" + named.Name + " failed with exit code 42 matching FailJob rule at index 0"
	})
	l.want("failed:42")
}

func TestAPodThatSomeoneDeletesIsARetryOnceItIsReplaced(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.sendPod(watch.Deleted, l.newPod(job, runs("main")))
	l.wantAfter(10*time.Second, "")
	l.newPod(job)
	l.want("retrying:Deleted")
}

func TestAfterARestartTheLogIsFetchedAgainFromTheRunThatFailed(t *testing.T) {
	l := newLive(t, config.Watch{LogLines: 5}, epoch)
	job := l.start("a", func(job *batchv1.Job) { job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure })
	pod := l.newPod(job, l.exits("main", 1), func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning })
	tails := l.takeLogs().Tails
	l.collect(l.ObserveTail(tails[0], "the next run's", l.now))
	failed := pod.Status.ContainerStatuses[0].State
	l.sendPod(watch.Modified, pod, runs("main"), func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].RestartCount, pod.Status.ContainerStatuses[0].LastTerminationState = 1, failed
	})
	tails = l.takeLogs().Tails
	if len(tails) != 1 || !tails[0].Previous {
		t.Fatalf("the orders are %+v", tails)
	}
	l.collect(l.ObserveTail(tails[0], "the failed run's", l.now))
	if got := l.want("retrying:1").Data; got.Cause.LogTail != "the failed run's" || got.Job.Restarts != 1 {
		t.Errorf("got %+v after %d restarts", got.Cause, got.Job.Restarts)
	}
}

func TestARestartIsARetryEvenIfTheKubeletHasDroppedTheLastState(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for want, first := range map[string]podChange{"retrying:1": l.exits("main", 1), "retrying:Restarted": runs("main")} {
		job := l.start(l.next(), func(job *batchv1.Job) { job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure })
		pod := l.newPod(job, first, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning })
		l.sendPod(watch.Modified, pod, l.exits("main", 0), func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount = 1 })
		l.want(want)
	}
}

func TestASnapshotIsLeftAloneByWhatFollows(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	pod := l.newPod(job, waits("ErrImagePull"))
	snapshot := l.Snapshot()
	before, _ := json.Marshal(snapshot)
	l.pass(time.Hour)
	l.sendPod(watch.Modified, pod, l.exits("main", 1))
	l.newPod(job)
	if after, _ := json.Marshal(snapshot); string(after) != string(before) {
		t.Errorf("it was %s\nand is %s", before, after)
	}
}

func TestTheLastAttemptIsTheCause(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.sendPod(watch.Modified, l.newPod(job), l.exits("main", 1))
	l.pass(10 * time.Second)
	second := l.newPod(job, runs("main"))
	l.want("retrying:1")
	l.fail(job, overLimit)
	l.sendPod(watch.Modified, second, l.exits("main", 2))
	l.want("failed:2")
}

func TestOfSeveralContainersTheFirstToFailIsBlamed(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for name, gap := range map[string]time.Duration{"later": time.Minute, "same-second": 0} {
		job := l.start(name)
		pod := l.newPod(job, runs("helper"), l.exits("main", 3))
		pod.Spec.Containers[0], pod.Spec.Containers[1] = pod.Spec.Containers[1], pod.Spec.Containers[0]
		l.pass(gap)
		l.sendPod(watch.Modified, pod, l.exits("helper", 143))
		l.notices = l.notices[:l.checked] // the helper is a sidecar that hung meanwhile
		l.fail(job, overLimit)
		l.want("failed:3")
	}
}

func ofIndex(index int) podChange {
	return func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, fmt.Sprint(index))
	}
}

func TestTheIndexThatFailedForGoodIsBlamedLongAfter(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a")
	l.newPod(job, ofIndex(4), l.exits("main", 44))
	l.sendJob(watch.Modified, job, func(job *batchv1.Job) { job.Status.FailedIndexes = new("3-5") })
	for index := 10; index < 30; index++ {
		l.pass(time.Second)
		l.newPod(job, ofIndex(index), l.exits("main", 1))
	}
	l.fail(job, batchv1.JobReasonFailedIndexes)
	if got := l.want("failed:44").Data; got.Cause.FailedIndexes != "3-5" || !strings.Contains(got.Summary, "indexes 3-5 failed") {
		t.Errorf("got %+v", got)
	}
}

func TestRetriesOfThousandsOfPodsAreThrottled(t *testing.T) {
	l := newLive(t, config.Watch{LogLines: 5}, epoch)
	job, fetches := l.start("a"), 0
	for i := range 3000 {
		l.sendPod(watch.Modified, l.newPod(job), l.exits("main", int32(1+i/1000)))
		l.pass(50 * time.Millisecond)
		if i%10 == 0 {
			tails := l.takeLogs().Tails
			for _, tail := range tails {
				fetches++
				l.collect(l.ObserveTail(tail, "text", l.now))
			}
		}
	}
	l.pass(time.Hour)
	if last := l.notices[len(l.notices)-1]; len(l.notices) < 5 || len(l.notices) > 9 || *last.Data.Cause.ExitCode != 3 {
		t.Errorf("%d events in 150 s, the last with %+v", len(l.notices), last.Data.Cause)
	}
	if kept := len(l.Snapshot().Pods["a"].Failures); fetches > 300 || kept > 6 {
		t.Errorf("%d logs were fetched, and %d failures are kept", fetches, kept)
	}
}

func TestAFirstListOfPodsIsNoNewsButGivesCauses(t *testing.T) {
	before := newLive(t, config.Watch{}, epoch)
	job := before.start("a")
	failed := before.newPod(job, before.exits("main", 7))
	before.pass(time.Minute)
	running := before.newPod(job, runs("main"))

	l := &live{T: t, now: epoch.Add(time.Hour), version: 100}
	l.begin(state.State{})
	jobs, pods := l.ListJobs(""), l.ListPods("")
	jobs.Add([]*state.Job{workload.FromJob(job, nil)})
	l.collect(jobs.Finish(l.next(), nil, l.now))
	pods.Add([]diagnose.Observation{diagnose.Read(running, false), diagnose.Read(failed, false)})
	l.collect(pods.Finish(l.next(), l.now))
	l.catchUp()
	l.pass(time.Hour)
	l.want("")
	l.sendPod(watch.Deleted, running)
	l.fail(job, overLimit)
	l.want("failed:7")
}

func TestPodsOfFinishedOrUnknownJobsAreNotKept(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for i := range 500 {
		l.newPod(newJob(fmt.Sprint("never-seen-", i)), l.exits("main", 1))
		job := l.start(fmt.Sprint("done-", i), completeAt(i))
		l.newPod(job, l.exits("main", 1))
		l.newPod(job, func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "ReplicaSet" })
		l.pass(time.Second)
	}
	if len(l.Snapshot().Pods) > 61 {
		t.Errorf("the Pods of %d Jobs are kept, want the last minute's at most", len(l.Snapshot().Pods))
	}
}

func TestALogTailIsWaitedForButNeverMadeUp(t *testing.T) {
	l := newLive(t, config.Watch{LogLines: 5}, epoch)
	for _, answer := range []string{"the last line", "", "none in time"} {
		job := l.start(l.next())
		l.newPod(job, l.exits("main", 1))
		l.fail(job, overLimit)
		tails := l.takeLogs().Tails
		l.want("")
		if answer == "none in time" {
			answer = ""
			l.pass(2 * time.Second)
		} else {
			l.collect(l.ObserveTail(tails[0], answer, l.now))
		}
		if got := l.want("failed:1").Data.Cause.LogTail; got != answer {
			t.Errorf("got %q, want %q", got, answer)
		}
	}
}

func TestSavedLogTextStaysInOnceLogsAreOff(t *testing.T) {
	l := newLive(t, config.Watch{LogLines: 5}, epoch)
	job := l.start("a")
	l.newPod(job, l.exits("main", 1), func(pod *corev1.Pod) {
		pod.Spec.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
		pod.Status.ContainerStatuses[0].State.Terminated.Message = "PRINTED"
	})
	tails := l.takeLogs().Tails
	l.collect(l.ObserveTail(tails[0], "PRINTED", l.now))
	l.settings.LogLines = 0
	l.restart(0)
	l.fail(job, overLimit)
	if body, _ := json.Marshal(l.want("failed:1")); strings.Contains(string(body), "PRINTED") {
		t.Errorf("got %s", body)
	}
}

func TestNoCauseMakesAnEventOver64KiB(t *testing.T) {
	l, huge := newLive(t, config.Watch{LogLines: 5}, epoch), strings.Repeat("<", 100_000)
	job := l.start("a", func(job *batchv1.Job) {
		job.Labels = map[string]string{}
		for i := range 5000 {
			job.Labels[fmt.Sprint("label-", i)] = "value"
		}
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: huge, Kind: huge, Name: huge, Controller: new(true)}}
	})
	l.newPod(job, l.exits("main", 1), func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State.Terminated.Message = huge })
	tails := l.takeLogs().Tails
	l.collect(l.ObserveTail(tails[0], huge[:4096], l.now))
	l.sendJob(watch.Modified, job, failedAt(1), func(job *batchv1.Job) { job.Status.Conditions[0].Message = huge })
	e := l.want("failed:1")
	if body, _ := json.Marshal(e); len(body) > 64<<10 || !e.Data.Truncated || e.Data.Cause.LogTail == "" {
		t.Errorf("it has %d bytes, and truncated is %t", len(body), e.Data.Truncated)
	}
}

// The kubelet counts a restart for a running container that it has removed, even where it restarts nothing.
func TestAContainerThatTheKubeletHasLostIsNoRetry(t *testing.T) {
	lost := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}}
	for _, now := range []podChange{waits("ContainerCreating"), in("main", lost)} {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a")
		l.sendPod(watch.Modified, l.newPod(job, runs("main")), now, func(pod *corev1.Pod) {
			pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "Evicted"
			pod.Status.ContainerStatuses[0].RestartCount, pod.Status.ContainerStatuses[0].LastTerminationState = 1, lost
		})
		l.fail(job, overLimit)
		l.want("failed:Evicted")
	}
}
