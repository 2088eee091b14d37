// Package queue holds the events that one sink has yet to take, and delivers them: in order within a lane, with
// backoff, up to a limit past which it evicts, and as pages that can be saved. It does not choose which events a sink gets.
//
// Of this module it may import alert, route, extension, senderr and event.
package queue

import (
	"encoding"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// Queue is one sink's backlog. Events come in by add.go, and deliver.go sends them.
type Queue struct {
	name    string
	route   *route.Route // nil for a sink that has left the config; changed under mu, and only by SetRoute
	log     *slog.Logger
	metrics sinkMetrics
	changes *atomic.Uint64

	timersChanged chan struct{}
	resumed       chan struct{} // for a sink that keeps pauses of its own

	compressor *compressor
	recorders  *Recorders
	records    records // empty unless the sink is a recorder

	mu            sync.Mutex
	silencedUntil func(*event.Event, time.Time) time.Time // nil if there are no silences
	queueState
}

// queueState is what a restore replaces.
type queueState struct {
	backlog    *backlog
	lanes      lanes
	memory     *extension.Memory
	alerts     alert.Store
	status     savedStatus
	statusPage *savedPage
	pauseWatch pauseWatch
	sending
}

// Shared is what the queues of one dispatcher have in common.
type Shared struct {
	// Changes grows each time that what some queue's Pages would return changes.
	Changes    atomic.Uint64
	Recorders  Recorders
	compressor compressor
}

// New makes an empty queue. It takes a nil route for a sink that has left the config.
func New(name string, r *route.Route, log *slog.Logger, metrics *Metrics, shared *Shared) *Queue {
	q := &Queue{name: name, route: r, log: log.With("sink", name), metrics: metrics.of(name), changes: &shared.Changes, timersChanged: make(chan struct{}, 1)}
	q.resumed = make(chan struct{}, 1)
	q.compressor, q.recorders, q.records.added = &shared.compressor, &shared.Recorders, make(chan struct{}, 1)
	q.Restore(Saved{})
	return q
}

// Name is the sink's.
func (q *Queue) Name() string { return q.name }

// Route is nil for a sink that has left the config. It must not be called during SetRoute.
func (q *Queue) Route() *route.Route { return q.route }

func (q *Queue) logAbout(to *destination) *slog.Logger {
	if to.pool.name == "" {
		return q.log
	}
	return q.log.With("destination", to.pool.name)
}

// remove passes over an item that is gone: it may be dropped while an attempt has it.
func (q *Queue) remove(it *item) {
	if it.element == nil {
		return
	}
	if it.isPending() {
		q.lanes.remove(it)
	}
	q.backlog.remove(it)
	q.release(it.to)
	q.changes.Add(1)
}

func (q *Queue) release(to *destination) {
	released := q.backlog.release(to)
	if released && to.pool.loggedFailure.destination == to {
		q.clearFailure(to.pool)
	}
}

func (q *Queue) deadLetter(it *item, cause deadCause, reason string) {
	q.lanes.remove(it)
	q.backlog.update(it, func() { it.deadReason, it.deadAt = reason, time.Now().UTC() })
	q.changes.Add(1)
	q.record(it, extension.Dead, reason)
	q.metrics.deadLettered.WithLabelValues(string(cause)).Inc()
	q.log.Error("event is now a dead letter; `jobherald redeliver` queues it again",
		"id", it.id, "type", it.eventType.Short(), "job", it.subject, "reason", reason)
}

// Redeliver queues the dead letters again, ends any pause, and returns their number.
func (q *Queue) Redeliver() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	dead := slices.DeleteFunc(q.backlog.deadLetters(), func(it *item) bool { return !q.admitAgain(it) })
	for _, it := range dead {
		q.backlog.update(it, func() { it.deadReason, it.deadAt, it.queuedAt = "", time.Time{}, time.Now() })
		q.lanes.add(it)
		q.record(it, extension.Pending, "")
	}
	q.changes.Add(1)
	q.retryNow()
	return len(dead)
}

// Discard deletes the dead letters, and returns their number. For a sink that has left the config it deletes
// every event, and holds no more.
func (q *Queue) Discard() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	discarded := q.backlog.filter(func(it *item) bool { return q.route == nil || !it.isPending() })
	for _, it := range discarded {
		q.record(it, extension.Dropped, "it was discarded with `jobherald redeliver --discard`")
		q.remove(it)
	}
	if q.route == nil {
		q.stopHolding()
	}
	return len(discarded)
}

// Pages returns the backlog for saving. A page is the same value for as long as it is unchanged.
func (q *Queue) Pages() []encoding.BinaryMarshaler {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.status.Removed && !q.isHolding() && q.backlog.dead == 0 {
		return nil
	}
	now := q.status
	if q.statusPage == nil || !reflect.DeepEqual(*q.statusPage.Status, now) {
		q.statusPage = &savedPage{Sink: q.name, Status: &now}
	}
	snapshot := append([]encoding.BinaryMarshaler{q.statusPage}, q.backlog.pages.snapshot(q.name)...)
	for _, notes := range q.memory.Shards() {
		if len(*notes) > 0 {
			snapshot = append(snapshot, notesPage{q.name, notes})
		}
	}
	for _, alerts := range q.alerts.Shards() {
		snapshot = append(snapshot, alertsPage{q.name, alerts})
	}
	return append(snapshot, q.records.snapshot(q.name)...)
}

// Restore replaces the backlog. It must not be called during Run.
// If the sink is back in the config, it returns the events that were held for it.
func (q *Queue) Restore(saved Saved) []Held {
	q.mu.Lock()
	defer q.mu.Unlock()
	// A new leader tries the sink at once, and so finds out for itself whether it still fails.
	saved.status.LastError, saved.status.PausedUntil = "", time.Time{}
	q.queueState = queueState{
		alerts: saved.alerts,
		memory: extension.NewMemory(saved.notes, func() { q.changes.Add(1) }),
		status: saved.status,
	}
	q.index(saved.pages)
	q.records.restore(saved.records)
	held := q.applyPresence()
	q.fitAlertsToRoute()
	return held
}

// index makes the backlog and the lanes anew.
func (q *Queue) index(pages [][]*item) {
	q.backlog, q.lanes = newBacklog(1), lanes{}
	if q.route != nil {
		q.backlog.parallel = q.route.Parallel
	}
	q.backlog.restore(pages, q.addressOf)
	for _, it := range q.backlog.filter((*item).isPending) {
		q.lanes.add(it)
	}
}

// addressOf is for a saved event. One that the sink has no address for is rejected when it is sent.
func (q *Queue) addressOf(it *item) (address extension.Address) {
	if q.route == nil || !q.route.HasDestinations() {
		return address
	}
	envelope, err := it.envelope()
	if err == nil {
		address, _ = q.route.Address(envelope)
	}
	return address
}
