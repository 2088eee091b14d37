package sinks

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"
)

// While a sink keeps failing in the same way, the log says so this often.
const failureLogInterval = time.Minute

// sending is the part of a queue's state that is never saved.
type sending struct {
	breaker  breaker
	inFlight int
	stopped  bool
	changed  chan struct{} // closed when an event arrives or an attempt ends

	loggedAt    time.Time
	loggedClass Class
}

type attempt struct {
	item           *item
	lane           *lane
	failuresBefore int
}

func (q *queue) run(ctx context.Context) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	for ctx.Err() == nil {
		q.mu.Lock()
		l, wait := q.next(time.Now())
		if l != nil {
			a := q.begin(l)
			attempts.Go(func() { q.try(ctx, a) })
			q.mu.Unlock()
			continue
		}
		changed := q.nextChange()
		q.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// next returns the lane to try now, or how long there will be none if nothing changes.
func (q *queue) next(now time.Time) (*lane, time.Duration) {
	wait := time.Hour
	if q.stopped || q.inFlight >= q.route.parallel || q.inFlight > 0 && q.breaker.isDown() {
		return nil, wait
	}
	// After a failure a new event goes first, so that events that always fail cannot starve the rest.
	order := [...]*lane{q.lanes.retrying.first(), q.lanes.fresh.first()}
	if q.breaker.failures > 0 {
		order[0], order[1] = order[1], order[0]
	}
	for _, l := range order {
		if l == nil {
			continue
		}
		turn := q.breaker.turn(l)
		if !turn.After(now) {
			return l, 0
		}
		wait = min(wait, turn.Sub(now))
	}
	return nil, wait
}

func (q *queue) begin(l *lane) attempt {
	q.inFlight++
	q.lanes.change(l, func() { l.busy = true })
	return attempt{item: l.items[0], lane: l, failuresBefore: q.breaker.failures}
}

func (q *queue) try(ctx context.Context, a attempt) {
	var failure *Error
	delivery := Delivery{Body: a.item.body}
	if err := json.Unmarshal(delivery.Body, &delivery.Event); err != nil {
		failure = &Error{Class: Rejected, Err: err}
	} else if err := ctx.Err(); err != nil {
		failure = &Error{Err: err}
	} else {
		failure = q.route.send(ctx, delivery)
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case failure == nil:
		q.delivered(a)
	case ctx.Err() != nil: // cut short by us, which says nothing about the sink
	case failure.Class == Rejected:
		q.rejected(a, failure)
	default:
		q.failed(a, failure)
	}
	q.inFlight--
	q.lanes.change(a.lane, func() { a.lane.busy = false })
	q.notify()
}

func (q *queue) delivered(a attempt) {
	q.metrics.attempts.WithLabelValues(resultDelivered).Inc()
	q.metrics.latency.Observe(time.Since(a.item.queuedAt).Seconds())
	q.log.Debug("event delivered", "id", a.item.id, "job", a.item.subject)
	q.answered(a.lane)
	if a.item.place != nil { // it may have been dropped on the way
		q.remove(a.item)
	}
}

func (q *queue) rejected(a attempt, failure *Error) {
	q.metrics.attempts.WithLabelValues(Rejected.String()).Inc()
	q.answered(a.lane)
	if a.item.isPending() {
		q.bury(a.item, causeRejected, "rejected: "+failure.Error())
	}
}

func (q *queue) answered(l *lane) {
	l.failures, l.retryAt = 0, time.Time{}
	q.breaker.answered()
	if q.standing.LastError != "" {
		q.log.Info("sink works again", "pending", q.backlog.pending())
		q.standing.LastError, q.loggedAt = "", time.Time{}
		q.changes.Add(1)
	}
}

func (q *queue) failed(a attempt, failure *Error) {
	now := time.Now()
	q.metrics.attempts.WithLabelValues(failure.Class.String()).Inc()
	q.breaker.failed(now, a.failuresBefore, failure.RetryAfter)
	a.lane.failures++
	a.lane.retryAt = now.Add(backoff(a.lane.failures))
	q.reportFailure(now, failure)

	// Events expire only at a failure, so that time without a daemon costs none of them.
	expired := func(it *item) bool { return it != nil && it.isPending() && now.Sub(it.queuedAt) >= q.route.RetryFor }
	reason := fmt.Sprintf("not delivered within %s: %v", q.route.RetryFor, failure)
	if expired(a.item) {
		q.bury(a.item, causeExpired, reason)
		a.lane.failures, a.lane.retryAt = 0, time.Time{}
	}
	// While the sink fails for several Jobs, one event's failure speaks for the rest.
	if q.breaker.isDown() && len(q.lanes.bySubject) > 1 {
		for it := q.backlog.oldestPending(); expired(it); it = q.backlog.oldestPending() {
			q.bury(it, causeExpired, reason)
		}
	}
}

func (q *queue) reportFailure(now time.Time, failure *Error) {
	if failure.Class == q.loggedClass && now.Sub(q.loggedAt) < failureLogInterval {
		return
	}
	q.loggedAt, q.loggedClass, q.standing.LastError = now, failure.Class, failure.Error()
	q.changes.Add(1)
	if failure.Class == FixSetup {
		q.log.Error("sink needs its setup fixed; its events are kept and retried", "err", failure, "pending", q.backlog.pending())
	} else {
		q.log.Warn("sink is failing; its events are kept and retried", "err", failure, "pending", q.backlog.pending())
	}
}

func (s *sending) nextChange() <-chan struct{} {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *sending) notify() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
