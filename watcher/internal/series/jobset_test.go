package series_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

const restartWait = 30 * time.Second

// startChildren creates the two Jobs of one attempt of the JobSet train.
func startChildren(l *sim.Leader, jobSet types.UID, attempt int) (first, second *batchv1.Job) {
	return startChild(l, jobSet, 0, attempt), startChild(l, jobSet, 1, attempt)
}

func startChild(l *sim.Leader, jobSet types.UID, index, attempt int, changes ...sim.JobChange) *batchv1.Job {
	return l.StartJob(sim.Named("train-workers-"+strconv.Itoa(index)), func(job *batchv1.Job) {
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "jobset.x-k8s.io/v1alpha2", Kind: "JobSet", Name: "train", UID: jobSet, Controller: new(true)}}
		job.Labels = map[string]string{
			"jobset.sigs.k8s.io/jobset-name": "train", "jobset.sigs.k8s.io/jobset-uid": string(jobSet), "jobset.sigs.k8s.io/replicatedjob-name": "workers",
			"jobset.sigs.k8s.io/job-index": strconv.Itoa(index), "jobset.sigs.k8s.io/restart-attempt": strconv.Itoa(attempt),
		}
	}, sim.All(changes...))
}

// deleteInForeground deletes as the JobSet controller does.
func deleteInForeground(l *sim.Leader, jobs ...*batchv1.Job) {
	for _, kind := range []watch.EventType{watch.Modified, watch.Deleted} {
		for _, job := range jobs {
			l.SendJob(kind, job, func(job *batchv1.Job) { job.DeletionTimestamp = new(l.Stamp()) })
		}
	}
}

func wantAlarms(l *sim.Leader, want ...event.Type) {
	l.Helper()
	var got []event.Type
	for _, n := range l.Notices {
		if n.Data.Severity != event.SeverityInfo {
			got = append(got, n.Type)
		}
	}
	if !slices.Equal(got, want) {
		l.Fatalf("the events above info are %v, want %v", got, want)
	}
}

func TestAJobSetsRestartsAreNoAlarmUntilTheThirdFailure(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	first, second := startChildren(l, "one", 0)
	for attempt := 1; attempt <= 2; attempt++ {
		l.FailJob(first, sim.OverLimit)
		l.Pass(15 * time.Second) // the controller is slow on a busy cluster
		deleteInForeground(l, first, second)
		l.Pass(30 * time.Second) // BlockingRecreate waits for the old Pods
		l.FailOver()
		l.Want("aborted deleted")
		second = startChild(l, "one", 1, attempt)
		l.WantSeries("failed deleted", 0, time.Time{})
		first = startChild(l, "one", 0, attempt)
	}
	wantAlarms(l)
	for attempt := 3; attempt <= 4; attempt++ {
		l.FailJob(first, sim.OverLimit)
		l.WantSeries("failed", 1, time.Time{})
		deleteInForeground(l, first, second)
		l.Want("aborted deleted deleted")
		first, second = startChildren(l, "one", attempt)
	}
	wantAlarms(l, event.JobFailed, event.JobFailed)
	l.Succeed(second)
	l.WantSeries("succeeded", 0, l.Now)
}

func TestAJobSetThatRestartsOneJobIsNoAlarm(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	first, _ := startChildren(l, "one", 0)
	l.FailJob(first, sim.OverLimit)
	deleteInForeground(l, first)
	startChild(l, "one", 0, 0, func(job *batchv1.Job) { job.Labels["jobset.sigs.k8s.io/job-restart-attempt"] = "1" })
	l.WantSeries("failed deleted", 0, time.Time{})
	wantAlarms(l)
}

func TestAJobSetThatFailsIsOneFailureThatNoSiblingHides(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	first, second := startChildren(l, "one", 0)
	l.FailJob(first, sim.OverLimit)
	l.WantAfter(restartWait, "failed")
	l.FailOver()
	l.Succeed(second)
	l.WantSeries("succeeded", 1, time.Time{})

	first, second = startChildren(l, "two", 0)
	l.Succeed(second)
	l.FailJob(first, sim.OverLimit)
	l.Pass(restartWait)
	l.WantSeries("succeeded failed", 2, time.Time{})

	first, second = startChildren(l, "three", 0)
	l.FailJob(first, sim.OverLimit)
	deleteInForeground(l, first, second) // by its TTL of 0
	startChildren(l, "four", 0)
	l.WantSeries("aborted deleted failed deleted", 3, time.Time{})
	wantAlarms(l, event.JobFailed, event.JobFailed, event.JobFailed)
}

func TestAFailedJobSetThatIsDeletedIsStillReported(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	job := startChild(l, "one", 0, 0)
	l.FailJob(job, sim.OverLimit)
	deleteInForeground(l, job)
	l.WantAfter(2*time.Minute, "failed deleted")
	wantAlarms(l, event.JobFailed)
}

func TestAJobSetsJobThatIsDeletedIsNoAlarmOnlyAfterASiblingsEnd(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	leader, worker := startChildren(l, "by-success-policy", 0)
	l.Succeed(leader)
	deleteInForeground(l, worker)
	wantAlarms(l)

	first, second := startChildren(l, "by-deadline", 0)
	l.Succeed(first)
	l.Pass(time.Hour)
	deleteInForeground(l, second)
	wantAlarms(l, event.JobAborted)
}
