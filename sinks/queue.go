package sinks

import (
	"encoding"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// queue is one sink's backlog. Events come in by accept.go, and deliver.go sends them.
type queue struct {
	name    string
	route   *route // nil for a sink that has left the config; changed under both locks
	log     *slog.Logger
	metrics sinkMetrics
	changes *atomic.Uint64

	mu sync.Mutex
	queueState
}

// queueState is what a restore replaces.
type queueState struct {
	backlog      *backlog
	lanes        lanes
	memory       *ability.Memory
	standing     standing
	standingPage *savedPage
	sending
}

func (d *Dispatcher) newQueue(name string, r *route) *queue {
	q := &queue{name: name, route: r, log: d.opts.Log.With("sink", name), metrics: d.metrics.of(name), changes: &d.changes}
	q.restore(savedSink{})
	return q
}

func (q *queue) logAbout(to *destination) *slog.Logger {
	if to.pool.name == "" {
		return q.log
	}
	return q.log.With("destination", to.pool.name)
}

func (q *queue) dropped(id string, eventType event.Type, subject, reason string) {
	q.metrics.dropped.WithLabelValues(eventType.Short()).Inc()
	q.log.Error("event dropped", "id", id, "type", eventType.Short(), "job", subject, "reason", reason)
}

// remove passes over an item that is gone: it may be dropped while an attempt has it.
func (q *queue) remove(it *item) {
	if it.place == nil {
		return
	}
	if it.isPending() {
		q.lanes.remove(it)
	}
	q.backlog.remove(it)
	q.release(it.to)
	q.changes.Add(1)
}

func (q *queue) release(to *destination) {
	if q.backlog.release(to) && to.pool.complaint.about == to {
		q.withdrawComplaint(to.pool)
	}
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
	if q.standing.Removed && q.backlog.dead == 0 {
		return nil
	}
	if now := q.standing; q.standingPage == nil || *q.standingPage.Standing != now {
		q.standingPage = &savedPage{Sink: q.name, Standing: &now}
	}
	frozen := append([]encoding.BinaryMarshaler{q.standingPage}, q.backlog.pages.freeze(q.name)...)
	for _, notes := range q.memory.Shards() {
		if len(*notes) > 0 {
			frozen = append(frozen, notesPage{q.name, notes})
		}
	}
	return frozen
}

func (q *queue) restore(saved savedSink) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queueState = queueState{
		memory:   ability.NewMemory(saved.notes, func() { q.changes.Add(1) }),
		standing: standing{Dropped: saved.standing.Dropped},
	}
	q.file(saved.pages)
	q.buryIfRemoved()
}

// file makes the backlog and the lanes anew.
func (q *queue) file(pages [][]*item) {
	q.backlog, q.lanes = newBacklog(1), lanes{}
	if q.route != nil {
		q.backlog.parallel = q.route.parallel
	}
	q.backlog.restore(pages, q.route.addressOf)
	for _, it := range q.backlog.filter((*item).isPending) {
		q.lanes.add(it)
	}
}

func (q *queue) buryIfRemoved() {
	if q.standing.Removed = q.route == nil; q.standing.Removed {
		for _, it := range q.backlog.filter((*item).isPending) {
			q.bury(it, causeSinkRemoved, "the sink was removed from the config")
		}
	}
}
