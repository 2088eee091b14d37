package queue

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
)

// While a sink keeps failing in the same way, the log says so this often.
const failureLogInterval = time.Minute

// loggedFailure is the failure that was last logged for a pool.
type loggedFailure struct {
	destination *destination // nil while all is well
	text        string
	class       sinks.Class
	at          time.Time
}

// applyResult acts on what became of one event of an attempt, whose lane is still busy.
func (q *Queue) applyResult(a *attempt, it *item, r route.Result) {
	l := q.lanes[it.lane]
	if r.Failure != nil && it.isPending() {
		it.attempts++
		q.report(it, extension.Pending, r.Failure.Error())
	}
	if r.Wait == nil {
		it.share.endTurn()
	}
	switch {
	case r.Panicked && len(a.items) > 1:
		// Any event of the batch may be the cause. Halving finds it, and lets the others go on in batches.
		it.maxBatch = int32(len(a.items) / 2)
	case r.Wait != nil:
		a.to.breaker.waitUntil = clock.Later(a.to.breaker.waitUntil, r.Wait.Until)
	case r.Skipped != "":
		q.reportHeldBack(it, string(r.Skipped))
		l.failures, l.retryAt = 0, time.Time{}
		q.remove(it)
	case r.Failure == nil:
		it.attempts++
		q.reportAt(it, cmp.Or(string(r.SentTo), it.channel()), extension.Delivered, "")
		q.metrics.delivered.Inc()
		q.metrics.latency.Observe(time.Since(it.QueuedAt).Seconds())
		q.log.Debug("event delivered", "id", it.Body.ID, "job", it.Body.Subject)
		q.status.LastSuccessAt = time.Now().UTC() // saved with the removal below, and so costs no commit
		q.applyAnswer(a.to, l)
		q.remove(it)
	case r.Failure.Class == sinks.Rejected:
		q.metrics.attempts.WithLabelValues(sinks.Rejected.String()).Inc()
		if r.Refused {
			q.metrics.refused.Inc()
		}
		q.applyAnswer(a.to, l)
		if it.isPending() {
			q.deadLetter(it, causeRejected, "rejected: "+r.Failure.Error())
			q.status.LastFailure, q.status.LastFailureAt = it.DeadReason, it.DeadAt
		}
	default:
		q.applyFailure(a, it, r.Failure)
	}
}

func (q *Queue) applyAnswer(to *destination, l *lane) {
	l.failures, l.retryAt = 0, time.Time{}
	to.breaker.reset()
	if to.pool.loggedFailure.destination == to {
		q.logAbout(to).Info("sink works again", "pending", q.backlog.pending)
		q.clearFailure(to.pool)
	}
}

func (q *Queue) applyFailure(a *attempt, it *item, failure *sinks.Error) {
	now, to, l := time.Now(), a.to, q.lanes[it.lane]
	q.metrics.attempts.WithLabelValues(failure.Class.String()).Inc()
	to.breaker.countFailure(now, a.failuresBefore)
	q.pause(a, now, failure.RetryAfter)
	if to.breaker.isDown() {
		to.pool.nextProbe = now.Add(probeGap)
	}
	l.failures++
	l.retryAt = now.Add(backoff(int(l.failures)))
	q.logFailure(now, to, failure)

	// Events expire only at a failure, so that time without a daemon costs none of them.
	expired := func(it *item) bool { return it != nil && it.isPending() && now.Sub(it.QueuedAt) >= a.route.RetryFor }
	reason := fmt.Sprintf("not delivered within %s: %v", a.route.RetryFor, failure)
	if expired(it) {
		q.deadLetter(it, causeExpired, reason)
		l.failures, l.retryAt = 0, time.Time{}
	}
	// While the destination fails for several Jobs, one event's failure speaks for the rest.
	if busyLanes := len(a.lanes) + to.inFlight - 1; to.breaker.isDown() && busyLanes+to.waitingLanes > 1 {
		for s := range to.shares {
			for it := s.oldestPending(); expired(it); it = s.oldestPending() {
				q.deadLetter(it, causeExpired, reason)
			}
		}
	}
}

func (q *Queue) logFailure(now time.Time, to *destination, failure *sinks.Error) {
	last := &to.pool.loggedFailure
	// Destinations that fail in different ways would otherwise take turns in the log.
	failsInANewWay := last.destination == to && failure.Class != last.class
	if now.Sub(last.at) < failureLogInterval && !failsInANewWay {
		return
	}
	*last = loggedFailure{destination: to, text: failure.Error(), class: failure.Class, at: now}
	if to.pool.name != "" {
		last.text = to.pool.name + ": " + last.text
	}
	q.status.LastError, q.status.LastFailure, q.status.LastFailureAt = last.text, last.text, now.UTC()
	q.changed()
	if failure.Class == sinks.FixSetup {
		q.logAbout(to).Error("sink needs its setup fixed; its events are kept and retried", "err", failure, "pending", q.backlog.pending)
	} else {
		q.logAbout(to).Warn("sink is failing; its events are kept and retried", "err", failure, "pending", q.backlog.pending)
	}
}

func (q *Queue) clearFailure(p *pool) {
	p.loggedFailure, q.status.LastError = loggedFailure{}, ""
	for _, other := range q.backlog.pools {
		q.status.LastError = max(q.status.LastError, other.loggedFailure.text)
	}
	q.changed()
}
