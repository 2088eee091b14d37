package store_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

var (
	statusOf  = storetest.Status
	forgotten = storetest.Forgotten
	leader    = storetest.Leader("prod", storetest.Instance)
	rival     = storetest.Leader("prod", "team/jobherald")
)

func (d db) give(statuses ...event.Status) {
	d.Helper()
	storetest.WriteStatuses(d.T, d.Store, statuses...)
}

func (d db) giveAs(from extension.Leader, statuses ...event.Status) (refused []event.SeriesKey) {
	d.Helper()
	return ok(d.WriteStatuses(d.Context(), from, statuses))(d)
}

func (d db) writeAs(e event.Event, state event.State) {
	d.Helper()
	storetest.WriteAs(d.T, d.Store, e, state)
}

func (d db) notices(scope store.Scope) (reasons []store.NoticeReason) {
	d.Helper()
	for _, n := range ok(d.Notices(d.Context(), scope, time.Now(), time.Time{}))(d) {
		reasons = append(reasons, n.Reason)
	}
	return reasons
}

func (d db) knownSeries(of extension.Leader) (names []string) {
	d.Helper()
	d.must(d.EachKnownSeries(d.Context(), of, func(keys []event.SeriesKey) {
		for _, key := range keys {
			names = append(names, key.Name)
		}
	}))
	return names
}

func (d db) prune(keep time.Duration, at time.Time) {
	for ok(d.Prune(d.Context(), "prod", keep, at))(d) {
	}
}

func TestTheStatesKeepTheOrderThatTheSchemaStores(t *testing.T) {
	const stored = "[failing stuck stale missed overdue flapping suspect retrying running queued suspended ok unknown deleted]"
	if got := fmt.Sprint(event.States()); got != stored {
		t.Errorf("the states are %s, which needs a migration from %s", got, stored)
	}
}

func TestAStatusIsStoredAsGivenWhateverTheEventsSay(t *testing.T) {
	onBoth(t, func(d db) {
		given := statusOf(job{Schedule: "0 2 * * *"}.Event(event.JobOverdue), event.StateOverdue)
		given.Queued, given.NextRunAt, given.Alert.Acknowledged = 2, minute(5), &event.Mark{By: "ada\x00", At: minute(1)}
		d.give(given)
		want(d, "the status without any event", d.series("invoices").Status, given)
		d.write(job{CreatedAt: minute(9)}.Event(event.JobSucceeded), job{}.Event(event.CronJobDeleted))
		want(d, "the status after events", d.series("invoices").Status, given)

		older := statusOf(*given.Trouble, event.StateOK)
		older.Revision = given.Revision - 1
		want(d, "the refused", d.giveAs(leader, older), []event.SeriesKey{given.SeriesKey})
		want(d, "the state after an older one", d.series("invoices").State, event.StateOverdue)

		farOff := statusOf(job{Series: "muted"}.Event(event.JobFailed), event.StateFailing)
		farOff.Alert.Silenced = &event.Mark{Until: start.AddDate(9000, 0, 0)}
		d.give(farOff, statusOf(job{Series: "next"}.Event(event.JobStarted), event.StateRunning))
		want(d, "beside one that JSON cannot hold", d.seriesNames(all, store.SeriesFilter{}), []string{"muted", "invoices", "next"})
	})
}

func TestASeriesThatIsForgottenIsAtRest(t *testing.T) {
	onBoth(t, func(d db) {
		daysAgo := minute(-5 * 24 * 60)
		scheduled := func(e event.Event, state event.State) event.Status {
			s := statusOf(e, state)
			s.NextRunAt = time.Now().Add(time.Hour)
			return s
		}
		ignored, fresh := job{Series: "ignored", CreatedAt: daysAgo}, job{Series: "fresh"}.Event(event.JobStuck)
		gone, failedAndGone, again := job{Series: "gone"}, job{Series: "failed-and-gone"}, job{Series: "again"}
		d.write(ignored.Event(event.JobSucceeded), fresh, failedAndGone.Event(event.CronJobDeleted))
		d.give(scheduled(ignored.Event(event.JobStuck), event.StateStuck), scheduled(fresh, event.StateStuck), statusOf(gone.Event(event.JobSucceeded), event.StateDeleted),
			statusOf(failedAndGone.Event(event.JobFailed), event.StateFailing), scheduled(again.Event(event.JobSucceeded), event.StateOK))
		d.write(again.Event(event.CronJobDeleted)) // it comes late, and is about the CronJob before
		want(d, "the list while they are known", len(d.seriesNames(all, store.SeriesFilter{})), 5)

		for name, state := range map[string]event.State{
			"ignored": event.StateOK, "fresh": event.StateUnknown, "gone": event.StateDeleted, "failed-and-gone": event.StateDeleted, "again": event.StateOK,
		} {
			d.give(forgotten(job{Series: name}.Event(event.JobStarted)))
			s := d.series(name)
			want(d, name, []any{s.State, s.Alert == nil, s.Running, s.NextRunAt.IsZero()}, []any{state, true, 0, true})
		}
		want(d, "the list", d.seriesNames(all, store.SeriesFilter{}), []string{"again", "fresh", "failed-and-gone", "gone"})

		quick := job{Name: "quick", Kind: event.SeriesJob}.Event(event.JobSucceeded)
		d.give(forgotten(quick))
		want(d, "a series of which only that is said", d.seriesNames(all, store.SeriesFilter{Name: "quick"}), nil)
		d.write(quick)
		want(d, "once its event has come", []any{d.series("quick").State, d.series("quick").LastRun.Name}, []any{event.StateOK, "quick"})
	})
}

func TestSeriesOfOneNameAreKeptApart(t *testing.T) {
	onBoth(t, func(d db) {
		nightly, byHand := job{Series: "backup", CreatedAt: minute(0)}, job{Name: "backup", Kind: event.SeriesJob, CreatedAt: minute(9)}
		d.writeAs(nightly.Event(event.JobFailed), event.StateFailing)
		d.writeAs(byHand.Event(event.JobSucceeded), event.StateOK)
		want(d, "without a kind, the one in trouble", d.series("backup").Kind, event.SeriesCronJob)
		lone := ok(d.Series(d.Context(), all, store.SeriesKey{Namespace: "billing", Name: "backup", Kind: event.SeriesJob}))(d)
		want(d, "the Job", []any{lone.State, lone.Succeeded, lone.Failed}, []any{event.StateOK, 1, 0})
		ofKind := store.Filter{Series: "backup", Kind: event.SeriesJob}
		want(d, "its runs and events", [][]string{d.runNames(all, ofKind), d.eventIDs(all, store.EventFilter{Filter: ofKind})}, [][]string{{"backup"}, {"prod-billing-backup_succeeded"}})
		d.give(statusOf(nightly.Event(event.JobSucceeded), event.StateOK), statusOf(job{Series: "a"}.Event(event.JobSucceeded), event.StateOK))
		want(d, "without a kind or trouble, the latest", d.series("backup").Kind, event.SeriesJob)
		want(d, "pages that part between them", d.seriesNames(all, store.SeriesFilter{}), []string{"a", "backup", "backup"})
	})
}

func TestASinkWithASelectorTakesOnlyTheStatusesOfItsOwnSeries(t *testing.T) {
	t.Parallel()
	d, narrow := newSQLite(t), leader
	narrow.Matches = func(*event.Status) bool { return false }
	own, other := job{Series: "own"}.Event(event.JobStarted), job{Series: "other"}.Event(event.JobStarted)
	d.write(own)
	d.giveAs(narrow, statusOf(own, event.StateRunning), statusOf(other, event.StateRunning))
	want(d, "the series", d.seriesNames(all, store.SeriesFilter{States: []event.State{event.StateRunning}}), []string{"own"})
}

func TestADatabaseThatIsOlderThanWhatWasWrittenIsNoticedOnce(t *testing.T) {
	onBoth(t, func(d db) {
		status := statusOf(job{}.Event(event.JobFailed), event.StateFailing)
		isLost := func(statuses ...event.Status) bool {
			_, err := d.WriteStatuses(d.Context(), leader, statuses)
			return errors.Is(err, extension.ErrStatusesLost)
		}
		d.give(status)
		d.another().giveAs(leader, status) // the next leader
		want(d, "while it is whole", []bool{isLost(), isLost(status), isLost()}, []bool{false, false, false})
		d.exec("UPDATE installs SET writes = writes - 1")
		d.another().giveAs(rival, status)
		want(d, "while idle", []bool{isLost(), isLost(), isLost(status)}, []bool{true, false, false})
		d.exec("DELETE FROM installs")
		want(d, "at a write", []bool{isLost(status), isLost(status)}, []bool{true, false})
		d.exec("UPDATE installs SET writes = 1000")
		want(d, "with an old one that had more writes", isLost(), true)
	})
}

func TestADatabaseThatIsEmptiedUnderTheStoreIsMadeAnew(t *testing.T) {
	onBothBlank(t, func(d db) {
		status := statusOf(job{}.Event(event.JobFailed), event.StateFailing)
		d.give(status)
		for table := range strings.FieldsSeq("jobherald_migrations head clusters installs namespaces events runs labels series deliveries") {
			d.exec("DROP TABLE " + table)
		}
		_, _ = d.WriteStatuses(d.Context(), leader, nil) // finds the tables gone
		_, err := d.WriteStatuses(d.Context(), leader, nil)
		want(d, "the loss is told", errors.Is(err, extension.ErrStatusesLost), true)
		d.give(status)
		want(d, "the state", d.series("invoices").State, event.StateFailing)
	})
}

func TestInstallsThatShareASeriesAreToldOfAndCloseOnlyTheirOwn(t *testing.T) {
	onBoth(t, func(d db) {
		ours, theirs := job{Series: "ours"}.Event(event.JobFailed), job{Series: "theirs", Namespace: "shop"}.Event(event.JobFailed)
		d.giveAs(leader, statusOf(ours, event.StateFailing))
		d.giveAs(rival, statusOf(theirs, event.StateFailing))
		d.giveAs(leader, forgotten(theirs))
		want(d, "the notices of two that watch different namespaces", d.notices(all), nil)
		want(d, "what each may close", [][]string{d.knownSeries(leader), d.knownSeries(rival)}, [][]string{{"ours"}, {"theirs"}})
		want(d, "the trouble", len(d.seriesNames(all, store.SeriesFilter{States: []event.State{event.StateFailing}})), 2)

		d.must(d.Report(d.Context(), leader, extension.Lag{}, time.Now().Add(-time.Second)))
		d.giveAs(rival, statusOf(ours, event.StateFailing))
		want(d, "the notices while one may have replaced the other", d.notices(all), nil)
		d.must(d.Report(d.Context(), leader, extension.Lag{}, time.Now()))
		want(d, "the notices once both are there", d.notices(all), []store.NoticeReason{store.NoticeSharedSeries})
		want(d, "those of another tenant", d.notices(store.Scope{Namespaces: []string{"shop"}}), nil)
		want(d, "what the first may give up", d.knownSeries(leader), []string{"ours"})

		d.giveAs(rival, forgotten(ours))
		want(d, "once one has let go", []any{d.series("ours").State, len(d.notices(all))}, []any{event.StateFailing, 0})
		d.giveAs(leader, forgotten(ours))
		want(d, "once both have", d.series("ours").State, event.StateUnknown)
	})
}

func TestNoOtherInstallConfirmsForOneThatIsBlindOrHasDeadLetters(t *testing.T) {
	onBoth(t, func(d db) {
		for lag, doubts := range map[extension.Lag]int{{}: 0, {IsBlind: true}: 1, {HasDeadLetters: true}: 1} {
			now := time.Now()
			d.must(d.Report(d.Context(), rival, lag, now))
			d.must(d.Report(d.Context(), leader, extension.Lag{}, now))
			for _, scope := range []store.Scope{all, {Namespaces: []string{"without-series"}}} {
				want(d, fmt.Sprintf("the notices of %+v in %+v", lag, scope), len(ok(d.Notices(d.Context(), scope, now, now.Add(-time.Minute)))(d)), doubts)
			}
		}
	})
}

func TestACallerWithoutSeriesInAClusterIsToldWhetherThatOneIsUpToDate(t *testing.T) {
	onBoth(t, func(d db) {
		now := time.Now()
		d.must(d.Report(d.Context(), leader, extension.Lag{}, now))
		doubts := func(cluster string) int {
			return len(ok(d.Notices(d.Context(), store.Scope{Cluster: cluster, Namespaces: []string{"without-series"}}, now, now.Add(-time.Minute)))(d))
		}
		other := storetest.Leader("other", storetest.Instance)
		d.must(d.Report(d.Context(), other, extension.Lag{}, now.Add(-time.Hour)))
		want(d, "the notices beside a silent cluster", []int{doubts("other"), doubts("prod"), doubts("unknown"), doubts("")}, []int{1, 0, 0, 0})
		d.must(d.Report(d.Context(), other, extension.Lag{HasDeadLetters: true}, now))
		want(d, "those beside dead letters", []int{doubts("other"), doubts("prod"), doubts("unknown"), doubts("")}, []int{1, 0, 0, 1})
	})
}

// A history of schema 1 is like this after its migration.
func TestRunsAloneDoNotConfirmThatAHistoryIsUpToDate(t *testing.T) {
	onBoth(t, func(d db) {
		d.writeAs(job{}.Event(event.JobFailed), event.StateFailing)
		d.exec("DELETE FROM installs")
		now := time.Now()
		doubts := func() int { return len(ok(d.Notices(d.Context(), all, now, now.Add(-time.Minute)))(d)) }
		want(d, "the notices before a report", doubts(), 1)
		want(d, "those for a caller that asks for none", d.notices(all), nil)
		d.must(d.Report(d.Context(), leader, extension.Lag{}, now))
		want(d, "the notices after it", doubts(), 0)
	})
}

func TestAnInstallThatHasStoppedIsToldOfAndThenGivenUp(t *testing.T) {
	onBoth(t, func(d db) {
		now := time.Now()
		d.giveAs(rival, statusOf(job{}.Event(event.JobFailed), event.StateFailing))
		d.must(d.Report(d.Context(), rival, extension.Lag{IsBehind: true}, now.Add(-time.Hour)))
		d.must(d.Report(d.Context(), leader, extension.Lag{}, now))
		d.prune(48*time.Hour, now)
		want(d, "after an hour", []any{d.series("invoices").State, d.notices(all)}, []any{event.StateFailing, []store.NoticeReason{store.NoticeInstallSilent}})
		d.prune(48*time.Hour, now.Add(25*time.Hour))
		want(d, "after a day in which no install has reported", d.series("invoices").State, event.StateFailing)
		d.must(d.Report(d.Context(), rival, extension.Lag{}, now.Add(-25*time.Hour)))
		d.must(d.Report(d.Context(), leader, extension.Lag{}, now))
		d.prune(48*time.Hour, now)
		want(d, "after a day", []any{d.series("invoices").State, len(d.notices(all))}, []any{event.StateUnknown, 0})
		_, err := d.WriteStatuses(d.Context(), rival, nil)
		want(d, "it writes all again when it is back", errors.Is(err, extension.ErrStatusesLost), true)
	})
}

// checkRuns calls meanwhile after the watcher has been asked.
func (d db) checkRuns(followed []event.UnfinishedRun, meanwhile ...event.Event) (needStatus []event.SeriesKey) {
	d.Helper()
	check := ok(d.BeginRunCheck(d.Context(), leader))(d)
	d.write(meanwhile...)
	needStatus = ok(check.Confirm(d.Context(), followed))(d)
	d.must(check.CloseRest(d.Context()))
	return needStatus
}

func followed(j job, isStuck bool) event.UnfinishedRun {
	return event.UnfinishedRun{Data: j.Event(event.JobStarted).Data, IsStuck: isStuck}
}

func TestUnfinishedRunsArePutRight(t *testing.T) {
	onBoth(t, func(d db) {
		named := func(name string) job {
			return job{UID: name, Name: name, Labels: map[string]string{"app": name}, Cause: &event.Cause{Reason: "Unschedulable"}}
		}
		unseen, freed, jammed, ended, gone, done, theirs, racing := named("unseen"), named("freed"), named("jammed"), named("ended"), named("gone"), named("done"), named("theirs"), named("racing")
		d.write(freed.Event(event.JobStuck), jammed.Event(event.JobStarted), ended.Event(event.JobFailed), gone.Event(event.JobStuck),
			done.Event(event.JobStarted), theirs.Event(event.JobStarted), racing.Event(event.JobStuck))
		d.give(statusOf(done.Event(event.JobSucceeded), event.StateOK))
		d.giveAs(rival, statusOf(theirs.Event(event.JobStarted), event.StateRunning))
		needStatus := d.checkRuns(
			[]event.UnfinishedRun{followed(unseen, false), followed(freed, false), followed(jammed, true), followed(ended, false), followed(racing, false)},
			racing.Event(event.JobRetrying))
		wantRuns := func(when string, outcomes map[string]string) {
			for uid, outcome := range outcomes {
				run := d.run(uid)
				want(d, uid+when, fmt.Sprint(run.Job.Outcome, " ", run.IsStuck, " ", run.Cause != nil), outcome)
			}
		}
		wantRuns("", map[string]string{
			"unseen": "unfinished false false", "freed": "unfinished false false", "jammed": "unfinished true false", "ended": "failed false true",
			"gone": "unknown false false", "done": "succeeded false false", "theirs": "unfinished false false", "racing": "unfinished true true",
		})
		want(d, "the new series gets a status", slices.Contains(needStatus, unseen.Event(event.JobStarted).Data.SeriesKey()), true)
		want(d, "the failures of one whose end is not known", []int{
			d.series("gone").Failed, len(ok(d.FailuresByCause(d.Context(), all, store.Filter{Series: "gone"}))(d)), len(d.series("gone").Latest),
		}, []int{0, 0, 0})

		d.checkRuns([]event.UnfinishedRun{followed(gone, true)})
		wantRuns(" later", map[string]string{"gone": "unfinished true false", "unseen": "unknown false false", "freed": "unknown false false"})
		d.write(unseen.Event(event.JobFailed), freed.Event(event.JobUnstuck))
		wantRuns(" after a late event", map[string]string{"unseen": "failed false true", "freed": "unfinished false false"})
		filter := store.Filter{Selector: labels.Set{"app": "unseen"}.AsSelector()}
		want(d, "by its label", [][]string{d.runNames(all, filter), d.eventIDs(all, store.EventFilter{Filter: filter})}, [][]string{{"unseen"}, {"unseen_failed"}})
	})
}
