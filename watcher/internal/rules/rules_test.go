package evaluator_test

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

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestConditionShapesOfKubernetes128To137(t *testing.T) {
	const isTrue, isFalse = corev1.ConditionTrue, corev1.ConditionFalse
	counters := func(succeeded, failed int32) change {
		return func(job *batchv1.Job) { job.Status.Succeeded, job.Status.Failed = succeeded, failed }
	}
	ttl := func(seconds int32) change {
		return func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = &seconds }
	}
	clearStart := func(job *batchv1.Job) { job.Status.StartTime = nil }
	for name, c := range map[string]struct {
		steps []change
		want  string
	}{
		"to 1.30, Complete comes alone": {[]change{startedAt(1), completeAt(5)}, "started@1 succeeded@5"},
		"to 1.30, Failed comes alone":   {[]change{startedAt(1), failedAt(5)}, "started@1 failed@5"},
		"from 1.31, SuccessCriteriaMet comes first": {
			[]change{startedAt(1), condition(batchv1.JobSuccessCriteriaMet, isTrue, 3), completeAt(5)}, "started@1 succeeded@5",
		},
		"from 1.31, FailureTarget comes first": {
			[]change{startedAt(1), condition(batchv1.JobFailureTarget, isTrue, 3), failedAt(5)}, "started@1 failed@5",
		},
		"to 1.35, a suspension keeps the start time": {
			[]change{startedAt(1), suspendedAt(2, isTrue), all(suspendedAt(3, isFalse), startedAt(3))}, "started@1 suspended@2 resumed@3",
		},
		"from 1.36, a suspension clears it": {
			[]change{startedAt(1), all(suspendedAt(2, isTrue), clearStart), all(suspendedAt(3, isFalse), startedAt(3))}, "started@1 suspended@2 resumed@3",
		},
		"created suspended":              {[]change{suspendedAt(1, isTrue), all(suspendedAt(2, isFalse), startedAt(2))}, "suspended@1 resumed@2 started@2"},
		"a start time while suspended":   {[]change{all(suspendedAt(1, isTrue), startedAt(1))}, "suspended@1"},
		"counters are no verdict":        {[]change{counters(0, 7), counters(1, 7)}, ""},
		"conditions that are not True":   {[]change{condition(batchv1.JobFailed, isFalse, 1), condition(batchv1.JobComplete, corev1.ConditionUnknown, 2)}, ""},
		"a failure without a start":      {[]change{failedAt(5)}, "failed@5"},
		"changes after the end":          {[]change{completeAt(5), counters(1, 1), func(job *batchv1.Job) { job.Status.Conditions = nil }, failedAt(6)}, "succeeded@5"},
		"completionTime dates a success": {[]change{all(completeAt(5), func(job *batchv1.Job) { job.Status.CompletionTime = at(4) })}, "succeeded@4"},
		"a time that JSON cannot hold": {
			[]change{func(job *batchv1.Job) { job.Status.StartTime = &metav1.Time{Time: epoch.AddDate(9000, 0, 0)} }, failedAt(5)}, "failed@5",
		},
		"deleted, then failed":         {[]change{deletedAt(3), failedAt(4)}, "aborted@3"},
		"the same, seen at once":       {[]change{all(deletedAt(2), failedAt(4))}, "aborted@2"},
		"a TTL with the clocks skewed": {[]change{all(deletedAt(3), completeAt(4), ttl(0))}, "succeeded@4"},
		"a TTL that was not the cause": {[]change{all(deletedAt(3), failedAt(4), ttl(3600))}, "aborted@3"},
	} {
		w, job := newWorld(), newJob("a")
		events := w.observe(watch.Added, job)
		for _, step := range c.steps {
			step(job)
			events = append(events, w.observe(watch.Modified, job)...)
		}
		if got := strings.ReplaceAll(describe(events), "a:", ""); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheWholeEvent(t *testing.T) {
	w := newWorld()
	job := newJob("u1", startedAt(1), failedAt(253), func(job *batchv1.Job) {
		job.Name, job.Labels, job.Annotations = "invoices-1", map[string]string{"team": "billing"}, map[string]string{"shown": "yes", "private": "no"}
		job.OwnerReferences = []metav1.OwnerReference{{Name: "other"}, {APIVersion: "batch/v1", Kind: "CronJob", Name: "invoices", UID: "u2", Controller: new(true)}}
		job.Spec.Completions, job.Status.Failed = new(int32(1)), 2
		job.Status.Conditions[0].Reason, job.Status.Conditions[0].Message = "BackoffLimitExceeded", "two\nlines"
	})
	got, _ := json.Marshal(w.observe(watch.Added, job)[1].Event)
	const want = `{"specversion":"1.0","id":"u1_verdict","source":"/clusters/prod","type":"jobherald.job.failed","subject":"ns/invoices-1",` +
		`"time":"2026-01-01T00:04:13Z","datacontenttype":"application/json","data":{"cluster":"prod",` +
		`"summary":"Job ns/invoices-1 failed after 4m12s: two lines","reason":"BackoffLimitExceeded","message":"two\nlines",` +
		`"job":{"namespace":"ns","name":"invoices-1","uid":"u1","labels":{"team":"billing"},"annotations":{"shown":"yes"},` +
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
	w, job := newWorld(), newJob("a")
	events := w.observe(watch.Added, job)
	for _, step := range []change{
		startedAt(1), suspendedAt(1, corev1.ConditionTrue), suspendedAt(1, corev1.ConditionFalse),
		condition(batchv1.JobSuspended, corev1.ConditionTrue, 1), // with no change of the spec
	} {
		step(job)
		events = append(events, w.observe(watch.Modified, job)...)
	}
	var ids []string
	for _, e := range append(events, w.observe(watch.Deleted, job)...) {
		ids = append(ids, e.ID)
	}
	if want := "a_started a_suspended-2 a_resumed-3 a_suspended-3-6 a_verdict a_deleted"; strings.Join(ids, " ") != want {
		t.Errorf("got %s, want %s", ids, want)
	}
}

func TestNoJobMakesAnEventOver64KiB(t *testing.T) {
	huge := strings.Repeat("\x01", 100_000) // six bytes each in JSON
	job := newJob(strings.Repeat("a", 63), failedAt(1), func(job *batchv1.Job) {
		job.Labels, job.Annotations = map[string]string{}, map[string]string{"large": huge}
		for i := range 5000 {
			job.Labels[fmt.Sprint("label-", i)] = "value"
		}
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: huge, Kind: huge, Name: huge, UID: types.UID(huge), Controller: new(true)}}
		job.Status.Conditions[0].Reason, job.Status.Conditions[0].Message = huge, huge
	})
	e := newWorld().observe(watch.Added, job)[0].Event
	if body, _ := json.Marshal(e); len(body) > 64<<10 || !e.Data.Truncated {
		t.Errorf("it has %d bytes, and truncated is %t", len(body), e.Data.Truncated)
	}
}

func TestARelistTellsNewsFromHistoryByTheServersClock(t *testing.T) {
	w := newWorld()
	old, recent := newJob("old", createdAt(0), completeAt(1)), newJob("recent", createdAt(990), completeAt(991))
	slow, reused, recorded := newJob("slow", createdAt(1)), newJob("reused", createdAt(1000)), newJob("recorded", createdAt(2))
	for _, job := range []*batchv1.Job{old, slow, recorded, recent, reused} {
		w.observe(watch.Added, job)
	}
	failedAt(1500)(slow)
	listed := []*batchv1.Job{
		old, recent, slow,
		newJob("successor", createdAt(1000), startedAt(1000), func(job *batchv1.Job) { job.Name = "reused" }),
		newJob("stored-late", createdAt(950), completeAt(1200)),
	}
	records := map[string]*state.Ending{"recorded": {Condition: state.Condition{At: at(1300).Time}, Outcome: event.OutcomeSucceeded}}

	const want = "reused:lost@now reused:deleted@now successor:started@1000 stored-late:succeeded@1200 " +
		"recorded:succeeded@1300 recorded:deleted@now slow:failed@1500"
	if got := describe(w.relist(records, listed...)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := describe(w.relist(nil, listed...)); got != "" {
		t.Errorf("a second list gave %s", got)
	}
}

func TestTheStateDoesNotGrowWithHistory(t *testing.T) {
	watched, listed := newWorld(), newWorld()
	var history []*batchv1.Job
	for i := range 2000 {
		history = append(history, newJob(fmt.Sprint(i), createdAt(i), completeAt(i)))
		watched.observe(watch.Added, history[i])
	}
	listed.relist(nil, history...)
	for _, w := range []*world{watched, listed} {
		if len(w.Snapshot().Jobs) != 0 || len(w.Snapshot().Finished) != 60 {
			t.Errorf("%d Jobs are tracked and %d marked as finished, want the last minute's 60", len(w.Snapshot().Jobs), len(w.Snapshot().Finished))
		}
	}
}

func TestOnlyTheJobControllersFinalEventsAreARecord(t *testing.T) {
	for _, c := range []struct {
		source, reason string
		want           event.Outcome
	}{
		{"job-controller", "Completed", event.OutcomeSucceeded},
		{"job-controller", "DeadlineExceeded", event.OutcomeFailed},
		{"job-controller", "FailedIndexes", event.OutcomeFailed},
		{"job-controller", "FailedCreate", ""},
		{"job-controller", "SuccessfulDelete", ""},
		{"someone-else", "Completed", ""},
	} {
		var got event.Outcome
		if record := workload.AttestedEnding(&corev1.Event{Source: corev1.EventSource{Component: c.source}, Reason: c.reason}); record != nil {
			got = record.Outcome
		}
		if got != c.want {
			t.Errorf("%s from %s reads as %q, want %q", c.reason, c.source, got, c.want)
		}
	}
}
