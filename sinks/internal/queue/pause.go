package queue

import (
	"log/slog"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/route"
)

const (
	// maxRetryAfter caps a pause, so that one odd answer cannot silence a sink for a day. A destination that means it will ask again.
	maxRetryAfter = 10 * time.Minute
	// A secret file, such as urlFile, changes without a reload, so a paused queue looks at them this often.
	secretCheckInterval = 5 * time.Second
)

// pauseWatch tells when the sink's secret files have changed since a pause was asked for.
type pauseWatch struct {
	files   string
	checkAt time.Time
}

// pause holds the attempt's destination back, as its Retry-After asks.
func (q *Queue) pause(a *attempt, now time.Time, retryAfter time.Duration) {
	if retryAfter <= 0 || !q.stillUses(a.route) {
		return
	}
	until := now.Add(min(retryAfter, maxRetryAfter))
	a.to.breaker.pausedUntil = clock.Later(a.to.breaker.pausedUntil, until)
	q.showPause(q.logAbout(a.to).With("retryAfter", retryAfter.String()), now, until)
}

// stillUses is false if a reload has replaced the sink, as it may while a request is in flight.
func (q *Queue) stillUses(r *route.Route) bool {
	return q.route != nil && q.route.Instance == r.Instance
}

// ShowPause shows a pause that the sink of r keeps by itself like one of the queue's. It holds back no attempt.
func (q *Queue) ShowPause(r *route.Route, until time.Time, cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stillUses(r) {
		now, text := time.Now(), r.ResultOf(cause).Failure.Error()
		q.status.LastFailure, q.status.LastFailureAt = text, now.UTC()
		q.showPause(q.log.With("err", text), now, until)
		q.wake()
	}
}

// Resumed signals to such a sink that every pause is to end.
func (q *Queue) Resumed() <-chan struct{} { return q.resumed }

func (q *Queue) showPause(log *slog.Logger, now, until time.Time) {
	// Only what goes beyond ordinary backoff, and beyond the pause that is shown, is worth a log line and a commit.
	if until.Sub(clock.Later(now, q.status.PausedUntil)) <= maxBackoff {
		return
	}
	q.status.PausedUntil = until.UTC()
	q.pauseWatch = pauseWatch{q.route.Settings.FilesDigest(), now.Add(secretCheckInterval)}
	q.changed()
	log.Warn("the destination asked for a pause; `jobherald redeliver` or a new URL ends it",
		"pause", until.Sub(now).Round(time.Second).String(), "pending", q.backlog.pending)
}

// checkPause stops showing a pause that is over, and lifts one whose secret files have changed. It returns when to call it again.
func (q *Queue) checkPause(now time.Time) (next time.Time) {
	switch {
	case q.status.PausedUntil.IsZero():
		return time.Time{}
	case !now.Before(q.status.PausedUntil), q.route == nil:
		q.status.PausedUntil = time.Time{}
		q.changed()
		return time.Time{}
	case now.Before(q.pauseWatch.checkAt):
	case q.route.Settings.FilesDigest() != q.pauseWatch.files:
		q.retryNow()
		return time.Time{}
	default:
		q.pauseWatch.checkAt = now.Add(secretCheckInterval)
	}
	return q.pauseWatch.checkAt
}

// retryNow ends every pause and backoff, because a person has done something that may be the cure.
func (q *Queue) retryNow() {
	if !q.status.PausedUntil.IsZero() {
		q.status.PausedUntil = time.Time{}
		q.changed()
		q.log.Info("the pause is lifted", "pending", q.backlog.pending)
	}
	for _, l := range q.lanes {
		q.lanes.change(l, func() { l.failures, l.retryAt = 0, time.Time{} })
	}
	for to := range q.backlog.destinations() {
		to.breaker.reset()
		to.breaker.pausedUntil = time.Time{}
		to.schedule()
		to.updateEvictionOrder()
	}
	chans.Notify(q.resumed)
	q.wake()
}
