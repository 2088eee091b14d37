package alertmanager

import (
	"context"
	"iter"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/sinks"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// A longer pause would bring the open alerts close to the end of their lifetime.
	maxPause = maxRenewEvery
)

// replica keeps one Alertmanager up to date, whatever the others do. It has one request in flight, so no post overtakes another.
type replica struct {
	endpoint
	index         int
	log           *slog.Logger
	redact        func(string) string
	showPause     func(until time.Time, cause error)
	wake, resumed chan struct{}
	silencer      *silencer

	mu sync.Mutex
	// owed holds the latest state of each alert that the replica has yet to take.
	owed map[identity]*postable
	// latest goes first, and in its own order. It is nil once the replica has taken it.
	latest *delivery
	// due is a renewal that has yet to begin.
	due iter.Seq[*postable]
	// overtaken has the alerts that were handed over since the renewal under way began, whose state in that may be older. It is nil if there is none.
	overtaken map[identity]bool

	// Only run uses these.
	renewal     *renewal
	failure     *sinks.Error
	backoff     time.Duration
	pausedUntil time.Time
}

// renewal is one that is under way. Its alerts are made as the replica takes them, so that few are in memory at once.
type renewal struct {
	next func() (*postable, bool)
	stop func()
}

// delivery is alerts whose answers someone waits for, until over is closed.
type delivery struct {
	alerts  []*postable
	answers chan answer
	over    chan struct{}
}

type answer struct {
	replica int
	failure *sinks.Error
}

// hand never waits for the replica.
func (r *replica) hand(d *delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = d
	for _, a := range d.alerts {
		r.owed[a.identity] = a
		if r.overtaken != nil {
			r.overtaken[a.identity] = true
		}
	}
	chans.Notify(r.wake)
}

// renew never waits either. The alerts are read when the replica is ready for them.
func (r *replica) renew(alerts iter.Seq[*postable]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.due = alerts
	chans.Notify(r.wake)
}

// beginRenewal lets one that is under way finish first, unless the replica fails and so has left that to grow stale.
// So that little piles up for such a replica, it drops a delivery that nobody waits for, the open alerts, which the renewal has too,
// and the ends that the replica has come to by itself.
func (r *replica) beginRenewal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due == nil || r.renewal != nil && r.backoff == 0 {
		return
	}
	if r.backoff > 0 {
		if r.latest != nil && r.latest.isOver() {
			r.latest = nil
		}
		maps.DeleteFunc(r.owed, func(_ identity, a *postable) bool { return !a.hasEnded || time.Since(a.EndsAt) > lifetime+backdate })
	}
	r.endRenewal()
	next, stop := iter.Pull(r.due)
	r.renewal, r.due, r.overtaken = &renewal{next, stop}, nil, map[identity]bool{}
	r.silencer.forget()
}

func (r *replica) endRenewal() {
	if r.renewal != nil {
		r.renewal.stop()
		r.renewal = nil
	}
}

// oweNextPage takes the renewal's next alerts. It makes them off the lock, so that no delivery waits for that.
func (r *replica) oweNextPage() {
	var page []*postable
	for r.renewal != nil && len(page) < maxAlertsPerPost {
		if a, ok := r.renewal.next(); ok {
			page = append(page, a)
		} else {
			r.endRenewal()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range page {
		if !r.overtaken[a.identity] {
			r.owed[a.identity] = a
		}
	}
	if r.renewal == nil {
		r.overtaken = nil
	}
}

func (d *delivery) isOver() bool {
	select {
	case <-d.over:
		return true
	default:
		return false
	}
}

// run posts what is owed until ctx ends.
func (r *replica) run(ctx context.Context) {
	defer r.endRenewal()
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.resumed:
			r.pausedUntil = time.Time{}
		case <-r.wake:
		case <-retry:
		}
		retry = nil
		if wait := r.catchUp(ctx); wait > 0 {
			retry = time.After(wait)
		}
	}
}

// catchUp returns when to try again, or 0 if nothing is owed.
func (r *replica) catchUp(ctx context.Context) time.Duration {
	for alerts, d := r.next(); len(alerts) > 0 && ctx.Err() == nil; alerts, d = r.next() {
		if !time.Now().Before(r.pausedUntil) {
			r.silencer.prepare(ctx, alerts)
			failure := r.post(ctx, alerts)
			if failure != nil && ctx.Err() != nil {
				break
			}
			r.noteAnswer(failure)
		}
		if d != nil {
			select {
			case d.answers <- answer{r.index, r.failure}:
			case <-d.over:
			}
		}
		if pause := time.Until(r.pausedUntil); pause > 0 {
			return pause
		}
		if r.backoff > 0 {
			return r.backoff
		}
		r.settle(alerts, d)
	}
	return 0
}

func (r *replica) next() (alerts []*postable, d *delivery) {
	for {
		r.beginRenewal()
		if alerts, d = r.nextOwed(); len(alerts) > 0 || r.renewal == nil {
			return alerts, d
		}
		r.oweNextPage()
	}
}

func (r *replica) nextOwed() (alerts []*postable, d *delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest != nil {
		return r.latest.alerts, r.latest
	}
	for _, a := range r.owed {
		if alerts = append(alerts, a); len(alerts) == maxAlertsPerPost {
			break
		}
	}
	return alerts, nil
}

// settle is for alerts that the replica has taken or rejected. One that has changed meanwhile stays owed.
func (r *replica) settle(alerts []*postable, d *delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range alerts {
		if r.owed[a.identity] == a {
			delete(r.owed, a.identity)
		}
	}
	if r.latest == d {
		r.latest = nil
	}
}

// noteAnswer sets the backoff, which is 0 unless the post is to be retried. It logs when the replica begins
// or ceases to fail, because the dispatcher does not see that while another works.
func (r *replica) noteAnswer(failure *sinks.Error) {
	switch {
	case failure != nil && r.failure == nil:
		r.log.Warn("an Alertmanager does not take alerts; it is brought up to date when it does", "err", r.redact(failure.Error()))
	case failure == nil && r.failure != nil:
		r.log.Info("an Alertmanager takes alerts again", "replica", r.index+1)
	}
	r.failure = failure
	if failure == nil || failure.Class == sinks.Rejected {
		r.backoff = 0
		return
	}
	r.silencer.forget()
	r.backoff = min(max(2*r.backoff, firstBackoff), maxBackoff)
	if failure.RetryAfter > 0 {
		r.pausedUntil = time.Now().Add(min(failure.RetryAfter, maxPause))
		r.showPause(r.pausedUntil, failure)
	}
}
