package evaluator_test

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
)

const restartWait = 30 * time.Second

// startChildren creates the two Jobs of one attempt of the JobSet train.
func (l *live) startChildren(jobSet types.UID, attempt int) (first, second *batchv1.Job) {
	return l.startChild(jobSet, 0, attempt), l.startChild(jobSet, 1, attempt)
}

func (l *live) startChild(jobSet types.UID, index, attempt int, changes ...change) *batchv1.Job {
	return l.startJob(named("train-workers-"+strconv.Itoa(index)), func(job *batchv1.Job) {
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "jobset.x-k8s.io/v1alpha2", Kind: "JobSet", Name: "train", UID: jobSet, Controller: new(true)}}
		job.Labels = map[string]string{
			"jobset.sigs.k8s.io/jobset-name": "train", "jobset.sigs.k8s.io/jobset-uid": string(jobSet), "jobset.sigs.k8s.io/replicatedjob-name": "workers",
			"jobset.sigs.k8s.io/job-index": strconv.Itoa(index), "jobset.sigs.k8s.io/restart-attempt": strconv.Itoa(attempt),
		}
	}, all(changes...))
}

// deleteInForeground deletes as the JobSet controller does.
func (l *live) deleteInForeground(jobs ...*batchv1.Job) {
	for _, kind := range []watch.EventType{watch.Modified, watch.Deleted} {
		for _, job := range jobs {
			l.sendJob(kind, job, func(job *batchv1.Job) { job.DeletionTimestamp = new(l.stamp()) })
		}
	}
}

func (l *live) wantTroubles(want ...event.Type) {
	l.Helper()
	var got []event.Type
	for _, n := range l.notices {
		if n.Data.Severity != event.SeverityInfo {
			got = append(got, n.Type)
		}
	}
	if !slices.Equal(got, want) {
		l.Fatalf("the events above info are %v, want %v", got, want)
	}
}

func TestAJobSetsRestartsAreNoTroubleUntilTheThirdFailure(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	first, second := l.startChildren("one", 0)
	for attempt := 1; attempt <= 2; attempt++ {
		l.fail(first, overLimit)
		l.pass(15 * time.Second) // the controller is slow on a busy cluster
		l.deleteInForeground(first, second)
		l.pass(30 * time.Second) // BlockingRecreate waits for the old Pods
		l.failOver()
		l.want("aborted deleted")
		second = l.startChild("one", 1, attempt)
		l.wantSeries("failed deleted", 0, time.Time{})
		first = l.startChild("one", 0, attempt)
	}
	l.wantTroubles()
	for attempt := 3; attempt <= 4; attempt++ {
		l.fail(first, overLimit)
		l.wantSeries("failed", 1, time.Time{})
		l.deleteInForeground(first, second)
		l.want("aborted deleted deleted")
		first, second = l.startChildren("one", attempt)
	}
	l.wantTroubles(event.JobFailed, event.JobFailed)
	l.succeed(second)
	l.wantSeries("succeeded", 0, l.now)
}

func TestAJobSetThatRestartsOneJobIsNoTrouble(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	first, _ := l.startChildren("one", 0)
	l.fail(first, overLimit)
	l.deleteInForeground(first)
	l.startChild("one", 0, 0, func(job *batchv1.Job) { job.Labels["jobset.sigs.k8s.io/job-restart-attempt"] = "1" })
	l.wantSeries("failed deleted", 0, time.Time{})
	l.wantTroubles()
}

func TestAJobSetThatFailsIsOneFailureThatNoSiblingHides(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	first, second := l.startChildren("one", 0)
	l.fail(first, overLimit)
	l.wantAfter(restartWait, "failed")
	l.failOver()
	l.succeed(second)
	l.wantSeries("succeeded", 1, time.Time{})

	first, second = l.startChildren("two", 0)
	l.succeed(second)
	l.fail(first, overLimit)
	l.pass(restartWait)
	l.wantSeries("succeeded failed", 2, time.Time{})

	first, second = l.startChildren("three", 0)
	l.fail(first, overLimit)
	l.deleteInForeground(first, second) // by its TTL of 0
	l.startChildren("four", 0)
	l.wantSeries("aborted deleted failed deleted", 3, time.Time{})
	l.wantTroubles(event.JobFailed, event.JobFailed, event.JobFailed)
}

func TestAFailedJobSetThatIsDeletedIsStillReported(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.startChild("one", 0, 0)
	l.fail(job, overLimit)
	l.deleteInForeground(job)
	l.wantAfter(2*time.Minute, "failed deleted")
	l.wantTroubles(event.JobFailed)
}

func TestAJobSetsJobThatIsDeletedIsNoTroubleOnlyAfterASiblingsEnd(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	leader, worker := l.startChildren("by-success-policy", 0)
	l.succeed(leader)
	l.deleteInForeground(worker)
	l.wantTroubles()

	first, second := l.startChildren("by-deadline", 0)
	l.succeed(first)
	l.pass(time.Hour)
	l.deleteInForeground(second)
	l.wantTroubles(event.JobAborted)
}
