package message

import (
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

var backup = event.SeriesKey{Namespace: "ops", Kind: event.SeriesCronJob, Name: "backup"}

func onPage(e event.Event, n alert.Notification) Message {
	return Of(extension.Envelope{Delivery: sinks.Delivery{Event: e, ExternalURL: "https://jobs.test"}, Alert: n}, nil)
}

func TestAnEndSaysWhyAndIsNoRecovery(t *testing.T) {
	failed := about(event.JobFailed, "backup-1", nil)
	for reason, want := range map[string]string{
		event.EndedResolved:         "⏹️ Alert closed by hand",
		event.EndedIgnored:          "⏹️ Alert ended by jobherald/ignore",
		event.EndedOutOfScope:       "⏹️ Alert ended by a change of scope",
		event.EndedSeriesChanged:    "⏹️ Alert ended by a change of series",
		event.EndedDeleted:          "⏹️ Alert ended by a deletion",
		event.EndedNamespaceDeleted: "⏹️ Alert ended by the namespace's deletion",
		event.EndedOver:             "⏹️ Alert ended",
		event.EndedExpired:          "💤 Alert expired",
		event.EndedEvicted:          "💤 Alert dropped for lack of room",
	} {
		for _, trouble := range []*event.Event{&failed, nil} {
			e := event.AboutAlert("id", event.AlertEnded, night, "prod", backup, trouble, "This is why")
			e.Data.Reason = reason
			n := alert.Notification{Action: alert.Resolve, Was: "it failed", Flapping: &event.Flapping{Failures: 2, Runs: 3}}
			if e.IsExpiry() {
				n.Action = alert.Expire
			}
			m := onPage(e, n)
			if m.Title() != want+": ops/backup" || m.IsRecovery() || m.Summary != "This is why" || !strings.HasSuffix(m.Status, "Was: it failed") {
				t.Errorf("%s gives %q and %q", reason, m.Title(), m.Text())
			}
			if m.Page.URL != "https://jobs.test/series/ops/backup?cluster=prod&kind=CronJob" || m.Command+m.AckCommand != "" {
				t.Errorf("%s gives %q", reason, m.Text())
			}
			if denies := strings.Contains(m.Headline(), "no recovery") && strings.Contains(m.Status, "not a recovery"); denies != e.IsExpiry() {
				t.Errorf("%s gives %q and %q", reason, m.Headline(), m.Status)
			}
		}
	}
}

func TestOnlyGoodNewsIsARecovery(t *testing.T) {
	for eventType, want := range map[event.Type]bool{
		event.JobSucceeded: true, event.CronJobRecovered: true, event.JobUnstuck: true, event.CronJobDeleted: false, event.JobDeleted: false,
	} {
		if got := New(about(eventType, "backup-1", nil), alert.Notification{Action: alert.Resolve}, nil).IsRecovery(); got != want {
			t.Errorf("%s gives %v", eventType, got)
		}
	}
}

func TestAnAcknowledgementSaysWhoInOneLine(t *testing.T) {
	e := event.AboutAlert("id", event.AlertAcknowledged, night, "prod", backup, nil, "ana has acknowledged ops/backup: disk\n\x1b[31mfull")
	m := New(e, alert.Notification{Action: alert.Acknowledge, Acknowledged: &event.Mark{By: "ana"}}, nil)
	if got, want := m.Title()+"; "+m.Text(), "👀 Alert acknowledged: ops/backup; ana has acknowledged ops/backup: disk full"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStormNamesItsNamespaceAndWhereToLook(t *testing.T) {
	e := event.AboutAlert("id", event.AlertStorm, night, "prod", event.SeriesKey{Namespace: "ops"}, nil, "Many fail")
	m := onPage(e, alert.Notification{Action: alert.Open})
	if got, want := m.Title()+"; "+m.Text(), "🌩️ Alert storm: ops; Many fail\n\njobherald alert list\n\nDetails: https://jobs.test/"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyTroubleThatNobodyHasOffersTheCommandToAcknowledge(t *testing.T) {
	for _, c := range []struct {
		series string
		alert  alert.Notification
		want   string
	}{
		{"backup", alert.Notification{Action: alert.Open}, "jobherald alert ack ops/backup"},
		{"backup", alert.Notification{Action: alert.Remind}, "jobherald alert ack ops/backup"},
		{"backup", alert.Notification{Action: alert.Update, Acknowledged: &event.Mark{By: "ana"}}, ""},
		{"backup", alert.Notification{Action: alert.Inform}, ""},
		{"a --comment b", alert.Notification{Action: alert.Open}, ""},
		{"a;b", alert.Notification{Action: alert.Open}, ""},
	} {
		e := about(event.JobFailed, "backup-1", nil)
		e.Data.Series.Name = c.series
		if got := New(e, c.alert, nil).AckCommand; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
