package queue

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
)

// A new leader first hears what has happened meanwhile, which may end an alert whose timer is due.
const catchUpTime = 5 * time.Second

// runTimers runs the alert policy's timers, and what the sink does only on the leader, until ctx ends.
func (q *Queue) runTimers(ctx context.Context) {
	var work leaderWork
	defer work.stop()
	q.mu.Lock()
	notBefore := time.Now()
	if q.alerts.Len() > 0 {
		notBefore = notBefore.Add(catchUpTime)
	}
	q.mu.Unlock()
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		r, due := q.fireTimers(notBefore)
		work.follow(ctx, r, q)
		timer.Reset(time.Until(due))
		select {
		case <-ctx.Done():
		case <-q.timersChanged:
		case <-timer.C:
		}
	}
}

// fireTimers returns the route in force, and when to be called again.
func (q *Queue) fireTimers(notBefore time.Time) (*route.Route, time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	switch {
	case q.route == nil || !q.route.FollowsPolicy():
		return q.route, now.Add(time.Hour)
	case now.Before(notBefore):
		return q.route, notBefore
	}
	q.apply(q.alerts.OnTimer(q.route.Policy(q.silencedUntil), now))
	return q.route, q.alerts.NextDue()
}

func (q *Queue) wakeTimers() { signal(q.timersChanged) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// openAlerts leaves out those with a notification pending, which a renewal would overtake.
func (q *Queue) openAlerts() (open []extension.Envelope) {
	q.mu.Lock()
	r := q.route
	notices := slices.DeleteFunc(q.alerts.Open(), func(notice alert.Notice) bool { return q.lanes[notice.Key] != nil })
	q.mu.Unlock()
	if r == nil { // the sink has just left the config
		return nil
	}
	for _, notice := range notices {
		notice.Event = deepCopy(notice.Event)
		open = append(open, r.WithURL(envelopeOf(notice)))
	}
	return open
}

func (q *Queue) renewal(r *route.Route) extension.Renewal {
	return extension.Renewal{Open: q.openAlerts, Memory: q.memory, Resumed: q.resumed, ShowPause: func(until time.Time, cause error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.stillUses(r) {
			now, text := time.Now(), r.ResultOf(cause).Failure.Error()
			q.status.LastFailure, q.status.LastFailureAt = text, now.UTC()
			q.showPause(q.log.With("err", text), now, until)
			q.notify()
		}
	}}
}

// fenced is a child context whose Err asks its parent, since a term's Err may know of its end before its timer does.
type fenced struct {
	context.Context
	parent context.Context
}

func (f fenced) Err() error { return cmp.Or(f.parent.Err(), f.Context.Err()) }

// leaderWork runs the renewals or the recording of whichever sink a queue has.
type leaderWork struct {
	instance *route.Instance
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

func (n *leaderWork) follow(ctx context.Context, r *route.Route, q *Queue) {
	if r != nil && r.Instance == n.instance {
		return
	}
	n.stop()
	if r == nil {
		return
	}
	n.instance = r.Instance
	child, cancel := context.WithCancel(ctx)
	ctx, n.cancel = fenced{child, ctx}, cancel
	if r.Renewer != nil {
		n.running.Go(func() { r.Renewer.Renew(ctx, q.renewal(r)) })
	}
	if r.Recorder != nil {
		n.running.Go(func() { r.Recorder.Lead(ctx, q.leader()) })
		n.running.Go(func() { q.writeRecords(ctx, r.Recorder) })
	}
}

func (n *leaderWork) stop() {
	if n.instance != nil {
		n.cancel()
		n.running.Wait()
		n.instance = nil
	}
}
