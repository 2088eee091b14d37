package queue

import (
	"math/rand/v2"
	"time"

	"github.com/jobherald/jobherald/config/clock"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second

	// After this many failures in a row the destination is taken to be down, and one event at a time probes it.
	downAfter = 3
	// A new event may probe sooner: the failures could be the fault of the old ones.
	freshProbeAfter = time.Second
)

// backoff doubles with each failure. Its jitter keeps retries from arriving in step.
func backoff(failures int) time.Duration {
	ceiling := min(firstBackoff<<min(failures-1, 16), maxBackoff)
	return ceiling/2 + rand.N(ceiling/2)
}

// breaker slows a whole destination down, so that a long backlog does not hammer one that is down.
type breaker struct {
	failures  int // in a row
	retriesAt time.Time
	freshAt   time.Time
	// No success ends these two.
	pausedUntil time.Time // the destination's Retry-After
	waitUntil   time.Time // the sink's own rate limit
}

func (b *breaker) isDown() bool { return b.failures >= downAfter }

func (b *breaker) reset() { *b = breaker{pausedUntil: b.pausedUntil, waitUntil: b.waitUntil} }

// countFailure takes the failure of an attempt that began at the count failuresBefore.
// Attempts that ran side by side count as one.
func (b *breaker) countFailure(now time.Time, failuresBefore int) {
	if failuresBefore != b.failures {
		return
	}
	b.failures++
	if b.isDown() {
		pause := backoff(b.failures - downAfter + 1)
		b.retriesAt, b.freshAt = now.Add(pause), now.Add(min(pause, freshProbeAfter))
	}
}

// dueAt returns the earliest time at which l may be tried.
func (b *breaker) dueAt(l *lane) time.Time {
	notBefore := clock.Later(b.pausedUntil, b.waitUntil)
	if l.failures == 0 {
		return clock.Later(notBefore, b.freshAt)
	}
	return clock.Later(notBefore, clock.Later(b.retriesAt, l.retryAt))
}
