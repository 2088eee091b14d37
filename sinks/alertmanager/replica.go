package alertmanager

import (
	"context"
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

	mu sync.Mutex
	// owed holds the latest state of each alert that the replica has yet to take.
	owed map[identity]*postable
	// latest goes first, and in its own order. It is nil once the replica has taken it.
	latest *delivery

	// Only run uses these.
	failure     *sinks.Error
	backoff     time.Duration
	pausedUntil time.Time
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
	r.owe(d.alerts)
}

// renew also drops what is stale: a delivery that nobody waits for, and what the replica has ended by itself.
func (r *replica) renew(alerts []*postable, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest != nil {
		select {
		case <-r.latest.over:
			r.latest = nil
		default:
		}
	}
	maps.DeleteFunc(r.owed, func(_ identity, a *postable) bool { return now.Sub(a.EndsAt) > lifetime+backdate })
	r.owe(alerts)
}

func (r *replica) owe(alerts []*postable) {
	for _, a := range alerts {
		r.owed[a.identity] = a
	}
	chans.Notify(r.wake)
}

// run posts what is owed until ctx ends.
func (r *replica) run(ctx context.Context) {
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
	r.backoff = min(max(2*r.backoff, firstBackoff), maxBackoff)
	if failure.RetryAfter > 0 {
		r.pausedUntil = time.Now().Add(min(failure.RetryAfter, maxPause))
		r.showPause(r.pausedUntil, failure)
	}
}
