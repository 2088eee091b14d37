package extension

import (
	"context"
	"iter"
	"time"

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

// Renewer is an Alerter whose destination forgets an alert that is not sent again and again.
type Renewer interface {
	// Renew runs while this replica leads, until ctx ends. After a reload it begins only when that of the old sink has returned.
	Renew(ctx context.Context, renewal Renewal)
}

// Renewal is what the dispatcher gives a [Renewer].
type Renewal struct {
	// Open yields a reminder of each open alert but those that have a notification pending. Their events must not be changed.
	// It makes each one when that is asked for and holds no lock in between, so a loop over it may take its time.
	Open iter.Seq[Envelope]
	// CaughtUp is closed once the watcher's feeds have caught up. Until then Open yields nothing.
	CaughtUp <-chan struct{}
	Memory   *Memory
	// ShowPause has a pause that the sink keeps by itself shown like one of the queue's. It holds back no attempt.
	ShowPause func(until time.Time, cause error)
	// Resumed signals that every pause is to end.
	Resumed <-chan struct{}
}
