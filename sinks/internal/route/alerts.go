package route

import (
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// alerting holds what a sink for people implements. Each is nil if the sink does not implement it.
type alerting struct {
	alerter  extension.Alerter
	notifier extension.Notifier
	adjuster extension.RuleAdjuster
}

func alertingOf(sink sinks.Sink) (a alerting) {
	a.alerter, _ = sink.(extension.Alerter)
	a.notifier, _ = sink.(extension.Notifier)
	a.adjuster, _ = sink.(extension.RuleAdjuster)
	return a
}

// completeAlerts leaves cfg.Alerts set exactly if the sink is for people, and cfg.Report only if it takes one.
func (a alerting) completeAlerts(cfg *config.Sink) {
	if a.alerter == nil || !a.alerter.Alerting().Reports {
		cfg.Report = nil
	}
	switch {
	case a.alerter == nil:
		cfg.Alerts = nil
	case cfg.Alerts == nil && !a.alerter.Alerting().Optional:
		cfg.Alerts = new(config.DefaultAlerts())
	}
}

// IsForPeople reports whether the sink gets notifications, in place of events.
func (r *Route) IsForPeople() bool { return r.Alerts != nil }

// Alerting is for a route that is for people.
func (r *Route) Alerting() extension.Alerting { return r.alerter.Alerting() }

// Teams lists the namespaces of each team. It is for a route that is for people.
func (r *Route) Teams() []config.Patterns {
	if teams := r.Alerting().Teams; teams != nil {
		return teams()
	}
	return nil
}

// Rules gives the settings for an event, which may differ by team. It is for a route that is for people.
func (r *Route) Rules(e *event.Event, hints event.Hints) alert.Rules {
	rules := alert.Rules{
		AfterFailures: r.Alerts.AfterFailures, RepeatAfter: r.Alerts.RepeatAfter, RemindAfter: r.Alerts.RemindAfter,
		Events: r.Events, Comments: r.alerter.Alerting().Threads,
	}
	if r.adjuster == nil {
		return rules
	}
	return r.adjuster.AdjustRules(rules, e, hints)
}

// withAlert gives a sink for people a notification for an event that was queued without one:
// before a reload, or as a dead letter whose match.expr failed.
func (r *Route) withAlert(envelope extension.Envelope) extension.Envelope {
	if e := &envelope.Event; r.IsForPeople() && envelope.Alert.Action == "" {
		envelope.Alert = alert.Notification{Action: alert.Inform, ID: e.ID, At: e.Time, Key: e.Subject}
	}
	return envelope
}
