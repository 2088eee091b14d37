package dispatch

import (
	"errors"
	"slices"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/watcher/event"
)

// Accept queues the event for each sink that wants it. It never waits for one.
// The alert policy may keep the event, so nothing that it points to may change afterwards.
func (d *Dispatcher) Accept(notice event.Notice) {
	notice.Hints = boundHints(notice.Hints)
	d.mu.RLock()
	defer d.mu.RUnlock()
	// Programs come first, because people do not notice the time that the policy takes.
	for _, forPeople := range [...]bool{false, true} {
		for _, o := range d.outlets {
			if o.route.FollowsPolicy() == forPeople {
				d.offer(o, &notice.Event, notice.Hints)
			}
		}
	}
	for _, o := range d.removed {
		o.queue.Add(queue.Entry{Event: &notice.Event, Hints: notice.Hints})
	}
}

// offerAgain treats the events that were kept for sinks that are back as if they had just come.
func (d *Dispatcher) offerAgain(unrouted map[*outlet][]event.Notice) {
	for o, notices := range unrouted {
		for _, notice := range notices {
			d.offer(o, &notice.Event, notice.Hints)
		}
	}
}

// offer queues the event for a sink of the config, if that wants it.
func (d *Dispatcher) offer(o *outlet, e *event.Event, hints event.Hints) {
	if o.route.FollowsPolicy() {
		o.notifier.Accept(e, hints)
		return
	}
	whyNot, matchErr := o.route.Filter(e)
	if whyNot != "" {
		return
	}
	envelope := extension.EnvelopeOf(sinks.Delivery{Event: *e, Hints: hints})
	address, err := o.route.Address(envelope)
	if err == nil {
		o.queue.Add(queue.Entry{Event: e, Hints: hints, Address: address, MatchErr: matchErr})
	} else if _, refused := errors.AsType[extension.Refusal](err); refused && !d.anyHasAddress(o.route.Kind, envelope) {
		o.queue.ReportRefused(e, err)
	}
}

// anyHasAddress reports whether some sink of the kind takes the address that the event's Job asks for.
func (d *Dispatcher) anyHasAddress(kind string, envelope extension.Envelope) bool {
	return slices.ContainsFunc(d.outlets, func(o *outlet) bool {
		address, _ := o.route.Address(envelope)
		return o.route.Kind == kind && address.Pool != ""
	})
}
