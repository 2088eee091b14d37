package dispatch

import (
	"errors"
	"slices"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/watcher/event"
)

// Accept queues the event for each sink that wants it, and tells people of the alert that comes with it. It never waits for a sink.
// Nothing that the notice points to may change afterwards.
func (d *Dispatcher) Accept(notice event.Notice) {
	notice.Hints = boundHints(notice.Hints)
	d.mu.RLock()
	defer d.mu.RUnlock()
	// Programs come first, because people do not notice the time that the comparison takes.
	for _, o := range d.outlets {
		if !o.route.IsForPeople() {
			d.offer(o, &notice.Event, notice.Hints)
		}
	}
	if (len(d.people) > 0 || notice.Alert != nil) && !notice.IsOfChild() {
		d.alerts.Accept(d.people, &notice, notice.Alert)
	}
	for _, o := range d.outlets {
		if o.route.Report != nil {
			o.reporter.Count(&notice.Event)
		}
	}
	for _, o := range d.removed {
		o.queue.Add(queue.Entry{Event: &notice.Event, Hints: notice.Hints})
	}
}

// Update tells people of an alert that has changed without an event.
func (d *Dispatcher) Update(alert *event.AlertDetail) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	d.alerts.Accept(d.people, nil, alert)
}

// CaughtUp takes every open alert, once in each term. Only from then on are people told anything that has not just changed.
func (d *Dispatcher) CaughtUp(alerts []*event.AlertDetail) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	d.alerts.CaughtUp(d.people, alerts)
}

// AlertsOn reports whether a sink for people wants the event.
func (d *Dispatcher) AlertsOn(e *event.Event) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.ContainsFunc(d.outlets, func(o *outlet) bool {
		if !o.route.IsForPeople() {
			return false
		}
		whyNot, _ := o.route.Filter(e)
		return whyNot == ""
	})
}

// offerAgain gives the sinks that are back the events that were kept for them.
func (d *Dispatcher) offerAgain(unrouted map[*outlet][]event.Notice) {
	for o, notices := range unrouted {
		if o.route.IsForPeople() {
			for i := range notices {
				o.reporter.Count(&notices[i].Event)
			}
			o.notifier.Replay(notices)
			continue
		}
		for _, notice := range notices {
			d.offer(o, &notice.Event, notice.Hints)
		}
	}
}

// offer queues the event for a sink for programs, if that wants it.
func (d *Dispatcher) offer(o *outlet, e *event.Event, hints event.Hints) {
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
