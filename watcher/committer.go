package watcher

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

const (
	commitInterval = time.Second
	// A crash repeats what was delivered since the last commit, so a busy leader commits as soon as it may.
	busyChanges = 16
	// A cursor that moved alone only shortens the replay after a crash.
	cursorInterval = 30 * time.Second
	// The interval stretches to keep the load on etcd under these, up to cursorInterval.
	commitWritesPerSecond = 3.8
	commitBytesPerSecond  = 90 << 10

	checkInterval = 25 * time.Millisecond

	// flushTime, with the drain before it and the release after it, fits a Pod's default 30 seconds to stop.
	flushTime     = 7 * time.Second
	flushAttempts = 3
	flushPause    = 500 * time.Millisecond
)

// committer saves the state behind the flow of events, and never holds that flow up.
type committer struct {
	*replica
	tracker *tracker
	answers map[string]ledger.Answer

	saved    progress
	triedAt  time.Time
	minPause time.Duration
	failing  atomic.Bool
}

// progress counts changes, to tell whether there is something to save.
type progress struct{ urgent, all uint64 }

// run commits until ctx ends. It fails if the state is no longer this leader's to write.
// It calls ready after the first commit that follows settled.
func (c *committer) run(ctx context.Context, settled <-chan struct{}, ready func()) error {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-settled:
			// Saved first, so that nothing that follows readiness can be taken for history after a crash.
			settled = nil
			if err := c.commit(ctx); err != nil {
				return err
			}
			c.log.Info("watching Jobs")
			ready()
		case <-ticker.C:
			if c.answerRequests(); c.isDue() {
				if err := c.commit(ctx); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *committer) isDue() bool {
	now, waited := c.progress(), time.Since(c.triedAt)
	switch unsaved := now.urgent - c.saved.urgent; {
	case waited < c.minPause:
		return false
	case unsaved >= busyChanges:
		return true
	case unsaved > 0 || c.failing.Load():
		return waited >= commitInterval
	default:
		return now.all != c.saved.all && waited >= cursorInterval
	}
}

func (c *committer) progress() (p progress) {
	c.tracker.locked(func() { p = progress{c.tracker.urgent + c.outbox.Changes(), c.tracker.all} })
	return p
}

func (c *committer) snapshot() (s ledger.Snapshot) {
	c.tracker.locked(func() {
		s = ledger.Snapshot{
			Watch:   ledger.Watch{Known: c.tracker.known.Clone(), Answers: maps.Clone(c.answers)},
			Backlog: c.outbox.Undelivered(),
		}
	})
	return s
}

// claim fences the former leader before this one sends.
func (c *committer) claim(ctx context.Context) error {
	if err := c.ledger.Claim(ctx); err != nil {
		return c.failed(ctx, err)
	}
	return nil
}

func (c *committer) commit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return c.failed(ctx, err)
	}
	c.triedAt = time.Now()
	now := c.progress() // before the snapshot, so that a change in between is saved again, not missed
	snapshot := c.snapshot()
	snapshot.IsIdle = now.urgent == c.saved.urgent
	cost, err := c.ledger.Commit(ctx, snapshot)
	seconds := max(float64(cost.Writes)/commitWritesPerSecond, float64(cost.Bytes)/commitBytesPerSecond)
	c.minPause = min(time.Duration(seconds*float64(time.Second)), cursorInterval)
	if err != nil {
		return c.failed(ctx, err)
	}
	c.saved = now
	c.metrics.committed(c.ledger.Size())
	if c.failing.Swap(false) {
		c.log.Info("the saved state has caught up")
	}
	return nil
}

// flush is the last commit. It has few retries, because no one leads while it waits.
func (c *committer) flush(term context.Context) error {
	ctx, cancel := context.WithTimeout(term, flushTime)
	defer cancel()
	for attempt := range flushAttempts {
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(attempt) * flushPause):
		}
		if err := c.commit(within{ctx, term}); err != nil || !c.failing.Load() {
			return err
		}
	}
	c.log.Error("stopping with the state unsaved; the next leader goes back to the last commit")
	return nil
}

// failed returns the errors that end the term. The others are retried.
func (c *committer) failed(ctx context.Context, err error) error {
	if errors.Is(err, ledger.ErrFenced) || isUnusable(err) {
		return err
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	c.minPause = max(c.minPause, commitInterval)
	c.metrics.commitFailed()
	if !c.failing.Swap(true) {
		c.log.Error("cannot save the state; events still flow, but a restart now would repeat or lose some",
			"err", keepState.explain(err, c.config.Instance.Namespace))
	}
	return nil
}

// answerRequests carries out each request on the Lease once: its answer is committed with its effect.
func (c *committer) answerRequests() {
	requests := c.requests.Load()
	if requests == nil {
		return
	}
	for sink, r := range *requests {
		if c.answers[sink].Request == r.String() {
			continue
		}
		act := c.outbox.Redeliver
		if r.action == actionDiscard {
			act = c.outbox.Discard
		}
		if c.answers == nil {
			c.answers = map[string]ledger.Answer{}
		}
		c.answers[sink] = ledger.Answer{Request: r.String(), Count: act(sink)}
		c.tracker.update(func(*detect.Known) ([]detect.Notice, bool) { return nil, true })
		c.log.Info("handled a request about dead letters", "sink", sink, "action", r.action, "events", c.answers[sink].Count)
	}
}
