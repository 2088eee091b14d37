package sinks

import (
	"context"
	"sync"
	"time"
)

// What a sink that takes batches is shown at once.
const (
	maxBatchEvents  = 500
	maxBatchBytes   = 2 << 20
	maxBatchPerLane = 25
)

// sending is the part of a queue's state that is never saved.
type sending struct {
	inFlight int
	stopped  bool
	misfiled bool          // no attempt begins before refile
	changed  chan struct{} // closed when an event arrives or an attempt ends
}

// attempt is one call of the sink.
type attempt struct {
	route          *route // a reload does not change it
	to             *destination
	items          []*item
	bytes          int
	lanes          []*lane
	slots          *int // the pool's count that it is in
	failuresBefore int
}

func (q *queue) run(ctx context.Context) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	turn := time.NewTimer(0)
	for ctx.Err() == nil {
		q.mu.Lock()
		now := time.Now()
		to, wait := q.next(now)
		if to != nil {
			first := q.begin(to, now)
			attempts.Go(func() {
				for a := first; a != nil; {
					a = q.try(ctx, a)
				}
			})
			q.mu.Unlock()
			continue
		}
		changed := q.nextChange()
		q.mu.Unlock()
		turn.Reset(wait)
		select {
		case <-ctx.Done():
		case <-changed:
		case <-turn.C:
		}
	}
}

// next returns the destination to try now, or how long there will be none if nothing changes.
func (q *queue) next(now time.Time) (*destination, time.Duration) {
	wait := time.Hour
	if q.stopped || q.misfiled {
		return nil, wait
	}
	for _, p := range q.backlog.pools {
		if to, turn := p.next(); to != nil {
			if !turn.After(now) {
				return to, 0
			}
			wait = min(wait, turn.Sub(now))
		}
	}
	return nil, wait
}

func (q *queue) begin(to *destination, now time.Time) *attempt {
	a := &attempt{route: q.route, to: to, slots: &to.pool.sending, failuresBefore: to.breaker.failures}
	if to.breaker.isDown() {
		a.slots = &to.pool.probing
	}
	*a.slots++
	to.inFlight++
	q.inFlight++
	a.route.attempts.Add(1)

	first := to.nextLane(now)
	if a.route.batcher == nil {
		q.take(a, first, 1)
		return a
	}
	for l := first; l != nil && len(a.items) < maxBatchEvents && a.bytes < maxBatchBytes; {
		q.take(a, l, maxBatchPerLane)
		// One retry takes the others along, so that their jitter does not break up what failed together.
		l = to.fresh.first()
		if retry := to.retrying.first(); retry != nil && (first.failures > 0 || !retry.retryAt.After(now)) {
			l = retry
		}
	}
	return a
}

// take adds the lane's first events to the attempt.
func (q *queue) take(a *attempt, l *lane, most int) {
	q.lanes.change(l, func() { l.busy = true })
	a.lanes = append(a.lanes, l)
	for _, it := range l.items[:min(len(l.items), most)] {
		if it.to != a.to {
			break
		}
		a.items, a.bytes = append(a.items, it), a.bytes+it.size()
	}
}

// try makes the attempt. It then begins the next, if one is due, which spares a backlog a goroutine for each event.
func (q *queue) try(ctx context.Context, a *attempt) (next *attempt) {
	results := a.route.attempt(ctx, a.items, q.memory)
	a.route.attempts.Done()

	q.mu.Lock()
	defer q.mu.Unlock()
	for i, result := range results {
		// A failure that we caused by cutting the attempt short says nothing about the sink.
		if result.failure == nil || ctx.Err() == nil {
			q.settle(a, a.items[i], result)
		}
	}
	*a.slots--
	a.to.inFlight--
	q.inFlight--
	for _, l := range a.lanes {
		q.lanes.change(l, func() { l.busy = false })
	}
	a.to.schedule()
	a.to.weigh()
	q.release(a.to)
	q.refile()
	q.notify()
	now := time.Now()
	if to, _ := q.next(now); to != nil && ctx.Err() == nil {
		return q.begin(to, now)
	}
	return nil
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
