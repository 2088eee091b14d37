package queue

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

// Drain waits until what is pending now has been delivered or given up, or the sink gets no further, and reports which.
func (q *Queue) Drain(ctx context.Context) (drained bool) {
	began := time.Now()
	q.await(ctx, drainTime, func() bool {
		oldest := q.backlog.oldestPending()
		drained = oldest == nil || oldest.QueuedAt.After(began)
		return drained || !q.anyWorking(func(to *destination) bool {
			return to.inFlight > 0 || q.isSending() && to.isDue(time.Now())
		})
	})
	return drained
}

// Stop begins no further attempt, and waits for the answers to those that have begun.
func (q *Queue) Stop(ctx context.Context) {
	q.mu.Lock()
	wasStopped, timeout := q.stopped, answerTime
	q.stopped = true
	if !q.anyWorking(func(to *destination) bool { return to.inFlight > 0 }) {
		timeout = downAnswerTime
	}
	q.mu.Unlock()
	if !wasStopped {
		q.await(ctx, timeout, func() bool { return q.inFlight == 0 })
	}
}

// anyWorking reports whether holds is true of a destination that is not down.
func (q *Queue) anyWorking(holds func(*destination) bool) bool {
	for to := range q.backlog.destinations() {
		if !to.breaker.isDown() && holds(to) {
			return true
		}
	}
	return false
}

// await calls done under the lock after each change, until it holds or the timeout passes.
func (q *Queue) await(ctx context.Context, timeout time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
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
