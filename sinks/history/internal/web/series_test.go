package web

import (
	"cmp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAStaleCronJobHasTheCommandsThatCanWork(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	goStale := func(name, reason string, cause event.Type) event.Status {
		job := storetest.Job{Series: name, Schedule: "0 2 * * *"}
		stale := job.Event(event.CronJobStale)
		stale.Data.Reason = reason
		s.write(job.Event(cause))
		s.write(stale)
		status := storetest.Status(stale, event.StateStale)
		status.Also = []event.State{event.State(strings.ToLower(reason))}
		storetest.WriteStatuses(t, s.store, status)
		return status
	}
	goStale("gone", "Deleted", event.CronJobDeleted)
	s.get(200, "all", "/series/billing/gone").says("Stale").lacks("Start a run now", "Resume it")

	resumed := goStale("paused", "Suspended", event.CronJobSuspended)
	s.get(200, "all", "/series/billing/paused").says("Resume it", "Start a run now")
	resumed.Also = nil
	storetest.WriteStatuses(t, s.store, resumed)
	s.get(200, "all", "/series/billing/paused").says("Stale").lacks("Resume it")
}

func TestASeriesOpensOnAPeriodThatShowsItsRuns(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	for name, c := range map[string]struct {
		runs  int
		every time.Duration
		want  string
	}{
		"new":      {3, 10 * time.Minute, "Hour"},
		"young":    {3, time.Hour, "Day"},
		"frequent": {store.LatestRuns + 1, time.Minute, "Week"},
		"daily":    {20, day, "Week"},
		"monthly":  {2, 20 * day, "Month"},
		"yearly":   {1, 200 * day, "90 days"},
	} {
		var events []event.Event
		for i := range c.runs {
			events = append(events, storetest.Job{Series: name, CreatedAt: s.now.Add(-time.Duration(i+1) * c.every)}.Event(event.JobSucceeded))
		}
		s.write(events...)
		if !strings.Contains(s.get(200, "all", "/series/billing/"+name).source, `aria-current="true">`+c.want+"<") {
			t.Errorf("the %s series does not open on %s", name, c.want)
		}
	}
}

func TestFiguresWithLittleToGoBy(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.write(storetest.Job{}.Event(event.JobStarted))
	s.get(200, "all", "/series/billing/invoices").says("No verdict to go by")
	s.write(storetest.Job{}.Event(event.JobSucceeded), storetest.Job{CreatedAt: s.now.Add(-10 * time.Minute)}.Event(event.JobSucceeded))
	s.get(200, "all", "/series/billing/invoices").says("Usual: 1m").lacks("1m to 1m")
}

func TestOnlyASteadyChangeIsATrend(t *testing.T) {
	for trend, minutes := range map[string][]time.Duration{
		"slower":                  {20, 19, 17, 12, 11, 10},
		"faster":                  {10, 11, 12, 17, 19, 20},
		"none, in too few runs":   {20, 19, 12, 11, 10},
		"none, in one slow run":   {180, 10, 11, 10, 11, 10},
		"none, in much noise":     {30, 9, 25, 12, 28, 10},
		"none, in a small change": {106, 105, 104, 102, 101, 100},
	} {
		var series store.Series
		for _, took := range minutes {
			series.Latest = append(series.Latest, runAt(0, took*time.Minute, event.OutcomeSucceeded))
		}
		before, now := trendOf(series)
		if got := []string{"faster", "none", "slower"}[1+cmp.Compare(now, before)]; !strings.HasPrefix(trend, got) {
			t.Errorf("%v has the trend %s, want %s", minutes, got, trend)
		}
	}
}

func TestARunFromBeforeTheRecordsIsTheLatestAndNoLink(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	storetest.WriteStatuses(t, s.store, storetest.Status(storetest.Job{}.Event(event.JobAborted), event.StateOK))
	s.get(200, "all", "/series/billing/invoices").says("Latest run Aborted", "Last run aborted").lacks("/runs/")
}

func TestASlowRunIsNotCalledUsualToo(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	for i, took := range []time.Duration{10, 11, 10, 90} {
		s.write(storetest.Job{UID: strconv.Itoa(i), CreatedAt: s.now.Add(time.Duration(i-6) * time.Hour), Took: took * time.Minute}.Event(event.JobSucceeded))
	}
	s.get(200, "all", "/series/billing/invoices").says("Last run 9× as long as usual", "Usual: 10m to 11m")
}

func TestATimeInASentenceReadsAsOne(t *testing.T) {
	c := clock{now: time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC), zone: time.UTC}
	got := c.local("created at 2030-01-31T02:00:00Z, a format 2030-02-01T02:00:00Z, until 2300-10-16T02:00:00Z")
	if want := "created today 02:00, a format Fri 1 Feb 02:00, until 16 Oct 2300 02:00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
