// Package notify runs the alert policy for one sink. It keeps the policy's state, runs its timers, and queues its notifications.
package notify

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/notify/policy"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// Notifier is the stage before a sink's queue. It is idle unless the sink follows the alert policy.
//
// The policy's state and its notifications must be saved together, or a crash could lose an alert or tell it twice.
// So the Notifier holds its lock from a decision until that is queued, and the queue is saved, restored and rerouted through it.
type Notifier struct {
	queue         *queue.Queue
	log           *slog.Logger
	changed       func()
	timersChanged chan struct{}

	mu       sync.Mutex   // is taken before the queue's
	route    *route.Route // nil for a sink that has left the config
	silences Silences
	store    *policy.Store
}

// Silences gives the end of a silence that covers e at now, or else the zero time. It may be nil.
type Silences func(e *event.Event, now time.Time) time.Time

// New takes a queue with its route, and calls changed after each change to the policy's state.
func New(q *queue.Queue, r *route.Route, log *slog.Logger, changed func()) *Notifier {
	return &Notifier{queue: q, route: r, log: log, changed: changed, timersChanged: make(chan struct{}, 1), store: policy.NewStore(nil)}
}

// Accept takes every event, since one that the sink's filters leave out may end an alert. It keeps e, which must not change afterwards.
func (n *Notifier) Accept(e *event.Event, hints event.Hints) {
	n.mu.Lock()
	defer n.mu.Unlock()
	whyNot, matchErr := n.route.Filter(e)
	in := policy.Input{Event: e, Hints: hints, Wanted: whyNot == "" && matchErr == nil}
	outcome, err := n.store.OnEvent(n.policy(), in, time.Now())
	switch {
	case err != nil:
		n.queue.ReportUnencodable(e, err)
	case outcome.HeldBack != "":
		n.queue.ReportHeldBack(e, outcome.HeldBack)
	}
	n.apply(outcome)
	if matchErr != nil && len(outcome.Outputs) == 0 {
		n.enqueue(policy.Output{Event: e, Hints: hints}, matchErr)
	}
}

// Preview says what an event that the sink wants would be told as if its series had given none before, or else why it would not be told.
func (n *Notifier) Preview(e *event.Event, hints event.Hints) (notification alert.Notification, whyNot string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.policy().Preview(policy.Input{Event: e, Hints: hints, Wanted: true}, time.Now())
}

func (n *Notifier) followsPolicy() bool { return n.route != nil && n.route.FollowsPolicy() }

func (n *Notifier) policy() policy.Policy {
	return policy.Policy{RulesFor: n.route.Rules, SilencedUntil: n.silences}
}

func (n *Notifier) apply(outcome policy.Outcome) {
	for _, out := range outcome.Outputs {
		// Reminders do not pile up behind a sink that is down.
		if out.Action != alert.Remind || !n.queue.HasPending(out.Key) {
			n.enqueue(out, nil)
		}
	}
	if outcome.Evicted > 0 {
		n.log.Warn("too many series are in trouble; the alerts that would have expired soonest have done so now", "count", outcome.Evicted)
	}
	if outcome.Changed {
		n.changed()
		n.wakeTimers()
	}
}

func (n *Notifier) enqueue(out policy.Output, matchErr error) {
	address, _ := n.route.Address(envelopeOf(out)) // a sink for people has an address for everything
	n.queue.Add(queue.Entry{Event: out.Event, Hints: out.Hints, Alert: out.Notification, Address: address, MatchErr: matchErr})
}

func envelopeOf(out policy.Output) extension.Envelope {
	return extension.Envelope{Delivery: sinks.Delivery{Event: *out.Event, Hints: out.Hints}, Alert: out.Notification}
}

// Open yields a reminder of each open alert. It leaves out those with a notification pending, which a renewal would overtake.
func (n *Notifier) Open(yield func(extension.Envelope) bool) {
	var open []policy.Output
	n.mu.Lock()
	r := n.route
	if n.followsPolicy() { // a reload may just have replaced or removed the sink
		open = slices.DeleteFunc(n.store.Open(), func(out policy.Output) bool { return n.queue.HasPending(out.Key) })
	}
	n.mu.Unlock()
	for _, out := range open {
		if !yield(r.WithURL(envelopeOf(out))) {
			return
		}
	}
}

// CountOpen counts the alerts that the sink has open.
func (n *Notifier) CountOpen() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.store.CountOpen()
}

// SetSilences has trouble told that the silences no longer cover.
func (n *Notifier) SetSilences(silences Silences) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.silences = silences
	n.policyChanged()
}

// SetRoute is [queue.Queue.SetRoute], and puts the route's rules in force in the same step.
func (n *Notifier) SetRoute(r *route.Route) (unrouted []event.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.route = r
	n.policyChanged()
	return n.queue.SetRoute(r)
}

// policyChanged keeps the state of a sink that has left the config, in case it comes back.
func (n *Notifier) policyChanged() {
	if n.route != nil && !n.route.FollowsPolicy() {
		n.store = policy.NewStore(nil)
	}
	n.store.PolicyChanged()
	n.wakeTimers()
}

// Redeliver is [queue.Queue.Redeliver], but deletes the dead letters whose alert has moved on.
func (n *Notifier) Redeliver() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.queue.Redeliver(func(notification alert.Notification) bool {
		return n.followsPolicy() && n.store.IsSuperseded(notification)
	})
}

// Snapshot returns the queue and the policy's state as they are at one moment.
func (n *Notifier) Snapshot() (queue.Saved, []*policy.States) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.queue.Snapshot(), n.store.Pages()
}

// Restore is [queue.Queue.Restore], and replaces the policy's state too.
func (n *Notifier) Restore(backlog queue.Saved, alerts []*policy.States) (unrouted []event.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.store = policy.NewStore(alerts)
	n.policyChanged()
	return n.queue.Restore(backlog)
}
