package store_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

const everyRight = store.ListPods | store.GetLogs | store.ListEvents | store.ListCronJobs | ofWorkloads

const ofWorkloads = store.ListKind | store.ListSchedule

// having has these rights in billing, and all others elsewhere.
func having(rights store.Rights) store.Scope {
	lacks := func(right store.Rights, namespace string) bool {
		return (namespace == "billing") != (rights&right != 0)
	}
	return store.Scope{
		AllNamespaces: true,
		Review: func(_ context.Context, right store.Rights, namespaces []string) ([]string, error) {
			return slices.DeleteFunc(slices.Clone(namespaces), func(name string) bool { return lacks(right, name) }), nil
		},
		ReviewKind: func(_ context.Context, t config.ObjectType, namespace string) (bool, error) {
			if t.Kind == "Schedule" {
				return !lacks(store.ListSchedule, namespace), nil
			}
			return !lacks(store.ListKind, namespace), nil
		},
	}
}

// everything is what each read gives about one series, and the rights that its events ask for.
func (d db) everything(scope store.Scope, series string) (text string, withheld store.Rights) {
	ctx, filter := d.Context(), store.Filter{Namespace: "billing", Series: series}
	runs, events := ok(d.Runs(ctx, scope, filter, store.Page{}))(d), ok(d.Events(ctx, scope, store.EventFilter{Filter: filter}, store.Page{}))(d)
	answers := []any{
		runs, events, ok(d.EventsAfter(ctx, scope, store.EventFilter{Filter: filter}, "", 0))(d).Events,
		ok(d.RunMarks(ctx, scope, filter, 10))(d), ok(d.FailuresByCause(ctx, scope, filter))(d),
		ok(d.Series(ctx, scope, store.SeriesKey{Namespace: "billing", Name: series}))(d), ok(d.SeriesList(ctx, scope, store.SeriesFilter{Name: series}, store.Page{}))(d),
	}
	for _, run := range runs.Items {
		answers = append(answers, ok(d.Store.Run(ctx, scope, run.Job.UID))(d))
	}
	for _, e := range events.Items {
		withheld |= e.Withheld
	}
	return string(ok(json.Marshal(answers))(d)), withheld
}

func TestEachDetailNeedsTheRightThatTheClusterAsksFor(t *testing.T) {
	const secret = "the secret"
	const pods, logs, events, cronJobs = store.ListPods, store.GetLogs, store.ListEvents, store.ListCronJobs
	caused := func(reason, pod string) func(*event.Event) {
		return func(e *event.Event) {
			e.Data.Cause, e.Data.Summary = &event.Cause{Reason: reason, Pod: pod, Message: secret, Hint: secret}, secret
			if e.Type != event.JobFailed {
				e.ID, e.Data.Message = e.ID+secret, secret
			}
		}
	}
	said := func(reason string) func(*event.Event) {
		return func(e *event.Event) { e.Data.Reason, e.Data.Message, e.Data.Summary = reason, secret, secret }
	}
	ofWorkflow := func(change func(*event.Event)) func(*event.Event) {
		return func(e *event.Event) {
			e.Data.Job.APIVersion, e.Data.Job.Kind = "argoproj.io/v1alpha1", "Workflow"
			change(e)
		}
	}
	printed := func(p event.Progress) func(*event.Event) {
		return func(e *event.Event) {
			e.Data.Progress, e.Data.Summary, e.Data.Job.Succeeded, e.Data.Job.Completions = &p, secret, 1, new(int32(3))
		}
	}
	cases := []struct {
		eventType event.Type
		change    func(*event.Event)
		needs     store.Rights
	}{
		{event.JobFailed, said("BackoffLimitExceeded"), 0},
		{event.JobFailed, caused("Error", "a"), pods},
		{event.JobFailed, caused("PostStartHookError", "a"), pods | events},
		{event.JobFailed, caused(secret, "a"), pods | events},
		{event.JobFailed, func(e *event.Event) { e.Data.Cause = &event.Cause{Reason: "Error", LogTail: secret} }, pods | logs},
		{event.JobRetrying, caused("OOMKilled", "a"), pods},
		{event.JobStuck, caused("ErrImagePull", "a"), pods},
		{event.JobStuck, caused("FailedCreate", ""), events},
		{event.JobStuck, caused("Queued", ""), 0},
		{event.JobStuck, caused("Queued", "a"), pods},
		{event.JobUnstuck, said(secret), pods | events},
		{event.JobAborted, said("Replaced"), cronJobs},
		{event.JobSucceeded, func(e *event.Event) { e.Data.Result = secret }, pods},
		{event.JobSucceeded, func(e *event.Event) { e.Data.Anomaly, e.Data.Summary = secret, secret }, pods},
		{event.JobSucceeded, func(e *event.Event) { e.Data.Anomaly, e.Data.Summary = event.AnomalyFast, secret }, 0},
		{event.JobSucceeded, func(e *event.Event) { e.Data.CronJob.Schedule = secret }, cronJobs},
		{event.JobSucceeded, func(e *event.Event) { e.Data.Runbook = secret }, cronJobs},
		{event.JobProgress, printed(event.Progress{Done: 1, Total: 3}), 0},
		{event.JobProgress, printed(event.Progress{Done: 2, Total: 3}), logs},
		{event.JobProgress, printed(event.Progress{Done: 1, Total: 3, Note: secret}), logs},
		{event.CronJobMissed, said("Forbid"), cronJobs},
		{event.CronJobMissed, said("JobCreation"), cronJobs | events},
		{"jobherald.job.new", said(""), everyRight &^ ofWorkloads},
		{event.JobFailed, ofWorkflow(said("")), store.ListKind},
		{event.JobFailed, ofWorkflow(caused("Error", "a")), store.ListKind | pods},
	}
	t.Parallel()
	d := newSQLite(t)
	stored := make([][]event.Event, len(cases))
	for i, c := range cases {
		series := fmt.Sprint("case-", i)
		e := job{Series: series}.Event(c.eventType)
		c.change(&e)
		stored[i] = []event.Event{e}
		if c.eventType == event.JobStuck || c.eventType == event.JobRetrying { // the run keeps the cause of the earlier event
			stored[i] = append(stored[i], job{Series: series}.Event(event.JobOverdue))
		}
	}
	d.writeInRounds(stored)
	for _, events := range stored {
		d.give(statusOf(events[0], event.StateFailing))
	}
	for i, c := range cases {
		tried := []store.Rights{c.needs}
		for _, right := range c.needs.Each() {
			tried = append(tried, everyRight&^right)
		}
		for _, has := range tried {
			text, withheld := d.everything(having(has), fmt.Sprint("case-", i))
			if strings.Contains(text, secret) != (has == c.needs) || withheld != c.needs&^has {
				d.Errorf("case %d, with %q, asks for %q and gives %s", i, has, withheld, text)
			}
		}
	}
}

func TestAWorkloadsScheduleNeedsTheRightToListItsKind(t *testing.T) {
	t.Parallel()
	d := newSQLite(t)
	for _, state := range []event.State{event.StateOK, event.StateFailing} {
		e := job{Series: "daily"}.Event(event.JobFailed)
		e.Data.Job.APIVersion, e.Data.Job.Kind = "velero.io/v1", "Backup"
		status := statusOf(e, state)
		status.Schedule, status.ScheduleAPIVersion, status.ScheduleKind = "@daily", "velero.io/v1", "Schedule"
		d.give(status)
		for has, schedule := range map[store.Rights]string{everyRight &^ store.ListSchedule: "", store.ListSchedule | store.ListCronJobs: "@daily"} {
			want(d, "the schedule", ok(d.Series(t.Context(), having(has), store.SeriesKey{Namespace: "billing", Name: "daily"}))(d).Schedule, schedule)
		}
	}
}

func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(start))
			return
		}
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"a": "b"}))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.String:
		v.SetString("billing")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(1)
	}
}

// A field that is added to an event fails here until withhold_event.go says which right it needs.
func TestEveryFieldIsListedWithItsRight(t *testing.T) {
	t.Parallel()
	d := newSQLite(t)
	var e event.Event
	fill(reflect.ValueOf(&e).Elem())
	e.Type, e.Data.Cause.Reason = event.JobFailed, "Error"
	e.Data.Series.Namespace = "" // only the events about an alert have it, which no history gets
	d.write(e)
	d.exec(`UPDATE events SET body = json_set(body, '$.data.added', 'by a newer release')`)
	shown := func(has store.Rights) store.Event {
		return ok(d.Events(t.Context(), having(has), store.EventFilter{}, store.Page{}))(d).Items[0]
	}
	want(d, "the event", shown(everyRight&^store.ListEvents).Event, e)
	want(d, "who gets a field that is not known", []bool{
		strings.Contains(string(shown(everyRight&^store.ListEvents).Body), "newer"), strings.Contains(string(shown(everyRight).Body), "newer"),
	}, []bool{false, true})

	var body struct {
		Data struct {
			event.Data
			Withheld []string
		}
	}
	d.must(json.Unmarshal(shown(0).Body, &body))
	want(d, "the rights", body.Data.Withheld, []string{"list pods", "get pods/log", "list cronjobs", "list the workload's kind", "list the schedule's kind"})
	want(d, "the summary and the restarts", []any{body.Data.Summary, body.Data.Job.Restarts}, []any{"billing billing failed after 1s", int32(0)})
}

// A field that is added to a status fails here until withholdStatus says which right it needs.
func TestEveryFieldOfAStatusIsListed(t *testing.T) {
	t.Parallel()
	d := newSQLite(t)
	var status event.Status
	fill(reflect.ValueOf(&status).Elem())
	status.State, status.Forgotten, status.Trouble.Type, status.Trouble.Data.Cause.Reason = event.StateFailing, false, event.JobFailed, "Error"
	status.Trouble.Data.Series.Namespace = ""
	d.give(status)
	shown := ok(d.Series(t.Context(), having(everyRight&^store.ListEvents), store.SeriesKey{Namespace: "billing", Name: "billing"}))(d)
	mark := &event.Mark{By: "billing", At: start, Until: start}
	status.Silences, status.Alert.Acknowledged, status.Alert.Silenced, status.Resolved = []event.Silence{{Mark: *mark}}, mark, mark, mark
	want(d, "the status", []any{shown.Status, shown.Withheld}, []any{status, store.ListEvents})
}

func TestNoRecordGroupOrFilterShowsWhatIsWithheld(t *testing.T) {
	onBoth(t, func(d db) {
		ctx := d.Context()
		for i, reason := range []string{"OOMKilled", "Error", "Error"} {
			d.write(job{CreatedAt: minute(i), UID: fmt.Sprint(i), Cause: &event.Cause{Reason: reason}}.Event(event.JobFailed))
		}
		want(d, "the causes", ok(d.FailuresByCause(ctx, having(0), store.Filter{Namespace: "billing"}))(d),
			[]store.CauseCount{{Count: 3, LatestAt: minute(3), Withheld: store.ListPods}})
		for has, count := range map[store.Rights]int{everyRight &^ store.ListPods: 0, store.ListPods: 2} {
			want(d, "the runs that a cause finds", len(d.runNames(having(has), store.Filter{Cause: "Error"})), count)
		}

		stuck := job{Series: "sync", UID: "u", Labels: map[string]string{"team": "x"}, Cause: &event.Cause{Reason: "Unschedulable"}}
		d.write(stuck.Event(event.JobStuck), stuck.Event(event.CronJobMissed))
		dead, held := storetest.Record(stuck.Event(event.JobStuck), "a", extension.Dead), storetest.Record(stuck.Event(event.JobStuck), "b", extension.HeldBack)
		dead.Reason, held.Reason = "an echo", "ada has acknowledged the alert"
		d.must(d.WriteDeliveries(ctx, []extension.Record{dead, held}))
		id := ok(d.another().Store.Run(ctx, having(store.GetLogs), "u"))(d).Events[0].ID
		dead.EventID, held.EventID, dead.Reason, held.Reason = id, id, "", ""
		const ofAJob = everyRight &^ ofWorkloads
		want(d, "the deliveries", ok(d.Store.Run(ctx, having(0), "u"))(d).Deliveries, []store.Delivery{{Record: dead, Withheld: ofAJob}, {Record: held, Withheld: ofAJob}})

		for has, count := range map[store.Rights]int{0: 1, store.ListCronJobs: 2} {
			filter := store.EventFilter{Filter: store.Filter{Selector: labels.Set{"team": "x"}.AsSelector()}}
			tail, _ := d.tail(having(has), filter, "")
			want(d, "the events that a selector finds", []int{len(d.eventIDs(having(has), filter)), len(tail)}, []int{count, count})
		}

		status := statusOf(job{}.Event(event.JobFailed), event.StateFailing)
		status.Trouble = nil
		status.Alert.Acknowledged, status.Alert.Silenced = &event.Mark{By: "ada", At: start, Comment: "a secret"}, &event.Mark{By: event.ByAnnotation, Until: start}
		d.give(status)
		shown := func(has store.Rights) store.Series {
			return ok(d.Series(ctx, having(has), store.SeriesKey{Namespace: "billing", Name: "invoices"}))(d)
		}
		want(d, "the alert with every right", shown(everyRight).Alert, status.Alert)
		status.Alert.Summary, status.Alert.Acknowledged = "Series billing/invoices has the state failing", &event.Mark{By: "ada", At: start}
		want(d, "the alert without its event", shown(store.ListPods).Alert, status.Alert)

		unanswered := errors.New("the cluster is down")
		scope := store.Scope{AllNamespaces: true, Review: func(context.Context, store.Rights, []string) ([]string, error) { return nil, unanswered }}
		list, err := d.Runs(ctx, scope, store.Filter{}, store.Page{})
		want(d, "the runs without an answer", []any{len(list.Items), errors.Is(err, unanswered)}, []any{0, true})
	})
}
