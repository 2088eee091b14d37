package sinks

import (
	"encoding"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// queue is one sink's backlog. This file moves events in and out; deliver.go sends them.
type queue struct {
	name    string
	route   *route // nil for a sink that has left the config
	log     *slog.Logger
	metrics sinkMetrics
	changes *atomic.Uint64

	mu sync.Mutex
	queueState
}

// queueState is what a restore replaces.
type queueState struct {
	backlog      *backlog
	lanes        *lanes
	standing     standing
	standingPage *savedPage
	sending
}

func (d *Dispatcher) newQueue(name string, r *route) *queue {
	q := &queue{name: name, route: r, log: d.log.With("sink", name), metrics: d.metrics.of(name), changes: &d.changes}
	q.restore(savedSink{})
	return q
}

func (q *queue) accept(it *item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlog.add(it)
	q.lanes.add(it)
	for over := q.backlog.overflow(); over != nil; over = q.backlog.overflow() {
		q.remove(over)
		q.standing.Dropped++
		q.dropped(over.id, over.eventType, over.subject, "the sink's backlog is full")
	}
	q.changes.Add(1)
	q.notify()
}

func (q *queue) dropped(id string, eventType event.Type, subject, reason string) {
	q.metrics.dropped.WithLabelValues(eventType.Short()).Inc()
	q.log.Error("event dropped", "id", id, "type", eventType.Short(), "job", subject, "reason", reason)
}

func (q *queue) remove(it *item) {
	if it.isPending() {
		q.lanes.remove(it)
	}
	q.backlog.remove(it)
	q.changes.Add(1)
}

func (q *queue) bury(it *item, cause deadCause, reason string) {
	q.lanes.remove(it)
	q.backlog.update(it, func() { it.deadFor = reason })
	q.changes.Add(1)
	q.metrics.buried.WithLabelValues(string(cause)).Inc()
	q.log.Error("event is now a dead letter; `jobherald redeliver` queues it again",
		"id", it.id, "type", it.eventType.Short(), "job", it.subject, "reason", reason)
}

func (q *queue) redeliver() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	dead := q.backlog.deadLetters()
	for _, it := range dead {
		q.backlog.update(it, func() { it.deadFor, it.queuedAt = "", time.Now() })
		q.lanes.add(it)
	}
	q.changes.Add(1)
	q.notify()
	return len(dead)
}

func (q *queue) discard() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	dead := q.backlog.deadLetters()
	for _, it := range dead {
		q.remove(it)
	}
	return len(dead)
}

func (q *queue) freeze() []encoding.BinaryMarshaler {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.standing.Removed && q.backlog.dead() == 0 {
		return nil
	}
	if now := q.standing; q.standingPage == nil || *q.standingPage.Standing != now {
		q.standingPage = &savedPage{Sink: q.name, Standing: &now}
	}
	return append([]encoding.BinaryMarshaler{q.standingPage}, q.backlog.pages.freeze(q.name)...)
}

func (q *queue) restore(saved savedSink) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queueState = queueState{
		backlog:  &backlog{},
		lanes:    newLanes(),
		standing: standing{Removed: q.route == nil, Dropped: saved.standing.Dropped},
	}
	q.backlog.restore(saved.pages)
	for _, it := range q.backlog.filter((*item).isPending) {
		q.lanes.add(it)
		if q.standing.Removed {
			q.bury(it, causeSinkRemoved, "the sink was removed from the config")
		}
	}
}
