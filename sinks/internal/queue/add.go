package queue

import (
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// maxDecoded is how many pending events a sink may have for a new one to be held decoded as well. Past that, it is compressed.
const maxDecoded = 256

// Entry is an event that has been routed to this queue's sink.
type Entry struct {
	// Envelope must have hints that came from BoundHints.
	extension.Envelope
	Address extension.Address
	// Body is the event as JSON. Queues share it.
	Body []byte
	// MatchErr is set if the sink's match.expr failed. Sending the event could be wrong, and so could dropping it,
	// so it becomes a dead letter.
	MatchErr error
}

// Add queues an event, and evicts what then exceeds the limits. It never waits for the sink.
// If the sink has left the config, the event is [Held].
func (q *Queue) Add(entry Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(entry)
}

func (q *Queue) add(entry Entry) {
	e := &entry.Event
	it := &item{queuedAt: time.Now()}
	if entry.Hints != (event.Hints{}) {
		it.hints = new(entry.Hints)
	}
	if entry.Alert.Action != "" {
		it.alert = new(entry.Alert)
	}
	it.held = q.route == nil
	if it.held && !q.isHolding() { // the grace has ended since the caller asked Holds
		return
	}
	if q.backlog.pending < maxDecoded && entry.MatchErr == nil && !it.held {
		it.body = newBody(e, entry.Body)
		it.decoded.Store(deepCopy(e))
	} else {
		it.body = q.compressor.compress(e, entry.Body)
	}
	q.recordQueued(it, e)
	q.backlog.add(it, entry.Address)
	q.lanes.add(it)
	it.to.schedule()
	if entry.MatchErr != nil {
		q.deadLetter(it, causeMatchFailed, "match.expr failed: "+route.ClipError(entry.MatchErr.Error()))
	}
	for evicted := q.backlog.nextToEvict(); evicted != nil; evicted = q.backlog.nextToEvict() {
		q.remove(evicted)
		q.status.Dropped++
		q.record(evicted, extension.Dropped, "the sink's backlog was full")
		q.ReportDropped(evicted.id, evicted.eventType, evicted.subject, "the sink's backlog is full")
	}
	q.changes.Add(1)
	q.notify()
}

// ReportRefused counts and logs an event whose Job asked for a destination that it may not use.
func (q *Queue) ReportRefused(e *event.Event, err error) {
	q.metrics.refused.Inc()
	q.recordUnqueued(e, extension.Dropped, err.Error())
	q.log.Warn("destination refused; the event is not sent there", "id", e.ID, "type", e.Type.Short(), "job", e.Subject, "err", err)
}

// ReportDropped counts and logs an event that the sink will never get.
func (q *Queue) ReportDropped(id string, eventType event.Type, subject, reason string) {
	q.metrics.dropped.WithLabelValues(eventType.Short()).Inc()
	q.log.Error("event dropped", "id", id, "type", eventType.Short(), "job", subject, "reason", reason)
}
