// Package queue holds the events that one sink has yet to take, and delivers them: in order within a lane, by turns among the
// namespaces, with backoff, up to a limit past which it evicts, and as pages that can be saved. It does not choose which events a sink gets.
package queue

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
)

// Queue is one sink's backlog. Events come in by add.go, and deliver.go sends them.
type Queue struct {
	name     string
	limit    Limit
	log      *slog.Logger
	metrics  sinkMetrics
	encoder  *Encoder
	saves    *Saves
	changed  func()
	reported func(extension.Record)
	resumed  chan struct{}

	mu    sync.Mutex
	route *route.Route // nil for a sink that has left the config
	holds int
	queueState
}

// queueState is what a restore replaces.
type queueState struct {
	backlog     *backlog
	lanes       lanes
	status      Status
	savedStatus *Status // as it was last handed out
	pauseWatch  pauseWatch
	sending
}

// Options are all required but Limit. The queue calls the functions under its lock.
type Options struct {
	Log     *slog.Logger
	Metrics *Metrics
	Encoder *Encoder
	Saves   *Saves
	Limit   Limit
	// Changed is called each time that what Snapshot would return changes.
	Changed func()
	// Report is told what becomes of each event.
	Report func(extension.Record)
}

// New makes an empty queue. It takes a nil route for a sink that has left the config.
func New(name string, r *route.Route, opts Options) *Queue {
	q := &Queue{
		name: name, route: r, log: opts.Log, metrics: opts.Metrics.of(name), encoder: opts.Encoder, saves: opts.Saves,
		limit: cmp.Or(opts.Limit, defaultLimit), changed: opts.Changed, reported: opts.Report, resumed: make(chan struct{}, 1),
	}
	q.Restore(Saved{})
	return q
}

// HasPending reports whether an event waits in the lane, or is being sent.
func (q *Queue) HasPending(lane string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lanes[lane] != nil
}

// PendingIn counts the namespace's events that wait or are being sent.
func (q *Queue) PendingIn(namespace string) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t := q.backlog.tenants[namespace]; t != nil {
		return t.pending
	}
	return 0
}

// Hold keeps any attempt from beginning until release is called, so that no batch is cut from half of what is being added.
func (q *Queue) Hold() (release func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.holds++
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.holds--
		q.wake()
	})
}

// LongestWait is the age of the oldest pending event, or zero if there is none.
func (q *Queue) LongestWait() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlog.longestWait()
}

// HasDeadLetters reports whether an event has been given up, and is kept.
func (q *Queue) HasDeadLetters() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlog.dead > 0
}

func (q *Queue) logAbout(to *destination) *slog.Logger {
	if to.pool.name == "" {
		return q.log
	}
	return q.log.With("destination", to.pool.name)
}

// remove passes over an item that is gone: it may be dropped while an attempt has it.
func (q *Queue) remove(it *item) {
	if it.isGone() {
		return
	}
	if it.isPending() {
		q.lanes.remove(it)
	}
	q.backlog.remove(it)
	q.release(it.share)
	q.changed()
}

func (q *Queue) release(s *share) {
	to, released := s.to, q.backlog.release(s)
	if released && to.pool.loggedFailure.destination == to {
		q.clearFailure(to.pool)
	}
}

func (q *Queue) deadLetter(it *item, cause deadCause, reason string) {
	q.lanes.remove(it)
	q.backlog.update(it, func(e *SavedEvent) { e.DeadReason, e.DeadAt = reason, time.Now().UTC() })
	q.changed()
	q.report(it, extension.Dead, reason)
	q.metrics.deadLettered.WithLabelValues(string(cause)).Inc()
	q.log.Error("event is now a dead letter; `jobherald redeliver` queues it again",
		"id", it.Body.ID, "type", it.Body.Type.Short(), "job", it.Body.Subject, "reason", reason)
}

// Redeliver queues the dead letters again, ends any pause, and returns their number. It deletes those whose notification is superseded.
func (q *Queue) Redeliver(isSuperseded func(alert.Notification) bool) (queued int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range q.backlog.filter(func(it *item) bool { return !it.isPending() }) {
		if isSuperseded(it.notification()) {
			q.reportSuperseded(it)
			q.remove(it)
			continue
		}
		queued++
		q.backlog.update(it, func(e *SavedEvent) { e.DeadReason, e.DeadAt, e.QueuedAt = "", time.Time{}, time.Now() })
		q.lanes.add(it)
		q.report(it, extension.Pending, "")
	}
	q.changed()
	q.retryNow()
	return queued
}

// Discard deletes the dead letters, and returns their number. For a sink that has left the config it deletes
// every event, and keeps no more.
func (q *Queue) Discard() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	discarded := q.backlog.filter(func(it *item) bool { return q.route == nil || !it.isPending() })
	for _, it := range discarded {
		q.report(it, extension.Dropped, "it was discarded with `jobherald redeliver --discard`")
		q.remove(it)
	}
	if q.route == nil {
		q.endGrace()
	}
	return len(discarded)
}
