package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestNoOrderAndNoRepeatTakesAVerdictBack(t *testing.T) {
	onBoth(t, func(d db) {
		random := rand.New(rand.NewPCG(1, 2))
		var jobs []job
		var batches [3][]event.Event
		for i := range 8 {
			j := job{UID: fmt.Sprint("run-", i), Series: fmt.Sprint("series-", i), Cause: &event.Cause{Reason: "OOMKilled"}}
			events := []event.Event{j.Event(event.JobStarted), j.Event(event.JobStuck), j.Event(event.JobFailed), j.Event(event.JobDeleted)}
			events = append(events, events...)
			random.Shuffle(len(events), func(a, b int) { events[a], events[b] = events[b], events[a] })
			for n, e := range events {
				batches[n/3] = append(batches[n/3], e)
			}
			jobs = append(jobs, j)
		}
		for _, batch := range batches {
			d.write(batch...)
		}
		for _, j := range jobs {
			run, series := d.run(j.UID), d.series(j.Series)
			want(d, "the run", fmt.Sprintln(run.Job.Outcome, run.IsStuck, run.Reason, len(run.Events)), "failed false BackoffLimitExceeded 4\n")
			want(d, "its series", fmt.Sprintln(series.LastRun.Outcome, series.Failed, len(series.Latest)), "failed 1 1\n")
		}
	})
}

func TestARunHasItsLatestCauseUntilItsVerdict(t *testing.T) {
	onBoth(t, func(d db) {
		j := job{UID: "a", Cause: &event.Cause{Reason: "ImagePullBackOff"}}
		started := j.Event(event.JobStarted)
		started.Data.Job.Outcome = event.OutcomeSucceeded // first seen at its end
		d.write(started, j.Event(event.JobStuck), j.Event(event.JobOverdue))
		run := d.run("a")
		want(d, "ended and stuck", []bool{run.HasEnded(), run.IsStuck}, []bool{false, true})
		want(d, "the cause", run.Cause, j.Cause)
		d.write(j.Event(event.JobUnstuck))
		want(d, "the cause once it moves", d.run("a").Cause, nil)
		succeeded := j.Event(event.JobSucceeded)
		succeeded.Data.Result = "42\x00"
		d.write(succeeded)
		want(d, "the data", d.run("a").Data, succeeded.Data)
	})
}

func TestAJobsTextStaysText(t *testing.T) {
	onBoth(t, func(d db) {
		hostile := "'; DROP TABLE runs; -- ? $1 %_ \x00 \n" + strings.Repeat("é", 3000)
		j := job{UID: "a", Name: hostile, Series: hostile, Labels: map[string]string{"k": hostile + "\xff"}, Cause: &event.Cause{Reason: hostile}}
		d.write(j.Event(event.JobFailed))
		want(d, "the runs", d.runNames(all, store.Filter{Name: hostile, Series: hostile}), []string{hostile})
		want(d, "the runs of bad UTF-8", d.runNames(all, store.Filter{Namespace: "\xff"}), nil)
		want(d, "its strip", len(d.series(hostile).Latest), 1)
	})
}

// TestEachReadAgreesWithAFilterInGo covers each choice of index, under each kind of scope.
func TestEachReadAgreesWithAFilterInGo(t *testing.T) {
	onBoth(t, func(d db) {
		var events []event.Event
		for i := range 12 {
			j := job{
				Cluster: []string{"prod", "test"}[i%2], Namespace: []string{"billing", "shop", "ci"}[i%3], Series: fmt.Sprint("s", i%4),
				Name: fmt.Sprint("job-", i), UID: fmt.Sprint("uid-", i), CreatedAt: minute(i / 2), Labels: map[string]string{"size": fmt.Sprint(i)},
			}
			if i%5 > 0 {
				j.Labels["tier"] = []string{"gold", "iron"}[i/3%2]
			}
			events = append(events, j.Event([]event.Type{event.JobSucceeded, event.JobFailed, event.JobAborted, event.JobSucceeded, event.JobLost}[i%5]))
		}
		d.write(events...)
		selector := func(text string) store.Filter { return store.Filter{Selector: ok(labels.Parse(text))(d)} }
		scopes := []store.Scope{all, {}, {Namespaces: []string{"billing", "ci"}}, {Cluster: "test", AllNamespaces: true}}
		for _, f := range []store.Filter{
			{}, {Cluster: "prod"}, {Namespace: "shop"}, {Series: "s1"}, {Name: "job-4"}, {Outcomes: []event.Outcome{event.OutcomeFailed, event.OutcomeUnknown}},
			selector("tier=gold"), selector("tier notin (gold),size>2"), selector("!tier"), selector("tier,size in (1,5,9)"),
		} {
			for _, scope := range scopes {
				var names, ids []string
				for _, e := range slices.Backward(events) {
					if fits(e, scope, f) {
						names, ids = append(names, e.Data.Job.Name), append(ids, e.ID)
					}
				}
				what := fmt.Sprintf("%v in %v", f, scope)
				want(d, "the runs of "+what, d.runNames(scope, f), names)
				want(d, "the events of "+what, d.eventIDs(scope, store.EventFilter{Filter: f}), ids)
				want(d, "the marks of "+what, jobNames(ok(d.RunMarks(d.Context(), scope, f, 99))(d)), names)
				streamed, _ := d.tail(scope, store.EventFilter{Filter: f}, "")
				slices.Reverse(streamed)
				want(d, "the tail of "+what, streamed, ids)
			}
		}
		want(d, "by the label that repeats the name", d.runNames(all, selector("job-name=job-3")), []string{"job-3"})
		want(d, "by type", d.eventIDs(all, store.EventFilter{Types: []event.Type{event.JobLost}}), []string{"uid-9_lost", "uid-4_lost"})
		want(d, "the causes", ok(d.FailuresByCause(d.Context(), all, store.Filter{}))(d), []store.CauseCount{
			{Cause: "BackoffLimitExceeded", Count: 3, LatestAt: minute(6)}, {Cause: "Lost", Count: 2, LatestAt: minute(5)},
		})

		shop := store.Scope{Cluster: "prod", Namespaces: []string{"shop"}}
		want(d, "the outcomes", ok(d.OutcomeCounts(d.Context(), shop, store.Filter{}))(d), map[event.Outcome]int{event.OutcomeSucceeded: 1, event.OutcomeUnknown: 1})
		want(d, "the series", d.seriesNames(shop, store.SeriesFilter{}), []string{"s2", "s0"})
		want(d, "their counts", ok(d.SeriesCounts(d.Context(), shop, store.SeriesFilter{}))(d).ByState, map[event.State]int{event.StateUnknown: 1, event.StateOK: 1})
		want(d, "the namespaces", ok(d.Namespaces(d.Context(), shop))(d), []store.Namespace{{Cluster: "prod", Name: "shop"}})
		want(d, "the clusters of another namespace", ok(d.Clusters(d.Context(), store.Scope{Namespaces: []string{"other"}}))(d), nil)
		_, runErr := d.Store.Run(d.Context(), shop, "uid-0")
		_, seriesErr := d.Series(d.Context(), shop, store.SeriesKey{Namespace: "billing", Name: "s0"})
		want(d, "what is out of scope is not found", errors.Is(runErr, store.ErrNotFound) && errors.Is(seriesErr, store.ErrNotFound), true)
	})
}

func fits(e event.Event, scope store.Scope, f store.Filter) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	data := e.Data
	return is(scope.Cluster, data.Cluster) && (scope.AllNamespaces || slices.Contains(scope.Namespaces, data.Namespace())) &&
		is(f.Cluster, data.Cluster) && is(f.Namespace, data.Namespace()) && is(f.Series, data.SeriesName()) && is(f.Name, data.Job.Name) &&
		(f.Outcomes == nil || slices.Contains(f.Outcomes, data.Job.Outcome)) && (f.Selector == nil || f.Selector.Matches(labels.Set(data.Labels())))
}

func TestACommonLabelGivesTheSameAsARareOne(t *testing.T) {
	onBoth(t, func(d db) {
		gold := map[string]string{"tier": "gold"}
		d.write(job{Name: "a", Labels: gold}.Event(event.JobFailed), job{Name: "b"}.Event(event.JobFailed),
			job{Name: "c", Labels: gold}.Event(event.JobFailed), job{Name: "d", Labels: gold}.Event(event.JobFailed))
		d.exec(`WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 1100) INSERT INTO labels SELECT i, 'tier', 'gold', 1 FROM n`)
		filter := store.Filter{Selector: labels.SelectorFromSet(gold)}
		want(d, "the runs", d.runNames(all, filter), []string{"d", "c", "a"})
		want(d, "the events", len(d.eventIDs(all, store.EventFilter{Filter: filter})), 3)
	})
}

func TestTheFirstDeliveryIsFinalAndAnOlderRecordIsPassedOver(t *testing.T) {
	onBoth(t, func(d db) {
		failed := job{UID: "a"}.Event(event.JobFailed)
		record := func(sink string, state extension.RecordState, at, attempts int) extension.Record {
			r := storetest.Record(failed, sink, state)
			r.At, r.Attempts = minute(at), attempts
			return r
		}
		delivered, dead := record("chat", extension.Delivered, 2, 3), record("hook", extension.Dead, 5, 9)
		d.must(d.WriteDeliveries(d.Context(), []extension.Record{record("chat", extension.HeldBack, 1, 0), record("hook", extension.Pending, 1, 1), dead}))
		d.must(d.WriteDeliveries(d.Context(), []extension.Record{delivered, record("hook", extension.Pending, 4, 8)}))
		d.must(d.WriteDeliveries(d.Context(), []extension.Record{record("chat", extension.Delivered, 9, 1)}))
		d.write(failed)
		want(d, "the deliveries", d.run("a").Deliveries, []store.Delivery{{Record: delivered}, {Record: dead}})
	})
}
