package sinks

import (
	"fmt"
	"time"
)

// While a sink keeps failing in the same way, the log says so this often.
const failureLogInterval = time.Minute

// complaint is the failure that was last logged for a pool.
type complaint struct {
	about *destination // nil while all is well
	text  string
	class Class
	at    time.Time
}

// settle acts on what became of one event of an attempt, whose lane is still busy.
func (q *queue) settle(a *attempt, it *item, r result) {
	l := q.lanes[it.lane]
	switch {
	case r.wait != nil:
		a.to.breaker.retryAfter = later(a.to.breaker.retryAfter, r.wait.Until)
	case r.skipped != "":
		q.metrics.attempts.WithLabelValues(resultQuiet).Inc()
		q.log.Debug("event kept quiet", "id", it.id, "job", it.subject, "reason", string(r.skipped))
		l.failures, l.retryAt = 0, time.Time{}
		q.remove(it)
	case r.failure == nil:
		q.metrics.delivered.Inc()
		q.metrics.latency.Observe(time.Since(it.queuedAt).Seconds())
		q.log.Debug("event delivered", "id", it.id, "job", it.subject)
		q.answered(a.to, l)
		q.remove(it)
	case r.failure.Class == Rejected:
		q.metrics.attempts.WithLabelValues(Rejected.String()).Inc()
		if r.refused {
			q.metrics.refused.Inc()
		}
		q.answered(a.to, l)
		if it.isPending() {
			q.bury(it, causeRejected, "rejected: "+r.failure.Error())
		}
	default:
		q.failed(a, it, r.failure)
	}
}

func (q *queue) answered(to *destination, l *lane) {
	l.failures, l.retryAt = 0, time.Time{}
	to.breaker.answered()
	if to.pool.complaint.about == to {
		q.logAbout(to).Info("sink works again", "pending", q.backlog.pending)
		q.withdrawComplaint(to.pool)
	}
}

func (q *queue) failed(a *attempt, it *item, failure *Error) {
	now, to, l := time.Now(), a.to, q.lanes[it.lane]
	q.metrics.attempts.WithLabelValues(failure.Class.String()).Inc()
	if to.breaker.failed(now, a.failuresBefore, failure.RetryAfter); to.breaker.isDown() {
		to.pool.nextProbe = now.Add(probeGap)
	}
	l.failures++
	l.retryAt = now.Add(backoff(l.failures))
	q.complain(now, to, failure)

	// Events expire only at a failure, so that time without a daemon costs none of them.
	expired := func(it *item) bool { return it != nil && it.isPending() && now.Sub(it.queuedAt) >= a.route.RetryFor }
	reason := fmt.Sprintf("not delivered within %s: %v", a.route.RetryFor, failure)
	if expired(it) {
		q.bury(it, causeExpired, reason)
		l.failures, l.retryAt = 0, time.Time{}
	}
	// While the destination fails for several Jobs, one event's failure speaks for the rest.
	if to.breaker.isDown() && to.inFlight+len(a.lanes)-1+to.fresh.Len()+to.retrying.Len() > 1 {
		for it := to.oldestPending(); expired(it); it = to.oldestPending() {
			q.bury(it, causeExpired, reason)
		}
	}
}

func (q *queue) complain(now time.Time, to *destination, failure *Error) {
	last := &to.pool.complaint
	// Destinations that fail in different ways would otherwise take turns in the log.
	if now.Sub(last.at) < failureLogInterval && (failure.Class == last.class || last.about != to) {
		return
	}
	*last = complaint{about: to, text: failure.Error(), class: failure.Class, at: now}
	if to.pool.name != "" {
		last.text = to.pool.name + ": " + last.text
	}
	q.standing.LastError = last.text
	q.changes.Add(1)
	if failure.Class == FixSetup {
		q.logAbout(to).Error("sink needs its setup fixed; its events are kept and retried", "err", failure, "pending", q.backlog.pending)
	} else {
		q.logAbout(to).Warn("sink is failing; its events are kept and retried", "err", failure, "pending", q.backlog.pending)
	}
}

func (q *queue) withdrawComplaint(p *pool) {
	p.complaint, q.standing.LastError = complaint{}, ""
	for _, other := range q.backlog.pools {
		q.standing.LastError = max(q.standing.LastError, other.complaint.text)
	}
	q.changes.Add(1)
}
