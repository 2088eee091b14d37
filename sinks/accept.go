package sinks

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// maxDecoded is how many pending events a sink may have for a new one to be held decoded as well.
const maxDecoded = 256

// Accept queues delivery.Event for each sink that wants it. It never waits for one.
func (d *Dispatcher) Accept(delivery Delivery) {
	e, hints := &delivery.Event, saveHints(delivery.Hints)
	var body []byte // encoded once, and only if some sink wants it
	var encodeErr error

	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, q := range d.queues {
		whyNot, matchErr := q.route.filter(e)
		letter := ability.Letter{Event: *e, Hints: hints.hints(), FollowUp: whyNot != ""}
		if letter.FollowUp && !q.route.follows(e.Type) {
			continue
		}
		address, err := q.route.address(letter)
		if err != nil {
			d.turnDown(q, letter, err)
			continue
		}
		if letter.FollowUp && !q.hasStory(address.Lane) {
			continue
		}
		if body == nil && encodeErr == nil {
			body, encodeErr = json.Marshal(e)
		}
		if encodeErr != nil {
			q.dropped(e.ID, e.Type, e.Subject, "it cannot be encoded: "+encodeErr.Error())
			continue
		}
		it := &item{id: e.ID, eventType: e.Type, subject: e.Subject, body: body, hints: hints, followUp: letter.FollowUp, queuedAt: time.Now()}
		q.accept(it, e, address, matchErr)
	}
}

// turnDown reports a refusal, unless the address is one that another sink of the kind is there for.
func (d *Dispatcher) turnDown(q *queue, letter ability.Letter, err error) {
	if _, refused := errors.AsType[ability.Refusal](err); !refused || slices.ContainsFunc(d.queues, func(other *queue) bool {
		address, _ := other.route.address(letter)
		return other.route.kind == q.route.kind && address.Pool != ""
	}) {
		return
	}
	q.metrics.refused.Inc()
	q.log.Warn("destination refused; the event is not sent there",
		"id", letter.Event.ID, "type", letter.Event.Type.Short(), "job", letter.Event.Subject, "err", err)
}

// hasStory misses none: a sink makes its note before the event leaves the lane.
func (q *queue) hasStory(lane string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lanes[lane] != nil || q.memory.Get(lane) != nil
}

func (q *queue) accept(it *item, e *event.Event, address ability.Address, matchErr error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.backlog.pending < maxDecoded && matchErr == nil {
		it.decoded.Store(ownCopy(e))
	}
	q.backlog.add(it, address)
	q.lanes.add(it)
	if matchErr != nil { // sending it could be wrong, and so could dropping it
		q.bury(it, causeMatchFailed, "match.expr failed: "+clip(matchErr.Error(), maxErrorBytes))
	}
	for over := q.backlog.overflow(); over != nil; over = q.backlog.overflow() {
		q.remove(over)
		q.standing.Dropped++
		q.dropped(over.id, over.eventType, over.subject, "the sink's backlog is full")
	}
	q.changes.Add(1)
	q.notify()
}
