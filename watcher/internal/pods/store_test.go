package pods_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestAfterARestartTheLogIsFetchedAgainFromTheRunThatFailed(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{LogLines: 5}, sim.Epoch)
	job := l.Start("a", func(job *batchv1.Job) { job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure })
	pod := l.NewPod(job, l.Exits("main", 1), func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning })
	tails := l.TakeLogs().Tails
	l.Collect(l.ObserveTail(tails[0], "the next run's", l.Now))
	failed := pod.Status.ContainerStatuses[0].State
	l.SendPod(watch.Modified, pod, sim.Runs("main"), func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].RestartCount, pod.Status.ContainerStatuses[0].LastTerminationState = 1, failed
	})
	tails = l.TakeLogs().Tails
	if len(tails) != 1 || !tails[0].Previous {
		t.Fatalf("the orders are %+v", tails)
	}
	l.Collect(l.ObserveTail(tails[0], "the failed run's", l.Now))
	if got := l.Want("retrying:1").Data; got.Cause.LogTail != "the failed run's" || got.Job.Restarts != 1 {
		t.Errorf("got %+v after %d restarts", got.Cause, got.Job.Restarts)
	}
}

func TestASnapshotIsLeftAloneByWhatFollows(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	pod := l.NewPod(job, sim.Waits("ErrImagePull"))
	snapshot := l.Snapshot()
	before, _ := json.Marshal(snapshot)
	l.Pass(time.Hour)
	l.SendPod(watch.Modified, pod, l.Exits("main", 1))
	l.NewPod(job)
	if after, _ := json.Marshal(snapshot); string(after) != string(before) {
		t.Errorf("it was %s\nand is %s", before, after)
	}
}

func TestTheIndexThatFailedForGoodIsBlamedLongAfter(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, sim.OfIndex(4), l.Exits("main", 44))
	l.SendJob(watch.Modified, job, func(job *batchv1.Job) { job.Status.FailedIndexes = new("3-5") })
	for index := 10; index < 30; index++ {
		l.Pass(time.Second)
		l.NewPod(job, sim.OfIndex(index), l.Exits("main", 1))
	}
	l.FailJob(job, batchv1.JobReasonFailedIndexes)
	if got := l.Want("failed:44").Data; got.Cause.FailedIndexes != "3-5" || !strings.Contains(got.Summary, "indexes 3-5 failed") {
		t.Errorf("got %+v", got)
	}
}

func TestAFirstListOfPodsIsNoNewsButGivesCauses(t *testing.T) {
	before := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := before.Start("a")
	failed := before.NewPod(job, before.Exits("main", 7))
	before.Pass(time.Minute)
	running := before.NewPod(job, sim.Runs("main"))

	l := &sim.Leader{T: t, Now: sim.Epoch.Add(time.Hour), Version: 100}
	l.Begin(state.State{})
	jobs, pods := l.ListJobs(""), l.ListPods("")
	jobs.Add([]*state.Job{workload.FromJob(job, nil)})
	l.Collect(jobs.Finish(l.NextVersion(), nil, l.Now))
	pods.Add([]diagnose.Observation{diagnose.Read(running, false), diagnose.Read(failed, false)})
	l.Collect(pods.Finish(l.NextVersion(), l.Now))
	l.CatchUp()
	l.Pass(time.Hour)
	l.Want("")
	l.SendPod(watch.Deleted, running)
	l.FailJob(job, sim.OverLimit)
	l.Want("failed:7")
}

func TestPodsOfFinishedOrUnknownJobsAreNotKept(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for i := range 500 {
		l.NewPod(sim.NewJob(fmt.Sprint("never-seen-", i)), l.Exits("main", 1))
		job := l.Start(fmt.Sprint("done-", i), sim.CompleteAt(i))
		l.NewPod(job, l.Exits("main", 1))
		l.NewPod(job, func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "ReplicaSet" })
		l.Pass(time.Second)
	}
	if len(l.Snapshot().Pods) > 61 {
		t.Errorf("the Pods of %d Jobs are kept, want the last minute's at most", len(l.Snapshot().Pods))
	}
}

func TestSavedLogTextStaysInOnceLogsAreOff(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{LogLines: 5}, sim.Epoch)
	job := l.Start("a")
	l.NewPod(job, l.Exits("main", 1), func(pod *corev1.Pod) {
		pod.Spec.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
		pod.Status.ContainerStatuses[0].State.Terminated.Message = "PRINTED"
	})
	tails := l.TakeLogs().Tails
	l.Collect(l.ObserveTail(tails[0], "PRINTED", l.Now))
	l.Settings.LogLines = 0
	l.Restart(0)
	l.FailJob(job, sim.OverLimit)
	if body, _ := json.Marshal(l.Want("failed:1")); strings.Contains(string(body), "PRINTED") {
		t.Errorf("got %s", body)
	}
}

func TestPrintedProgressDoesNotGoBackWhenALogIsReadAgain(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{ProgressFromLogs: true}, sim.Epoch)
	l.NewPod(l.Start("a"), sim.Runs("main"))
	for _, done := range []int64{1, 2, 1, 2} {
		l.Collect(l.ObservePrinted("a", state.Printed{Progress: event.Progress{Done: done, Total: 9}, At: sim.Epoch.Add(time.Duration(done))}, l.Now))
		l.Pass(time.Minute)
	}
	l.Want("progress:1 progress:2")
}

func TestAPodThatIsNoLongerTheJobsDoesNotMakeItStuck(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.NewPod(l.Start("vanishes"), sim.Waits("ErrImagePull"))
	l.Collect(l.ListPods("").Finish(l.NextVersion(), l.Now))
	l.SendPod(watch.Modified, l.NewPod(l.Start("releases"), sim.Waits("ErrImagePull")), func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	l.WantAfter(time.Hour, "")
}
