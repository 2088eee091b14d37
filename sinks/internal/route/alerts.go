package route

import (
	"context"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// alerting holds a sink's part in the alert policy. Each is nil if the sink does not implement it.
type alerting struct {
	alerter  extension.Alerter
	notifier extension.Notifier
	adjuster extension.RuleAdjuster
	Renewer  extension.Renewer
	Migrator extension.Migrator
}

type bodyNotifier interface {
	Notify(context.Context, extension.Envelope, []byte) error
}

type withBody struct{ bodyNotifier }

func (n withBody) Notify(ctx context.Context, envelope extension.Envelope) error {
	return n.bodyNotifier.Notify(ctx, envelope, envelope.Body)
}

func alertingOf(sink any) (a alerting) {
	a.alerter, _ = sink.(extension.Alerter)
	a.notifier, _ = sink.(extension.Notifier)
	if n, ok := sink.(bodyNotifier); ok {
		a.notifier = withBody{n}
	}
	a.adjuster, _ = sink.(extension.RuleAdjuster)
	a.Renewer, _ = sink.(extension.Renewer)
	a.Migrator, _ = sink.(extension.Migrator)
	return a
}

// completeAlerts leaves cfg.Alerts set exactly if the sink follows the alert policy, and with the values in force.
func (a alerting) completeAlerts(cfg *config.Sink) {
	if a.alerter == nil || cfg.Alerts == nil && a.alerter.Alerting().Optional {
		cfg.Alerts = nil
		return
	}
	defaults := config.DefaultAlerts()
	if cfg.Alerts == nil {
		cfg.Alerts = new(defaults)
	}
	given := *cfg.Alerts
	own := a.rules(cfg, &event.Event{}, event.Hints{})
	const conflict = "is set under alerts too, to another value; remove one"
	if given.AfterFailures != own.AfterFailures && given.AfterFailures != defaults.AfterFailures {
		cfg.Block.Errorf("afterFailures", conflict)
	}
	if given.RepeatAfter != own.RepeatAfter && given.RepeatAfter != defaults.RepeatAfter {
		cfg.Block.Errorf("repeatAfter", conflict)
	}
	cfg.Alerts.AfterFailures, cfg.Alerts.RepeatAfter = own.AfterFailures, own.RepeatAfter
}

func (a alerting) rules(cfg *config.Sink, e *event.Event, hints event.Hints) alert.Rules {
	rules := alert.Rules{
		AfterFailures: cfg.Alerts.AfterFailures, RepeatAfter: cfg.Alerts.RepeatAfter, RemindAfter: cfg.Alerts.RemindAfter,
		Events: cfg.Events, Comments: a.alerter.Alerting().Threads,
	}
	if a.adjuster == nil {
		return rules
	}
	return a.adjuster.AdjustRules(rules, e, hints)
}

// FollowsPolicy reports whether the alert policy decides what the sink gets.
func (r *Route) FollowsPolicy() bool { return r.Alerts != nil }

// Policy is for a route that follows it. silencedUntil may be nil.
func (r *Route) Policy(silencedUntil func(*event.Event, time.Time) time.Time) alert.Policy {
	return alert.Policy{
		RulesFor:      func(e *event.Event, hints event.Hints) alert.Rules { return r.rules(&r.Sink, e, hints) },
		SilencedUntil: silencedUntil,
	}
}

// withAlert gives a sink for people a notification for an event that was queued without one, as before a reload.
func (r *Route) withAlert(envelope extension.Envelope) extension.Envelope {
	if e := &envelope.Event; r.FollowsPolicy() && envelope.Alert.Action == "" {
		envelope.Alert = alert.Notification{Action: alert.Inform, ID: e.ID, At: e.Time, Key: e.Subject}
	}
	return envelope
}
