package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestEachStateShowsAndOnlyTroubleNeedsAttention(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	for _, state := range event.States() {
		storetest.WriteStatuses(t, s.store, storetest.Status(storetest.Job{}.Event(event.JobOverdue), state))
		overview, series := s.get(200, "all", "/"), s.get(200, "all", "/series/billing/invoices")
		label := stateLooks[state].Label
		if !strings.EqualFold(label, string(state)) || state.IsTrouble() != (stateHeadings[state] != "") {
			t.Errorf("%s has the label %q and the heading %q", state, label, stateHeadings[state])
		}
		series.says(label + ": billing/invoices")
		if state.IsTrouble() {
			overview.says("1 of 1 series needs attention", label+" 1").lacks("No trouble", "See&nbsp;the&nbsp;run") // the history was never sent its event
		} else {
			overview.says("No trouble in 1 series", label+" 1")
		}
	}
}

func TestAnAlertThatIsTakenSaysByWhomAndIsStillTrouble(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	status := storetest.Status(storetest.Job{}.Event(event.JobFailed), event.StateFailing)
	status.Alert.Acknowledged = &event.Mark{By: "ada", At: s.now, Comment: "<b>on it</b>"}
	status.Alert.Silenced = &event.Mark{By: "grace", Until: s.now.Add(time.Hour)}
	status.Silences = []event.Silence{{Mark: *status.Alert.Silenced}}
	storetest.WriteStatuses(t, s.store, status)
	for _, target := range []string{"/", "/series/billing/invoices"} {
		s.get(200, "all", target).says("Acknowledged by ada, ", ": <b>on it</b>", "Silenced by grace until ").lacks("No trouble", "<b>on it")
	}
}

func TestSeriesOfOneNameHaveLinksAndRunsOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.writeAs(storetest.Job{Series: "backup", UID: "nightly"}.Event(event.JobFailed), event.StateFailing)
	s.writeAs(storetest.Job{Name: "backup", UID: "by-hand", Kind: event.SeriesJob}.Event(event.JobSucceeded), event.StateOK)
	const link = "/series/billing/backup?cluster=prod&kind="
	for _, target := range []string{"/", "/timeline"} {
		if got := s.get(200, "all", target).says("backup CronJob", "backup Job"); !strings.Contains(got.source, "backup?cluster=prod&amp;kind=Job") {
			t.Errorf("%s has no link to the Job", target)
		}
	}
	s.get(200, "all", link+"CronJob").says("Failing", "1 failed").lacks("by-hand")
	s.get(200, "all", link+"Job").says("1 succeeded").lacks("nightly", "Failing")
	s.get(200, "all", "/runs/by-hand").lacks(`id="alert"`, "kind=CronJob")
}

func TestNoTroubleIsNotClaimedOfAHistoryInDoubt(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	succeeded := storetest.Job{}.Event(event.JobSucceeded)
	s.writeAs(succeeded, event.StateOK)
	for lag, text := range map[extension.Lag]string{{IsBehind: true}: "is behind", {HasDeadLetters: true}: "dead letters"} {
		s.must(s.store.Report(t.Context(), storetest.Leader("prod", storetest.Instance), lag, s.now))
		s.get(200, "billing", "/").says(text, "The present state is not known").lacks("No trouble")
		s.get(200, "billing", "/series/billing/invoices").says(text)
	}
	storetest.Report(t, s.store, "prod", s.now)
	s.get(200, "billing", "/").says("No trouble").lacks("may be wrong")
	_, err := s.store.WriteStatuses(t.Context(), storetest.Leader("prod", "team/other"), []event.Status{storetest.Status(succeeded, event.StateOK)})
	s.must(err)
	s.writeAs(succeeded, event.StateOK)
	s.get(200, "billing", "/").says("ops/jobherald and team/other both write series").lacks("No trouble")
}

func TestOneOffJobsTakeNoCardFromTheAlertsThatAreListed(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	var statuses []event.Status
	for i := range alertsPerPage {
		taken := storetest.Status(storetest.Job{Series: fmt.Sprint("cron-", i)}.Event(event.JobFailed), event.StateFailing)
		taken.Alert.Acknowledged = &event.Mark{By: "on-call", At: s.now}
		oneOff := storetest.Job{Namespace: fmt.Sprint("ci-", i), Name: "test", Kind: event.SeriesJob}
		statuses = append(statuses, taken, storetest.Status(oneOff.Event(event.JobFailed), event.StateFailing))
	}
	storetest.WriteStatuses(t, s.store, statuses...)
	s.get(200, "all", "/?state=trouble").says("40 of 40 series").lacks("These are")
}
