package evaluator_test

import (
	"fmt"
	"slices"
	"strings"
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

func atMidnight(t *testing.T) *sim.Leader {
	t.Helper()
	return sim.NewLeader(t, config.Watch{}, time.Date(2030, time.January, 31, 0, 0, 0, 0, time.UTC))
}

func wantRecurring(l *sim.Leader, want ...string) {
	l.Helper()
	var got []string
	for _, s := range l.Recurring(l.Now) {
		line := fmt.Sprint(s.Kind, "/", s.Name, " ", s.State, " ", s.Ended)
		if run := s.LastEnded; run != nil {
			line += fmt.Sprint(" ", run.FinishedAt.Sub(run.StartedAt))
		}
		got = append(got, line)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		l.Errorf("the metrics have %q, want %q", got, want)
	}
}

func TestACronJobsRunsAreCountedOnceAcrossLeaders(t *testing.T) {
	l := atMidnight(t)
	cronJob := l.NewCronJob("nightly", "0 0 1 1 *")
	wantRecurring(l) // until it has caught up
	l.Pass(time.Minute)
	wantRecurring(l, "CronJob/nightly unknown {0 0 0 0}")
	run := func(seconds time.Duration) *batchv1.Job {
		l.Pass(time.Minute)
		defer l.Pass(seconds * time.Second)
		return l.StartRun(cronJob)
	}
	l.Succeed(run(30))
	l.FailJob(run(5), "BackoffLimitExceeded")
	l.Pass(time.Minute)
	wantRecurring(l, "CronJob/nightly failing {1 1 0 0} 5s")

	l.FailOver()
	l.SendJob(watch.Deleted, run(7))
	l.Pass(time.Minute)
	last := run(40)
	wantRecurring(l, "CronJob/nightly failing {1 1 1 0} 7s")
	l.Succeed(last)
	l.Pass(time.Minute)
	l.FailOver()
	wantRecurring(l, "CronJob/nightly ok {2 1 1 0} 40s")
}

func TestABlockedCronJobShowsItsState(t *testing.T) {
	l := atMidnight(t)
	l.NewCronJob("hourly", "0 * * * *")
	l.Pass(2 * time.Hour)
	wantRecurring(l, "CronJob/hourly missed {0 0 0 0}")
}

func TestAJobHasMetricsOnlyOnceItsNameComesAgain(t *testing.T) {
	l := atMidnight(t)
	l.Succeed(l.StartJob(sim.Named("migrate")))
	l.Pass(time.Minute)
	wantRecurring(l)
	l.StartJob(sim.Named("migrate"))
	wantRecurring(l, "Job/migrate running {1 0 0 0} 0s")
}

func TestANamedSeriesCountsARunThatIsDeletedBeforeAnyHasEnded(t *testing.T) {
	l := atMidnight(t)
	l.SendJob(watch.Deleted, l.StartJob(sim.Annotated("series", "etl")))
	l.Pass(time.Minute)
	wantRecurring(l, "Named/etl unknown {0 0 1 0} 0s")
}

// The streak of a JobSet that is not watched goes back to what it was before its first Job succeeded. A counter must not.
func TestNoCountFallsWhenOneOfAJobSetsJobsFails(t *testing.T) {
	l := atMidnight(t)
	child := func(name, uid string) *batchv1.Job {
		return l.StartJob(sim.Named(name), func(job *batchv1.Job) {
			job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "jobset.x-k8s.io/v1alpha2", Kind: "JobSet", Name: "train", UID: types.UID(uid), Controller: new(true)}}
		})
	}
	l.Succeed(child("train-0", "first"))
	l.Pass(time.Minute)
	a, b := child("train-a", "second"), child("train-b", "second")
	l.Succeed(a)
	l.FailJob(b, "BackoffLimitExceeded")
	l.Pass(time.Minute)
	wantRecurring(l, "JobSet/train failing {2 1 0 0} 0s")
}

func TestEveryEventOfACronJobAndItsRunsHasItsRunbook(t *testing.T) {
	const runbook = "https://wiki.example.com/hourly"
	l := atMidnight(t)
	cronJob := l.NewCronJob("hourly", "0 * * * *", sim.WithAnnotation("runbook", runbook))
	l.Pass(70 * time.Minute)
	l.FailJob(l.StartRun(cronJob), "BackoffLimitExceeded")
	l.Pass(time.Minute)
	l.Succeed(l.StartRun(cronJob))
	l.Pass(time.Minute)
	var linked []string
	for _, n := range l.Notices {
		if n.Data.Runbook != runbook {
			t.Errorf("%s has the runbook %q", n.Type, n.Data.Runbook)
		}
		linked = append(linked, n.Type.Short())
	}
	for _, want := range []event.Type{event.CronJobMissed, event.JobFailed, event.CronJobRecovered} {
		if !slices.Contains(linked, want.Short()) {
			t.Errorf("the events are %s", strings.Join(linked, " "))
		}
	}
}
