package dispatch

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/watcher/event"
)

// Accept queues the event for each sink that wants it. It never waits for one.
func (d *Dispatcher) Accept(notice event.Notice) {
	e := &notice.Event
	envelope := extension.Envelope{Event: *e, Hints: queue.BoundHints(notice.Hints)}
	var body []byte // encoded once, and only if some sink wants it
	var encodeErr error
	add := func(q *queue.Queue, entry queue.Entry) {
		if body == nil && encodeErr == nil {
			body, encodeErr = json.Marshal(e)
		}
		if encodeErr != nil {
			q.ReportDropped(e.ID, e.Type, e.Subject, "it cannot be encoded: "+encodeErr.Error())
			return
		}
		entry.Body = body
		q.Add(entry)
	}

	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, q := range d.queues {
		if q.Route().FollowsPolicy() {
			continue
		}
		entry, wanted := d.admit(q, envelope)
		if wanted {
			add(q, entry)
		}
	}
	for _, q := range d.queues { // these come second, because people do not notice the time that the policy takes
		if q.Route().FollowsPolicy() {
			q.Decide(e, envelope.Hints)
		}
	}
	for _, q := range d.removed {
		if q.Holds(e.Type) {
			add(q, queue.Entry{Envelope: envelope})
		}
	}
}

// admitHeld treats the events that were held for a sink that is back as if they had just come.
func (d *Dispatcher) admitHeld(q *queue.Queue, held []queue.Held) {
	for _, h := range held {
		if q.Route().FollowsPolicy() {
			q.Decide(&h.Event, h.Hints)
			continue
		}
		entry, wanted := d.admit(q, h.Envelope)
		if wanted {
			entry.Body = h.Body
			q.Add(entry)
		}
	}
}

// admit decides whether a sink for programs gets an event, and in which lane.
func (d *Dispatcher) admit(q *queue.Queue, envelope extension.Envelope) (entry queue.Entry, wanted bool) {
	r := q.Route()
	whyNot, matchErr := r.Filter(&envelope.Event)
	if whyNot != "" {
		return entry, false
	}
	address, err := r.Address(envelope)
	if err != nil {
		_, refused := errors.AsType[extension.Refusal](err)
		if refused && !d.anyHasAddress(r.Kind, envelope) {
			q.ReportRefused(&envelope.Event, err)
		}
		return entry, false
	}
	return queue.Entry{Envelope: envelope, Address: address, MatchErr: matchErr}, true
}

// anyHasAddress reports whether some sink of the kind takes the address that the event's Job asks for.
func (d *Dispatcher) anyHasAddress(kind string, envelope extension.Envelope) bool {
	return slices.ContainsFunc(d.queues, func(q *queue.Queue) bool {
		address, _ := q.Route().Address(envelope)
		return q.Route().Kind == kind && address.Pool != ""
	})
}
