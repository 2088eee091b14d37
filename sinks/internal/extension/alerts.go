package extension

import (
	"context"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// Alerter is a sink that reaches people. Package notify decides what it gets, and each envelope has an Alert.
// It is a [Notifier] or a [Batcher] too: its Send is called only with a test event.
type Alerter interface {
	Alerting() Alerting
}

// Alerting says how a sink takes alerts.
type Alerting struct {
	// Optional means that it does so only if its entry in the config has the key "alerts".
	Optional bool
	// Threads means that it also takes [alert.Comment].
	Threads bool
	// GroupsStorms means that its service is too slow for an alert each, so that the rest of a namespace's storm becomes one.
	GroupsStorms bool
	// ShowsMarks means that it also takes [alert.Suppress].
	ShowsMarks bool
	// Reports means that it takes [alert.Report]: one for each team, and one for the rest.
	Reports bool
	// Teams, if set, lists the namespaces of each team.
	Teams func() []config.Patterns
	// Labels, if set, gives what an alert is labelled with from its opening to its end. It runs once for each alert.
	Labels func(Envelope) alert.Labels
}

// Notifier is an Alerter that takes one notification at a time.
type Notifier interface {
	// Notify returns what Send would, a [Skip] or a [Wait].
	Notify(ctx context.Context, envelope Envelope, memory *Memory) error
}

// RuleAdjuster is an Alerter whose own settings change the rules, for all events or for some.
type RuleAdjuster interface {
	// AdjustRules runs several times for each event, so it must be quick.
	AdjustRules(rules alert.Rules, e *event.Event, hints event.Hints) alert.Rules
}
