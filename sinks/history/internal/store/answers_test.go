package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAPeriodHasTheRunsThatWereGoingInIt(t *testing.T) {
	onBoth(t, func(d db) {
		random := rand.New(rand.NewPCG(3, 4))
		var events []event.Event
		for i := range 24 {
			took := []time.Duration{time.Minute, 59 * time.Minute, time.Hour, 61 * time.Minute, 48 * time.Hour}[random.IntN(5)]
			j := job{Name: fmt.Sprint("job-", i), Series: fmt.Sprint("s", i%2), CreatedAt: minute(20 * i), Took: took}
			events = append(events, j.Event([]event.Type{event.JobSucceeded, event.JobFailed, event.JobStarted}[random.IntN(3)]))
		}
		d.write(events...)
		for i := range 12 {
			f := store.Filter{Since: minute(20*random.IntN(30) + i%2), Series: []string{"", "s1"}[i/2%2]}
			if i%3 == 0 {
				f.Until = f.Since.Add(90 * time.Minute)
			}
			var names []string
			outcomes := map[event.Outcome]int{}
			for _, e := range slices.Backward(events) {
				j := e.Data.Job
				hasEndedBefore, isLater := !j.FinishedAt.IsZero() && j.FinishedAt.Before(f.Since), !f.Until.IsZero() && !j.CreatedAt.Before(f.Until)
				if fits(e, all, f) && !hasEndedBefore && !isLater {
					names = append(names, j.Name)
					outcomes[j.Outcome]++
				}
			}
			want(d, fmt.Sprint("the runs of ", f), d.runNames(all, f), names)
			want(d, fmt.Sprint("the marks of ", f), jobNames(ok(d.RunMarks(d.Context(), all, f, 99))(d)), names)
			want(d, fmt.Sprint("the outcomes of ", f), ok(d.OutcomeCounts(d.Context(), all, f))(d), outcomes)
		}
	})
}

func TestALimitOnMarksKeepsTheRunsThatWereStillGoing(t *testing.T) {
	onBoth(t, func(d db) {
		d.write(job{Name: "stuck", CreatedAt: minute(0)}.Event(event.JobStuck), job{Name: "long", CreatedAt: minute(200), Took: 2 * time.Hour}.Event(event.JobFailed))
		for i := range 4 {
			d.write(job{Name: fmt.Sprint(i), CreatedAt: minute(290 + 5*i), Took: time.Minute}.Event(event.JobSucceeded))
		}
		want(d, "the marks", jobNames(ok(d.RunMarks(d.Context(), all, store.Filter{Since: minute(100)}, 3))(d)), []string{"3", "2", "1", "long", "stuck"})
	})
}

func exited(reason string, code int32) *event.Cause {
	return &event.Cause{Reason: reason, ExitCode: &code}
}

func TestCausesAreGroupedAndFoundAsAMessageNamesThem(t *testing.T) {
	onBoth(t, func(d db) {
		for i, cause := range []*event.Cause{exited("Error", 1), exited("Error", 12), exited("Error", 2), exited("OOMKilled", 137), exited("OOMKilled", 137), {Reason: "Error"}} {
			d.write(job{Name: fmt.Sprint(i), CreatedAt: minute(i), Cause: cause}.Event(event.JobFailed))
		}
		succeeded := job{Name: "fine"}.Event(event.JobSucceeded)
		succeeded.Data.Reason = "CompletionsReached"
		unexplained := job{Name: "unexplained"}.Event(event.JobFailed)
		unexplained.Data.Reason = ""
		d.write(succeeded, unexplained)
		causes := ok(d.FailuresByCause(d.Context(), all, store.Filter{}))(d)
		want(d, "the commonest of six", []any{causes[0].Cause, causes[0].Count, len(causes)}, []any{"OOMKilled, exit code 137", 2, 6})
		for _, c := range []struct {
			filter store.Filter
			names  []string
		}{
			{store.Filter{Cause: "Error, exit code 1", AnyExitCode: true}, []string{"0"}},
			{store.Filter{Cause: "Error"}, []string{"5"}},
			{store.Filter{Cause: "error", AnyExitCode: true}, []string{"5", "2", "1", "0"}},
			{store.Filter{Cause: "Unexplained"}, []string{"unexplained"}},
			{store.Filter{Cause: "Err", AnyExitCode: true}, nil},
			{store.Filter{Cause: "%", AnyExitCode: true}, nil},
			{store.Filter{Cause: "CompletionsReached"}, nil},
		} {
			want(d, "the runs with "+c.filter.Cause, d.runNames(all, c.filter), c.names)
		}
	})
}

func TestASuccessIsSlowOrFastByThoseBeforeIt(t *testing.T) {
	onBoth(t, func(d db) {
		const usual = 10 * time.Minute
		var paces []event.Anomaly
		for i, took := range []time.Duration{usual, 18 * usual, usual, usual, usual, 18 * usual, 3 * usual, time.Second, 18 * usual, usual} {
			e := job{UID: fmt.Sprint(i), CreatedAt: minute(i), Took: took}.Event(event.JobSucceeded)
			switch i {
			case 8: // the watcher has learned that this series varies
				e.Data.Series.UsualDurationSeconds = new(int64(600))
			case 9: // it has a jobherald/expected-duration
				e.Data.Anomaly = event.AnomalySlow
			}
			d.write(e, job{UID: fmt.Sprint(i), CreatedAt: minute(i), Took: took}.Event(event.JobDeleted))
			paces = append(paces, d.run(fmt.Sprint(i)).Pace)
			series := ok(d.Series(d.Context(), all, store.SeriesKey{Namespace: "billing", Name: "invoices"}))(d)
			want(d, "the pace in the series", series.Latest[0].Pace, paces[i])
		}
		want(d, "the paces", paces, []event.Anomaly{"", "", "", "", "", "slow", "", "fast", "", "slow"})
		for i, took := range []time.Duration{1, 1, 1, 4} {
			d.write(job{Series: "brief", UID: fmt.Sprint("brief-", i), CreatedAt: minute(i), Took: took * time.Second}.Event(event.JobSucceeded))
		}
		want(d, "a run of 4s in place of 1s", d.run("brief-3").Pace, "")
	})
}

func TestAlertsComeByHowMuchTheyNeedAPerson(t *testing.T) {
	onBoth(t, func(d db) {
		alert := func(name string, kind event.SeriesKind, since, streak int, state event.State, also ...event.State) event.Status {
			j := job{Namespace: "ci", Series: name, Kind: kind, CreatedAt: minute(since), Streak: streak}
			if kind == "" {
				j.Namespace = "billing"
			}
			status := storetest.Status(j.Event(event.JobFailed), state)
			status.Also = also
			return status
		}
		acknowledged, silenced := alert("a-taken", "", 0, 1, event.StateFailing), alert("a-silenced", event.SeriesJob, 0, 1, event.StateFailing)
		acknowledged.Alert.Acknowledged, silenced.Alert.Silenced = &event.Mark{By: "ada"}, &event.Mark{By: "ada"}
		d.give(acknowledged, silenced, alert("b-job", event.SeriesJob, 2, 1, event.StateFailing), alert("c-job", event.SeriesJob, 1, 1, event.StateStuck),
			alert("a-fine", "", 0, 0, event.StateOK), alert("new", "", 300, 1, event.StateFailing, event.StateStuck, event.StateSuspended),
			alert("often", "", 305, 9, event.StateFlapping, event.StateFailing), alert("old", "", 100, 1, event.StateStale))

		names := func(filter store.SeriesFilter) []string { return d.seriesNames(all, filter) }
		in := func(state event.State) store.SeriesFilter { return store.SeriesFilter{States: []event.State{state}} }
		want(d, "all", names(store.SeriesFilter{}), []string{"old", "often", "new", "c-job", "b-job", "a-taken", "a-silenced", "a-fine"})
		want(d, "the recurring trouble", names(store.SeriesFilter{States: []event.State{store.AnyTrouble}, NoOneOffs: true}), []string{"old", "often", "new", "a-taken"})
		want(d, "the failing", names(in(event.StateFailing)), []string{"often", "new", "b-job", "a-taken", "a-silenced"})
		want(d, "the suspended", names(in(event.StateSuspended)), []string{"new"})
		want(d, "the counts of the stuck", ok(d.SeriesCounts(d.Context(), all, in(event.StateStuck)))(d), store.SeriesCounts{
			All: 8, Matching: 2, Alerts: 2, OneOffs: 1, ByState: map[event.State]int{
				store.AnyTrouble: 7, event.StateFailing: 5, event.StateStuck: 2, event.StateStale: 1, event.StateFlapping: 1, event.StateSuspended: 1, event.StateOK: 1,
			},
		})
		folds := ok(d.OneOffs(d.Context(), all, store.SeriesFilter{}, 9))(d)
		want(d, "the one-offs", []any{len(folds), folds[0].Name, folds[0].Count, folds[0].Taken, folds[0].First[0].Name}, []any{1, "ci", 3, 1, "c-job"})
		want(d, "those of another's scope", ok(d.OneOffs(d.Context(), store.Scope{Namespaces: []string{"billing"}}, store.SeriesFilter{}, 9))(d), nil)
	})
}

func TestAnAlertIsFoundByItsIDWhileItIsOpen(t *testing.T) {
	onBoth(t, func(d db) {
		for _, cluster := range []string{"eu", "us"} {
			d.writeAs(job{Cluster: cluster}.Event(event.JobFailed), event.StateFailing)
		}
		clusterOf := func(scope store.Scope, id string) string {
			series, _ := d.SeriesOfAlert(d.Context(), scope, id, "us")
			return series.Cluster
		}
		const id = "alert-of-invoices"
		want(d, "the clusters", []string{clusterOf(all, id), clusterOf(store.Scope{Namespaces: []string{"shop"}}, id)}, []string{"us", ""})
		d.writeAs(job{Cluster: "us", CreatedAt: minute(1)}.Event(event.JobSucceeded), event.StateOK)
		want(d, "once one has ended", []string{clusterOf(all, id), clusterOf(all, "")}, []string{"eu", ""})
	})
}

func TestHeldTroubleHasWhatTheSinkWasLastSent(t *testing.T) {
	onBoth(t, func(d db) {
		var records []extension.Record
		for i, state := range []extension.RecordState{extension.Delivered, extension.Delivered, extension.Dead, extension.HeldBack, extension.Delivered} {
			e := job{UID: fmt.Sprint(i), CreatedAt: minute(i), Cause: exited("Error", int32(i))}.Event(event.JobFailed)
			told := storetest.Record(e, "chat", state)
			told.To = fmt.Sprint("#room-", i)
			records = append(records, told, storetest.Record(e, "pager", extension.HeldBack))
			d.write(e)
		}
		other := job{Series: "other", CreatedAt: minute(2)}.Event(event.JobFailed)
		d.write(other)
		d.must(d.WriteDeliveries(d.Context(), append(records, storetest.Record(other, "chat", extension.Delivered))))
		for scope, cause := range map[*store.Scope]string{&all: "Error, exit code 1", new(having(0)): "BackoffLimitExceeded"} {
			run := ok(d.Store.Run(d.Context(), *scope, "3"))(d)
			d.must(d.AddLastSent(d.Context(), *scope, &run))
			sent := run.Deliveries[0].LastSent
			want(d, "the chat's", []any{sent.Event.RunUID(), sent.To, sent.At, sent.Event.Data.ShortCause()}, []any{"1", "#room-1", minute(2), cause})
			want(d, "the pager's", run.Deliveries[1].LastSent, nil)
		}
	})
}

func TestRecordsBeginWithTheFirstVerdictOrAtWhatWasPruned(t *testing.T) {
	onBoth(t, func(d db) {
		from := func() time.Time { return ok(d.Clusters(d.Context(), all))(d)[0].RecordsFrom }
		storetest.Report(d.T, d.Store, "prod", minute(30))
		storetest.Report(d.T, d.Store, "prod", minute(40))
		d.write(job{Namespace: "old", CreatedAt: minute(0)}.Event(event.JobStuck))
		want(d, "from the first report", from(), minute(30))
		d.write(job{CreatedAt: minute(9)}.Event(event.JobFailed))
		want(d, "from a verdict that has waited", from(), minute(10))
		ok(d.Prune(d.Context(), "prod", 2*time.Hour, minute(60)))(d)
		want(d, "while nothing is old enough", from(), minute(10))
		ok(d.Prune(d.Context(), "prod", 2*time.Hour, minute(180)))(d)
		want(d, "from the cutoff", from(), minute(60))
	})
}

func TestASeriesSaysWhoResolvedItUntilItsNextSuccessOrAlert(t *testing.T) {
	onBoth(t, func(d db) {
		failed, revision := job{}.Event(event.JobFailed), int64(0)
		isResolvedAfter := func(state event.State, edit func(*event.Status)) bool {
			status := storetest.Status(failed, state)
			revision++
			status.Revision += revision
			edit(&status)
			d.give(status)
			return ok(d.Series(d.Context(), all, store.SeriesKey{Namespace: "billing", Name: "invoices"}))(d).Resolved != nil
		}
		resolve, nothing := func(s *event.Status) { s.Resolved = &event.Mark{By: "on-call", At: minute(60)} }, func(*event.Status) {}
		succeed := func(s *event.Status) { s.LastSuccessAt = minute(61) }
		want(d, "whether it says so", []bool{
			isResolvedAfter(event.StateOK, resolve), isResolvedAfter(event.StateOK, nothing), isResolvedAfter(event.StateFailing, nothing),
			isResolvedAfter(event.StateOK, nothing), isResolvedAfter(event.StateOK, resolve), isResolvedAfter(event.StateOK, succeed),
		}, []bool{true, true, false, false, true, false})
	})
}
