package sinks

import (
	"context"
	"time"
)

const (
	drainTime = 10 * time.Second // for what was accepted before Drain
	// How long a sink has to answer the requests already made; less if it is down.
	answerTime     = 4 * time.Second
	downAnswerTime = time.Second
)

// Drain gives working sinks a few seconds to take what has been accepted, and then stops Run from
// making further attempts. It does not wait for a sink that is down: Undelivered holds what is left.
func (d *Dispatcher) Drain(ctx context.Context) {
	// Sinks that keep up stop last, so that they go on getting news while the others are waited for.
	d.eachQueue(func(q *queue) {
		if !q.drain(ctx) {
			q.stop(ctx)
		}
	})
	d.eachQueue(func(q *queue) { q.stop(ctx) })
}

// drain waits until what is pending now has been settled, or the sink gets no further, and reports which.
func (q *queue) drain(ctx context.Context) (drained bool) {
	began := time.Now()
	q.await(ctx, drainTime, func() bool {
		oldest := q.backlog.oldestPending()
		drained = oldest == nil || oldest.queuedAt.After(began)
		return drained || !q.anyWorking(func(to *destination) bool {
			return to.inFlight > 0 || !q.stopped && to.inLine.in != nil && !to.turn.After(time.Now())
		})
	})
	return drained
}

// stop begins no further attempt, and waits for the answers to those that have begun.
func (q *queue) stop(ctx context.Context) {
	q.mu.Lock()
	wasStopped, patience := q.stopped, answerTime
	if q.stopped = true; !q.anyWorking(func(to *destination) bool { return to.inFlight > 0 }) {
		patience = downAnswerTime
	}
	q.mu.Unlock()
	if !wasStopped {
		q.await(ctx, patience, func() bool { return q.inFlight == 0 })
	}
}

// anyWorking reports whether holds is true of a destination that is not down.
func (q *queue) anyWorking(holds func(*destination) bool) bool {
	for to := range q.backlog.destinations() {
		if !to.breaker.isDown() && holds(to) {
			return true
		}
	}
	return false
}

// await calls done under the lock after each change, until it holds or patience runs out.
func (q *queue) await(ctx context.Context, patience time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		q.mu.Lock()
		finished, changed := done(), q.nextChange()
		q.mu.Unlock()
		if finished {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}
