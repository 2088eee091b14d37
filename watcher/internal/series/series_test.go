package series_test

import (
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestTheSeriesOfEachOwner(t *testing.T) {
	const owner = "ownerReferences: [{controller: true, uid: o1, "
	for metadata, want := range map[string]string{
		"name: migrate": "Job migrate",
		"name: migrate-x7k2p, generateName: migrate-":                                                                     "Generated migrate",
		"name: backup-29969400, " + owner + "apiVersion: batch/v1, kind: CronJob, name: backup}]":                         "CronJob backup",
		"name: backup-29969400, " + owner + "apiVersion: batch.volcano.sh/v1alpha1, kind: CronJob, name: backup}]":        "Job backup-29969400",
		"name: train-workers-0, " + owner + "apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: train}]":           "JobSet train",
		"name: mail-8zq4w, generateName: mail-, " + owner + "apiVersion: keda.sh/v1alpha1, kind: ScaledJob, name: mail}]": "ScaledJob mail",
		"name: shop-migrate, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}":                                      "Hook shop-migrate",
		"name: schema-4f2a9c1-presync-1767225600, generateName: schema-, annotations: {argocd.argoproj.io/hook: PreSync}": "Hook schema",
		"name: step-1, annotations: {argocd.argoproj.io/hook: Sync}":                                                      "Hook step-1",
		"name: a-1, annotations: {jobherald/series: etl}, " + owner + "apiVersion: batch/v1, kind: CronJob, name: a}]":    "Named etl",
		"name: a-1, annotations: {jobherald/series: 'not/valid'}":                                                         "Job a-1",
	} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		job := sim.NewJob("a", sim.StartedAt(0))
		if err := yaml.UnmarshalStrict([]byte("{"+metadata+"}"), &job.ObjectMeta); err != nil {
			t.Fatal(err)
		}
		l.SendJob(watch.Added, job)
		l.SendJob(watch.Deleted, job, sim.CompleteAt(1))
		l.Want("started succeeded deleted")
		for _, e := range []event.Event{l.Notices[0].Event, l.Notices[1].Event, l.Notices[2].Event, evaluator.Deletion("test", workload.FromJob(job, nil), l.Now)} {
			if got := fmt.Sprint(e.Data.Series.Kind, " ", e.Data.Series.Name); got != want {
				t.Errorf("%s of {%s}: got %s, want %s", e.Type, metadata, got, want)
			}
		}
	}
}

func TestEverySeriesKeepsItsStreakAndLastSuccessThroughRestarts(t *testing.T) {
	for kind, shape := range map[event.SeriesKind]sim.JobChange{
		event.SeriesJob:   sim.Named("migrate"),
		event.SeriesNamed: sim.Annotated("series", "etl"),
		event.SeriesGenerated: func(job *batchv1.Job) {
			job.Name = fmt.Sprintf("upkeep-%d", job.CreationTimestamp.UnixMilli()+int64(job.UID[len(job.UID)-1]))
		},
		event.SeriesHook: func(job *batchv1.Job) {
			job.GenerateName, job.Annotations = "job-", map[string]string{"argocd.argoproj.io/hook": "PreSync"}
		},
		event.SeriesScaledJob: func(job *batchv1.Job) {
			job.GenerateName = "job-"
			job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "keda.sh/v1alpha1", Kind: "ScaledJob", Name: "mail", UID: "o1", Controller: new(true)}}
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			run := sim.All(func(job *batchv1.Job) { job.Spec.ManagedBy = new("example.com/test") }, shape)
			l.Succeed(l.StartJob(run))
			l.WantSeries("succeeded", 0, sim.Epoch)
			for failures := 1; failures <= 2; failures++ {
				l.FailOver()
				l.FailJob(l.StartJob(run), sim.OverLimit)
				l.WantSeries("failed", failures, sim.Epoch)
			}
			l.SendJob(watch.Deleted, l.StartJob(run))
			l.WantSeries("aborted deleted", 2, sim.Epoch)
			l.FailJob(l.StartJob(run, func(job *batchv1.Job) { job.Namespace = "other" }), sim.OverLimit)
			l.WantSeries("failed", 1, time.Time{})
			l.Succeed(l.StartJob(run))
			l.WantSeries("succeeded", 0, l.Now)
		})
	}
}

func TestACronJobsEventsAreOfTheSeriesThatItNames(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	cronJob := l.NewCronJob("c", "@hourly", sim.WithAnnotation("series", "etl"))
	l.FailJob(l.StartJob(sim.Named("by-hand"), sim.Annotated("series", "etl")), sim.OverLimit)
	l.FailJob(l.StartRun(cronJob), sim.OverLimit)
	if got := l.WantSeries("failed failed", 2, time.Time{}).Data.CronJob.ConsecutiveFailures; got != 1 {
		t.Errorf("the CronJob's own streak is %d", got)
	}
	l.Pass(2 * time.Hour)
	if got := l.WantSeries("missed:", 2, time.Time{}).Data.Series; got.Kind != event.SeriesNamed || got.Name != "etl" {
		t.Errorf("got %+v", got)
	}
}

// oneOff passes a Job that has ended and is gone, with a name of its own.
func oneOff(l *sim.Leader, end batchv1.JobConditionType, generateName string) {
	name := "one-off-" + strconv.Itoa(l.Version)
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, GenerateName: generateName, UID: types.UID(name), ResourceVersion: l.NextVersion()},
		Status:     batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: end, Status: corev1.ConditionTrue, LastTransitionTime: l.Stamp()}}},
	}
	job.Spec.ManagedBy = new("example.com/test")
	if got := l.ObserveJob("", watch.Added, workload.FromJob(job, nil), l.Now).Events; len(got) != 1 {
		l.Fatalf("got %v", got)
	}
	l.Now = l.Now.Add(time.Second)
}

func TestOneOffJobsDoNotGrowTheStateOrPushOutASeries(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.FailJob(l.StartJob(sim.Named("a"), sim.Annotated("series", "etl")), sim.OverLimit)
	for range 200 {
		oneOff(l, batchv1.JobFailed, "one-off-")
		oneOff(l, batchv1.JobComplete, "one-off-")
	}
	if len(l.Snapshot().Series) != 2 {
		t.Fatalf("%d series are saved, though the generated names are one", len(l.Snapshot().Series))
	}
	for range 100 {
		oneOff(l, batchv1.JobComplete, "")
	}
	saved := maps.Clone(l.Snapshot().Series)
	for range 3000 {
		oneOff(l, batchv1.JobComplete, "")
	}
	succeededAt := l.Now
	l.Succeed(l.StartJob(sim.Named("migrate")))
	if !maps.Equal(saved, l.Snapshot().Series) {
		t.Fatalf("successes with names of their own changed the saved state: %d series", len(l.Snapshot().Series))
	}
	l.FailJob(l.StartJob(sim.Named("migrate")), sim.OverLimit)
	l.WantSeries("failed succeeded failed", 1, succeededAt)

	for range 12_000 {
		oneOff(l, batchv1.JobFailed, "")
	}
	if len(l.Snapshot().Series) > 5000 {
		t.Errorf("%d series are saved", len(l.Snapshot().Series))
	}
	l.FailOver()
	l.FailJob(l.StartJob(sim.Named("a"), sim.Annotated("series", "etl")), sim.OverLimit)
	l.WantSeries("failed", 2, time.Time{})
	l.FailJob(l.StartJob(sim.Named("migrate")), sim.OverLimit)
	l.WantSeries("failed", 2, succeededAt)
}

func inQuietNamespace(job *batchv1.Job) { job.Namespace = "quiet" }

func TestOneNamespacesJobsDoNotEraseAnothersStreakOrSuccess(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.FailJob(l.StartJob(sim.Named("fails"), inQuietNamespace), sim.OverLimit)
	for range 100 {
		oneOff(l, batchv1.JobComplete, "")
	}
	succeededAt := l.Now
	l.Succeed(l.StartJob(sim.Named("succeeds"), inQuietNamespace))
	l.Want("failed succeeded")
	for range 2500 {
		oneOff(l, batchv1.JobComplete, "")
	}
	for range 6000 {
		oneOff(l, batchv1.JobFailed, "")
	}
	l.FailJob(l.StartJob(sim.Named("fails"), inQuietNamespace), sim.OverLimit)
	l.WantSeries("failed", 2, time.Time{})
	l.FailJob(l.StartJob(sim.Named("succeeds"), inQuietNamespace), sim.OverLimit)
	l.WantSeries("failed", 1, succeededAt)
}

func asHelmHook(job *batchv1.Job) {
	job.Annotations = map[string]string{"helm.sh/hook": "post-upgrade"}
}

func TestASuccessLeavesTheStreakOfAnotherKindWithItsName(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	l.FailJob(l.StartJob(sim.Named("renew"), sim.Annotated("series", "certs")), sim.OverLimit)
	l.Succeed(l.StartJob(sim.Named("certs"), asHelmHook))
	l.FailJob(l.StartJob(sim.Named("renew"), sim.Annotated("series", "certs")), sim.OverLimit)
	l.WantSeries("failed succeeded failed", 2, time.Time{})
}

func TestWorkThatRanOnceIsForgottenSoonAndOtherWorkIsNot(t *testing.T) {
	for kind, fail := range map[event.SeriesKind]func(*sim.Leader){
		event.SeriesHook: func(l *sim.Leader) { l.FailJob(l.StartJob(sim.Named("migrate"), asHelmHook), sim.OverLimit) },
		event.SeriesGenerated: func(l *sim.Leader) {
			l.FailJob(l.StartJob(func(job *batchv1.Job) { job.GenerateName = "job-" }), sim.OverLimit)
		},
		event.SeriesJobSet: func(l *sim.Leader) {
			first, second := startChildren(l, types.UID(l.NextVersion()), 0)
			l.Succeed(first)
			l.FailJob(second, sim.OverLimit)
		},
	} {
		for runs, want := range map[int]int{1: 0, 2: 1} {
			l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
			for range runs {
				fail(l)
				l.Pass(time.Minute)
			}
			saved := l.Snapshot()
			listed := len(series.NewStore(&saved, "test", &config.Watch{}, l.Now).Gauges(nil, l.Now))
			l.Pass(36 * sim.Day)
			l.FailOver()
			if kept := len(l.Snapshot().Series); listed != want || kept != want {
				t.Errorf("%s after %d runs: %d in the metrics, and %d kept, want %d", kind, runs, listed, kept, want)
			}
		}
	}
}

func TestASeriesExpires(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for i, pause := range []time.Duration{0, 34 * sim.Day, 399 * sim.Day} {
		l.Pass(pause)
		l.FailJob(l.StartJob(sim.Named("seldom")), sim.OverLimit)
		l.WantSeries("failed", i+1, time.Time{})
	}
	for _, pause := range []time.Duration{401 * sim.Day, 36 * sim.Day} {
		l.Pass(pause)
		l.FailJob(l.StartJob(sim.Named("seldom")), sim.OverLimit)
		l.WantSeries("failed", 1, time.Time{})
	}
	l.Pass(36 * sim.Day)
	l.FailOver()
	if len(l.Snapshot().Series) > 0 {
		t.Errorf("kept: %v", l.Snapshot().Series)
	}
}
