package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Want checks the events since the last call, each as its type and its reason or exit code, and returns the last.
func (l *Leader) Want(want string) event.Event {
	l.Helper()
	var words []string
	var last event.Event
	for _, n := range l.Notices[l.Checked:] {
		word := n.Type.Short()[strings.Index(n.Type.Short(), ".")+1:]
		switch cause := n.Data.Cause; {
		case n.Type == event.JobStuck, n.Type == event.CronJobMissed, n.Type == event.CronJobStale, n.Type == event.JobAborted && n.Data.Reason != "":
			word += ":" + n.Data.Reason
		case cause != nil && cause.ExitCode != nil:
			word += fmt.Sprint(":", *cause.ExitCode)
		case cause != nil:
			word += ":" + cause.Reason
		case n.Data.Progress != nil:
			word += fmt.Sprint(":", n.Data.Progress.Done)
		}
		words, last = append(words, word), n.Event
	}
	l.Checked = len(l.Notices)
	if strings.Join(words, " ") != want {
		l.Fatalf("at %s: got %q, want %q", l.Now.Format(time.DateTime), words, want)
	}
	return last
}

// WantAfter checks that nothing is said until just before d has passed, and then want.
func (l *Leader) WantAfter(d time.Duration, want string) event.Event {
	l.Helper()
	l.Pass(d - time.Millisecond)
	l.Want("")
	l.Pass(time.Millisecond)
	return l.Want(want)
}

// WantSeverity is Want, and checks the last event's severity.
func (l *Leader) WantSeverity(want string, severity event.Severity) event.Event {
	l.Helper()
	e := l.Want(want)
	if e.Data.Severity != severity {
		l.Errorf("%q has the severity %s", e.Data.Summary, e.Data.Severity)
	}
	return e
}

// WantSeries is Want, and checks how the last event's series stands.
func (l *Leader) WantSeries(events string, failures int, lastSuccess time.Time) event.Event {
	l.Helper()
	got := l.Want(events)
	if series := got.Data.Series; series.ConsecutiveFailures != failures || !series.LastSuccessAt.Equal(lastSuccess) {
		l.Fatalf("got %+v, want %d failures since %s", series, failures, lastSuccess)
	}
	return got
}

// WantOpen takes words such as "CronJob/nightly:failing". It checks that a new leader has the same, and that each status agrees.
func (l *Leader) WantOpen(want ...string) {
	l.Helper()
	for _, leader := range []string{"this leader", "the next leader"} {
		var alerts, statuses []string
		for _, alert := range l.Alerts() {
			alerts = append(alerts, fmt.Sprintf("%s/%s:%s", alert.Series.Kind, alert.Series.Name, alert.State))
		}
		for _, key := range l.SeriesKeys(l.Now) {
			if s := l.Status(key, l.Now); s.Alert != nil || s.State.IsTrouble() {
				statuses = append(statuses, fmt.Sprintf("%s/%s:%s", s.Kind, s.Name, s.State))
			}
		}
		slices.Sort(alerts)
		slices.Sort(statuses)
		if !slices.Equal(alerts, want) || !slices.Equal(statuses, want) {
			l.Fatalf("%s has the alerts %q and the statuses %q, want %q", leader, alerts, statuses, want)
		}
		l.FailOver()
	}
}
