package queue

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
)

// What a sink that takes batches is shown at once.
const (
	maxBatchEvents  = 500
	maxBatchBytes   = 2 << 20
	maxBatchPerLane = 25
)

// idleWait stands for "until something changes".
const idleWait = 30 * 24 * time.Hour

// sending is the part of a queue's state that is never saved.
type sending struct {
	inFlight     int
	stopped      bool
	needsReindex bool          // no attempt begins before reindex
	woken        chan struct{} // closed when an event arrives or an attempt ends
}

// attempt is one call of the sink.
type attempt struct {
	route          *route.Route // a reload does not change it
	to             *destination
	items          []*item
	events         []*SavedEvent // those of items, which can be read without the lock
	maxItems       int
	bytes          int
	lanes          []busyLane
	poolCount      *int // the pool's sending or probing, whichever counts it
	failuresBefore int
}

// busyLane is a lane in an attempt, and the share that it was taken from.
type busyLane struct {
	*lane
	from *share
}

func (a *attempt) hasRoom() bool { return len(a.items) < a.maxItems && a.bytes < maxBatchBytes }

// Run delivers until ctx ends.
func (q *Queue) Run(ctx context.Context) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		q.mu.Lock()
		now := time.Now()
		checks := [...]time.Time{q.checkGrace(now), q.checkPause(now)}
		to, wait := q.next(now)
		if to != nil {
			first := q.begin(to, now)
			attempts.Go(func() {
				for a := first; a != nil; {
					a = q.runAttempt(ctx, a)
				}
			})
			q.mu.Unlock()
			continue
		}
		changed := q.nextChange()
		q.mu.Unlock()
		for _, at := range checks {
			if !at.IsZero() {
				wait = min(wait, at.Sub(now))
			}
		}
		timer.Reset(wait)
		select {
		case <-ctx.Done():
		case <-changed:
		case <-timer.C:
		}
	}
}

func (q *Queue) isSending() bool { return !q.stopped && q.route != nil }

// next returns the destination to try now, or how long there will be none if nothing changes.
func (q *Queue) next(now time.Time) (*destination, time.Duration) {
	wait := idleWait
	if !q.isSending() || q.needsReindex || q.holds > 0 {
		return nil, wait
	}
	for _, p := range q.backlog.pools {
		to, dueAt := p.next()
		if to != nil {
			if !dueAt.After(now) {
				return to, 0
			}
			wait = min(wait, dueAt.Sub(now))
		}
	}
	return nil, wait
}

func (q *Queue) begin(to *destination, now time.Time) *attempt {
	a := &attempt{route: q.route, to: to, maxItems: maxBatchEvents, poolCount: &to.pool.sending, failuresBefore: to.breaker.failures}
	if to.breaker.isDown() {
		a.poolCount = &to.pool.probing
	}
	*a.poolCount++
	to.inFlight++
	q.inFlight++
	a.route.Attempts.Add(1)

	first := to.nextLane(now)
	if !a.route.TakesBatches() {
		q.take(a, first, 1, now)
		return a
	}
	// One retry takes the others along, so that their jitter does not break up what failed together.
	joins := func(retry *lane) bool { return first.failures > 0 || !retry.retryAt.After(now) }
	for l := first; l != nil && a.hasRoom(); {
		q.take(a, l, maxBatchPerLane, now)
		l = to.nextFresh()
		if retry := to.nextRetry(); retry != nil && joins(retry) && (l == nil || !l.share().goesBefore(retry.share())) {
			l = retry
		}
	}
	return a
}

// take adds the lane's first events to the attempt.
func (q *Queue) take(a *attempt, l *lane, most int, now time.Time) {
	from := l.share()
	q.lanes.change(l, func() { l.busy = true })
	from.change(func() { from.busyLanes, from.triedAt = from.busyLanes+1, now })
	a.lanes = append(a.lanes, busyLane{l, from})
	for _, it := range l.items[:min(len(l.items), most)] {
		if it.maxBatch > 0 {
			a.maxItems = min(a.maxItems, int(it.maxBatch))
		}
		if it.share != from || len(a.items) >= a.maxItems {
			break
		}
		a.items, a.events, a.bytes = append(a.items, it), append(a.events, it.SavedEvent), a.bytes+it.size()
	}
}

// runAttempt makes the attempt. It then begins the next, if one is due, which spares a backlog a goroutine for each event.
func (q *Queue) runAttempt(ctx context.Context, a *attempt) (next *attempt) {
	var results []route.Result
	q.saves.await(ctx, a.events)
	if ctx.Err() == nil {
		results = a.send(ctx)
	}
	a.route.Attempts.Done()

	q.mu.Lock()
	defer q.mu.Unlock()
	for i, result := range results {
		// A failure that we caused by cutting the attempt short says nothing about the sink.
		if result.Failure == nil || ctx.Err() == nil {
			q.applyResult(a, a.items[i], result)
		}
	}
	*a.poolCount--
	a.to.inFlight--
	q.inFlight--
	for _, l := range a.lanes {
		q.lanes.change(l.lane, func() { l.busy = false })
		l.from.change(func() { l.from.busyLanes-- })
		q.release(l.from)
	}
	a.to.updateEvictionOrder()
	q.reindex()
	q.wake()
	now := time.Now()
	to, _ := q.next(now)
	if to != nil && ctx.Err() == nil {
		return q.begin(to, now)
	}
	return nil
}

// send calls the sink once, and returns a result for each item.
func (a *attempt) send(ctx context.Context) []route.Result {
	envelopes := make([]extension.Envelope, len(a.items))
	for i, e := range a.events {
		var err error
		envelopes[i], err = e.envelope()
		if err != nil {
			results := slices.Repeat([]route.Result{{Wait: &extension.Wait{}}}, len(a.items))
			results[i] = a.route.ResultOf(&sinks.Error{Class: sinks.Rejected, Err: err})
			return results
		}
	}
	if a.route.TakesBatches() {
		return a.route.SendBatch(ctx, envelopes)
	}
	return []route.Result{a.route.Deliver(ctx, envelopes[0])}
}

func (s *sending) nextChange() <-chan struct{} {
	if s.woken == nil {
		s.woken = make(chan struct{})
	}
	return s.woken
}

func (s *sending) wake() {
	if s.woken != nil {
		close(s.woken)
		s.woken = nil
	}
}
