package evaluator_test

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
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

const day = 24 * time.Hour

// named gives a Job a name that others have had, and no Pods to wait for.
func named(name string) change {
	return func(job *batchv1.Job) { job.Name, job.Spec.ManagedBy = name, new("example.com/test") }
}

func (l *live) startJob(changes ...change) *batchv1.Job {
	return l.start("job-"+l.next(), changes...)
}

func (l *live) succeed(job *batchv1.Job) {
	l.sendJob(watch.Modified, job, l.setCondition(batchv1.JobComplete))
}

func (l *live) failOver() {
	l.restart(0)
	l.catchUp()
	l.pass(time.Second)
}

func (l *live) wantSeries(events string, failures int, lastSuccess time.Time) event.Event {
	l.Helper()
	got := l.want(events)
	if series := got.Data.Series; series.ConsecutiveFailures != failures || !series.LastSuccessAt.Equal(lastSuccess) {
		l.Fatalf("got %+v, want %d failures since %s", series, failures, lastSuccess)
	}
	return got
}

func TestTheSeriesOfEachOwner(t *testing.T) {
	const owner = "ownerReferences: [{controller: true, uid: o1, "
	for metadata, want := range map[string]string{
		"name: migrate": "Job migrate",
		"name: migrate-x7k2p, generateName: migrate-":                                                                     "Job migrate-x7k2p",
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
		l := newLive(t, config.Watch{}, epoch)
		job := newJob("a", startedAt(0))
		if err := yaml.UnmarshalStrict([]byte("{"+metadata+"}"), &job.ObjectMeta); err != nil {
			t.Fatal(err)
		}
		l.sendJob(watch.Added, job)
		l.sendJob(watch.Deleted, job, completeAt(1))
		l.want("started succeeded deleted")
		for _, e := range []event.Event{l.notices[0].Event, l.notices[1].Event, l.notices[2].Event, evaluator.Deletion("test", workload.FromJob(job, nil), l.now)} {
			if got := fmt.Sprint(e.Data.Series.Kind, " ", e.Data.Series.Name); got != want {
				t.Errorf("%s of {%s}: got %s, want %s", e.Type, metadata, got, want)
			}
		}
	}
}

func TestEverySeriesKeepsItsStreakAndLastSuccessThroughRestarts(t *testing.T) {
	for kind, shape := range map[event.SeriesKind]change{
		event.SeriesJob:   named("migrate"),
		event.SeriesNamed: annotated("series", "etl"),
		event.SeriesHook: func(job *batchv1.Job) {
			job.GenerateName, job.Annotations = "job-", map[string]string{"argocd.argoproj.io/hook": "PreSync"}
		},
		event.SeriesScaledJob: func(job *batchv1.Job) {
			job.GenerateName = "job-"
			job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "keda.sh/v1alpha1", Kind: "ScaledJob", Name: "mail", UID: "o1", Controller: new(true)}}
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			l := newLive(t, config.Watch{}, epoch)
			run := all(func(job *batchv1.Job) { job.Spec.ManagedBy = new("example.com/test") }, shape)
			l.succeed(l.startJob(run))
			l.wantSeries("succeeded", 0, epoch)
			for failures := 1; failures <= 2; failures++ {
				l.failOver()
				l.fail(l.startJob(run), overLimit)
				l.wantSeries("failed", failures, epoch)
			}
			l.sendJob(watch.Deleted, l.startJob(run))
			l.wantSeries("aborted deleted", 2, epoch)
			l.fail(l.startJob(run, func(job *batchv1.Job) { job.Namespace = "other" }), overLimit)
			l.wantSeries("failed", 1, time.Time{})
			l.succeed(l.startJob(run))
			l.wantSeries("succeeded", 0, l.now)
		})
	}
}

func TestASuccessDoesNotOvertakeAWaitingFailureOfItsSeries(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	first := l.startJob(annotated("series", "etl"))
	l.newPod(first, runs("main"))
	l.fail(first, overLimit)
	l.succeed(l.startJob(annotated("series", "etl")))
	l.wantSeries("failed succeeded", 0, epoch)
}

func TestACronJobsEventsAreOfTheSeriesThatItNames(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	cronJob := l.newCronJob("c", "@hourly", withAnnotation("series", "etl"))
	l.fail(l.startJob(named("by-hand"), annotated("series", "etl")), overLimit)
	l.fail(l.startRun(cronJob), overLimit)
	if got := l.wantSeries("failed failed", 2, time.Time{}).Data.CronJob.ConsecutiveFailures; got != 1 {
		t.Errorf("the CronJob's own streak is %d", got)
	}
	l.pass(2 * time.Hour)
	if got := l.wantSeries("missed:", 2, time.Time{}).Data.Series; got.Kind != event.SeriesNamed || got.Name != "etl" {
		t.Errorf("got %+v", got)
	}
}

// oneOff passes a Job that has ended and is gone, with a name of its own.
func (l *live) oneOff(end batchv1.JobConditionType, generateName string) {
	name := "one-off-" + strconv.Itoa(l.version)
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, GenerateName: generateName, UID: types.UID(name), ResourceVersion: l.next()},
		Status:     batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: end, Status: corev1.ConditionTrue, LastTransitionTime: l.stamp()}}},
	}
	job.Spec.ManagedBy = new("example.com/test")
	if got := l.ObserveJob("", watch.Added, workload.FromJob(job, nil), l.now).Events; len(got) != 1 {
		l.Fatalf("got %v", got)
	}
	l.now = l.now.Add(time.Second)
}

func TestOneOffJobsDoNotGrowTheStateOrPushOutASeries(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	l.fail(l.startJob(named("a"), annotated("series", "etl")), overLimit)
	for range 200 {
		l.oneOff(batchv1.JobFailed, "one-off-")
		l.oneOff(batchv1.JobComplete, "one-off-")
	}
	if len(l.Snapshot().Series) != 1 {
		t.Fatalf("%d series are saved, though a generated name never comes again", len(l.Snapshot().Series))
	}
	for range 100 {
		l.oneOff(batchv1.JobComplete, "")
	}
	saved := maps.Clone(l.Snapshot().Series)
	for range 3000 {
		l.oneOff(batchv1.JobComplete, "")
	}
	succeededAt := l.now
	l.succeed(l.startJob(named("migrate")))
	if !maps.Equal(saved, l.Snapshot().Series) {
		t.Fatalf("successes with names of their own changed the saved state: %d series", len(l.Snapshot().Series))
	}
	l.fail(l.startJob(named("migrate")), overLimit)
	l.wantSeries("failed succeeded failed", 1, succeededAt)

	for range 12_000 {
		l.oneOff(batchv1.JobFailed, "")
	}
	if len(l.Snapshot().Series) > 5000 {
		t.Errorf("%d series are saved", len(l.Snapshot().Series))
	}
	l.failOver()
	l.fail(l.startJob(named("a"), annotated("series", "etl")), overLimit)
	l.wantSeries("failed", 2, time.Time{})
	l.fail(l.startJob(named("migrate")), overLimit)
	l.wantSeries("failed", 2, succeededAt)
}

func TestASeriesExpires(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	for i, pause := range []time.Duration{0, 34 * day, 399 * day} {
		l.pass(pause)
		l.fail(l.startJob(named("seldom")), overLimit)
		l.wantSeries("failed", i+1, time.Time{})
	}
	for _, pause := range []time.Duration{401 * day, 36 * day} {
		l.pass(pause)
		l.fail(l.startJob(named("seldom")), overLimit)
		l.wantSeries("failed", 1, time.Time{})
	}
	l.pass(36 * day)
	l.failOver()
	if len(l.Snapshot().Series) > 0 {
		t.Errorf("kept: %v", l.Snapshot().Series)
	}
}
