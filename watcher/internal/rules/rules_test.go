package rules_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestAJobThatIsDeletedOnceItsOutcomeIsDecidedHasThatOutcome(t *testing.T) {
	const isTrue = corev1.ConditionTrue
	failing := sim.Condition(batchv1.JobFailureTarget, isTrue, 3)
	for name, c := range map[string]struct {
		before, last sim.JobChange
		want         string
	}{
		"as by Replace":             {failing, sim.All(), "failed@3"},
		"in the foreground":         {failing, sim.DeletedAt(4), "failed@3"},
		"and then it is confirmed":  {sim.All(), sim.All(failing, sim.DeletedAt(4), sim.FailedAt(5)), "failed@3"},
		"a success":                 {sim.Condition(batchv1.JobSuccessCriteriaMet, isTrue, 3), sim.All(), "succeeded@3"},
		"decided by its deletion":   {sim.All(), sim.All(sim.DeletedAt(2), failing), "aborted@2"},
		"confirmed before deletion": {failing, sim.All(sim.FailedAt(4), sim.DeletedAt(5)), "failed@4"},
	} {
		w, job := sim.NewJobWatcher(), sim.NewJob("a", c.before)
		events := w.Observe(watch.Added, job)
		c.last(job)
		events = append(append(events, w.Observe(watch.Modified, job)...), w.Observe(watch.Deleted, job)...)
		if got := sim.Describe(events); !strings.HasPrefix(got, "a:"+c.want+" a:deleted") || events[0].Data.Job.Outcome != events[1].Data.Job.Outcome {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	w := sim.NewJobWatcher()
	w.Observe(watch.Added, sim.NewJob("a", failing))
	if got := sim.Describe(w.Relist(nil)); got != "a:failed@3 a:deleted@now" {
		t.Errorf("during an outage: got %q", got)
	}
}

func TestConditionShapesOfKubernetes128To137(t *testing.T) {
	const isTrue, isFalse = corev1.ConditionTrue, corev1.ConditionFalse
	counters := func(succeeded, failed int32) sim.JobChange {
		return func(job *batchv1.Job) { job.Status.Succeeded, job.Status.Failed = succeeded, failed }
	}
	ttl := func(seconds int32) sim.JobChange {
		return func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = &seconds }
	}
	clearStart := func(job *batchv1.Job) { job.Status.StartTime = nil }
	for name, c := range map[string]struct {
		steps []sim.JobChange
		want  string
	}{
		"to 1.30, Complete comes alone": {[]sim.JobChange{sim.StartedAt(1), sim.CompleteAt(5)}, "started@1 succeeded@5"},
		"to 1.30, Failed comes alone":   {[]sim.JobChange{sim.StartedAt(1), sim.FailedAt(5)}, "started@1 failed@5"},
		"from 1.31, SuccessCriteriaMet comes first": {
			[]sim.JobChange{sim.StartedAt(1), sim.Condition(batchv1.JobSuccessCriteriaMet, isTrue, 3), sim.CompleteAt(5)}, "started@1 succeeded@5",
		},
		"from 1.31, FailureTarget comes first": {
			[]sim.JobChange{sim.StartedAt(1), sim.Condition(batchv1.JobFailureTarget, isTrue, 3), sim.FailedAt(5)}, "started@1 failed@5",
		},
		"to 1.35, a suspension keeps the start time": {
			[]sim.JobChange{sim.StartedAt(1), sim.SuspendedAt(2, isTrue), sim.All(sim.SuspendedAt(3, isFalse), sim.StartedAt(3))}, "started@1 suspended@2 resumed@3",
		},
		"from 1.36, a suspension clears it": {
			[]sim.JobChange{sim.StartedAt(1), sim.All(sim.SuspendedAt(2, isTrue), clearStart), sim.All(sim.SuspendedAt(3, isFalse), sim.StartedAt(3))}, "started@1 suspended@2 resumed@3",
		},
		"created suspended":              {[]sim.JobChange{sim.SuspendedAt(1, isTrue), sim.All(sim.SuspendedAt(2, isFalse), sim.StartedAt(2))}, "suspended@1 resumed@2 started@2"},
		"a start time while suspended":   {[]sim.JobChange{sim.All(sim.SuspendedAt(1, isTrue), sim.StartedAt(1))}, "suspended@1"},
		"counters are no verdict":        {[]sim.JobChange{counters(0, 7), counters(1, 7)}, ""},
		"conditions that are not True":   {[]sim.JobChange{sim.Condition(batchv1.JobFailed, isFalse, 1), sim.Condition(batchv1.JobComplete, corev1.ConditionUnknown, 2)}, ""},
		"a failure without a start":      {[]sim.JobChange{sim.FailedAt(5)}, "failed@5"},
		"changes after the end":          {[]sim.JobChange{sim.CompleteAt(5), counters(1, 1), func(job *batchv1.Job) { job.Status.Conditions = nil }, sim.FailedAt(6)}, "succeeded@5"},
		"completionTime dates a success": {[]sim.JobChange{sim.All(sim.CompleteAt(5), func(job *batchv1.Job) { job.Status.CompletionTime = sim.At(4) })}, "succeeded@4"},
		"a time that JSON cannot hold": {
			[]sim.JobChange{func(job *batchv1.Job) { job.Status.StartTime = &metav1.Time{Time: sim.Epoch.AddDate(9000, 0, 0)} }, sim.FailedAt(5)}, "failed@5",
		},
		"deleted, then failed":         {[]sim.JobChange{sim.DeletedAt(3), sim.FailedAt(4)}, "aborted@3"},
		"the same, seen at once":       {[]sim.JobChange{sim.All(sim.DeletedAt(2), sim.FailedAt(4))}, "aborted@2"},
		"a TTL with the clocks skewed": {[]sim.JobChange{sim.All(sim.DeletedAt(3), sim.CompleteAt(4), ttl(0))}, "succeeded@4"},
		"a TTL that was not the cause": {[]sim.JobChange{sim.All(sim.DeletedAt(3), sim.FailedAt(4), ttl(3600))}, "aborted@3"},
	} {
		w, job := sim.NewJobWatcher(), sim.NewJob("a")
		events := w.Observe(watch.Added, job)
		for _, step := range c.steps {
			step(job)
			events = append(events, w.Observe(watch.Modified, job)...)
		}
		if got := strings.ReplaceAll(sim.Describe(events), "a:", ""); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheWholeEvent(t *testing.T) {
	w := sim.NewJobWatcher()
	job := sim.NewJob("u1", sim.StartedAt(1), sim.FailedAt(253), func(job *batchv1.Job) {
		job.Name, job.Labels, job.Annotations = "invoices-1", map[string]string{"team": "billing"}, map[string]string{"shown": "yes", "private": "no"}
		job.OwnerReferences = []metav1.OwnerReference{{Name: "other"}, {APIVersion: "batch/v1", Kind: "CronJob", Name: "invoices", UID: "u2", Controller: new(true)}}
		job.Spec.Completions, job.Status.Failed = new(int32(1)), 2
		job.Status.Conditions[0].Reason, job.Status.Conditions[0].Message = "BackoffLimitExceeded", "two\nlines"
	})
	got, _ := json.Marshal(w.Observe(watch.Added, job)[1].Event)
	const want = `{"specversion":"1.0","id":"u1_verdict","source":"/clusters/prod","type":"jobherald.job.failed","subject":"ns/invoices-1",` +
		`"time":"2026-01-01T00:04:13Z","datacontenttype":"application/json","data":{"cluster":"prod",` +
		`"summary":"Job ns/invoices-1 failed after 4m12s: two lines","reason":"BackoffLimitExceeded","message":"two\nlines",` +
		`"job":{"apiVersion":"batch/v1","kind":"Job","namespace":"ns","name":"invoices-1","uid":"u1","labels":{"team":"billing"},"annotations":{"shown":"yes"},` +
		`"owner":{"apiVersion":"batch/v1","kind":"CronJob","name":"invoices","uid":"u2"},"outcome":"failed",` +
		`"createdAt":"2026-01-01T00:00:00Z","startedAt":"2026-01-01T00:00:01Z","finishedAt":"2026-01-01T00:04:13Z",` +
		`"durationSeconds":252,"completions":1,"active":0,"succeeded":0,"failed":2,"restarts":0},` +
		`"cronJob":{"namespace":"ns","name":"invoices","uid":"u2","consecutiveFailures":1},` +
		`"severity":"error","series":{"kind":"CronJob","name":"invoices","consecutiveFailures":1}}}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// A replica of the next release must give the same IDs during an upgrade.
func TestIDs(t *testing.T) {
	w, job := sim.NewJobWatcher(), sim.NewJob("a")
	events := w.Observe(watch.Added, job)
	for _, step := range []sim.JobChange{
		sim.StartedAt(1), sim.SuspendedAt(1, corev1.ConditionTrue), sim.SuspendedAt(1, corev1.ConditionFalse),
		sim.Condition(batchv1.JobSuspended, corev1.ConditionTrue, 1), // with no change of the spec
	} {
		step(job)
		events = append(events, w.Observe(watch.Modified, job)...)
	}
	var ids []string
	for _, e := range append(events, w.Observe(watch.Deleted, job)...) {
		ids = append(ids, e.ID)
	}
	if want := "a_started a_suspended-2 a_resumed-3 a_suspended-3-6 a_verdict a_deleted"; strings.Join(ids, " ") != want {
		t.Errorf("got %s, want %s", ids, want)
	}
}

func TestNoJobMakesAnEventOver64KiB(t *testing.T) {
	huge := strings.Repeat("\x01", 100_000) // six bytes each in JSON
	job := sim.NewJob(strings.Repeat("a", 63), sim.FailedAt(1), func(job *batchv1.Job) {
		job.Labels, job.Annotations = map[string]string{}, map[string]string{"large": huge}
		for i := range 5000 {
			job.Labels[fmt.Sprint("label-", i)] = "value"
		}
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: huge, Kind: huge, Name: huge, UID: types.UID(huge), Controller: new(true)}}
		job.Status.Conditions[0].Reason, job.Status.Conditions[0].Message = huge, huge
	})
	e := sim.NewJobWatcher().Observe(watch.Added, job)[0].Event
	if body, _ := json.Marshal(e); len(body) > 64<<10 || !e.Data.Truncated {
		t.Errorf("it has %d bytes, and truncated is %t", len(body), e.Data.Truncated)
	}
}
