package evaluator_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestAWatchOnPodsThatComesAndGoesDoesNotHoldAMissedRun(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	l.newCronJob("c", "@hourly")
	for range 2 * 60 * 2 {
		l.SetFeed("", rules.PodFeed, rules.Behind, l.now)
		l.SetFeed("", rules.PodFeed, rules.Current, l.now)
		l.pass(30 * time.Second)
	}
	l.want("missed:")
}

func TestAJobKnownOnlyFromItsEvents(t *testing.T) {
	const cursor, listed = 10, 20
	run := fmt.Sprint("nightly-", epoch.Unix()/60)
	ignore := func(c *batchv1.CronJob) { c.Annotations = map[string]string{"jobherald/ignore": "true"} }
	label := func(c *batchv1.CronJob) { c.Spec.JobTemplate.Labels = map[string]string{"team": "a"} }
	for name, c := range map[string]struct {
		job, reason, selector string
		version               int
		cronJob               func(*batchv1.CronJob)
		want                  string
	}{
		"that ended in the gap":            {job: "a", reason: "Completed", version: listed, want: "a:succeeded@0 a:deleted@now"},
		"that the watch has shown":         {job: "a", reason: "Completed", version: cursor},
		"that the watch will show":         {job: "a", reason: "Completed", version: listed + 1},
		"whose end is not on record":       {job: "a", reason: "SuccessfulCreate", version: listed},
		"that needs a label":               {job: "a", reason: "Completed", version: listed, selector: "team=a"},
		"whose CronJob gives it the label": {job: run, reason: "Completed", version: listed, selector: "team=a", cronJob: label, want: run + ":succeeded@0 " + run + ":deleted@now"},
		"whose CronJob is ignored":         {job: run, reason: "Completed", version: listed, cronJob: ignore},
		"that only begins like a run":      {job: "nightly-2", reason: "Completed", version: listed, cronJob: ignore, want: "nightly-2:succeeded@0 nightly-2:deleted@now"},
	} {
		scope, _ := state.NewScope(nil, nil, c.selector)
		d := evaluator.New(state.State{Scope: scope, Cursors: map[string]state.Cursor{"": {Version: fmt.Sprint(cursor)}}}, evaluator.Options{Scope: scope}, now)
		if c.cronJob != nil {
			cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "nightly", UID: "cron"}}
			c.cronJob(cronJob)
			d.ObserveCronJob(workload.FromCronJob(cronJob), now)
		}
		listing := d.ListJobs("")
		listing.AddEvent(&corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}, Source: corev1.EventSource{Component: "job-controller"}, Reason: c.reason, FirstTimestamp: *at(0),
			InvolvedObject: corev1.ObjectReference{Name: c.job, UID: types.UID(c.job), ResourceVersion: fmt.Sprint(c.version)},
		}, fmt.Sprint(listed))
		if got := describe(listing.Finish(fmt.Sprint(listed), nil, now).Events); got != c.want {
			t.Errorf("a Job %s gave %q, want %q", name, got, c.want)
		}
	}
}
