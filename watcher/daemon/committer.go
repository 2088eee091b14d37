package daemon

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

const (
	commitInterval = time.Second
	// A crash repeats what was delivered since the last commit, so a busy leader commits as soon as it may.
	// The changes of the average sink count, so that more sinks do not make more commits.
	busyChanges = 16
	// The interval stretches to keep the load on etcd under these, up to the tracker's CursorInterval.
	// A longer pause would let the saved cursor fall out of what the API server can replay.
	commitWritesPerSecond = 3.8
	commitBytesPerSecond  = 90 << 10

	checkInterval = 25 * time.Millisecond
	// missingInterval is how often the leader makes sure that no one has deleted a chunk. Until it has, a crash leaves the state damaged.
	missingInterval = 10 * time.Second
)

// committer saves the state behind the flow of events. Only what tells people of trouble, or of its end, waits for it.
type committer struct {
	*replica
	tracker *tracker.Tracker
	answers map[string]state.Answer

	saved    changeCounts
	triedAt  time.Time
	minPause time.Duration
	// isIncomplete means that the saved state lacks something that no change accounts for.
	isIncomplete bool
	verifiedAt   time.Time
	isStopping   atomic.Bool
}

type saveFailure struct {
	since time.Time
	err   error
}

func newCommitter(r *replica, t *tracker.Tracker, answers map[string]state.Answer) *committer {
	c := &committer{replica: r, tracker: t, answers: answers, isIncomplete: r.hasUnsavedChanges, verifiedAt: time.Now()}
	c.saved = c.changeCounts()
	return c
}

// changeCounts counts changes, to tell whether there is something to save.
type changeCounts struct{ urgent, ofSinks, all uint64 }

// needsSaving leaves out cursors that moved alone: the next leader only has more to replay.
func (n changeCounts) needsSaving(saved changeCounts) bool {
	return n.urgent != saved.urgent || n.ofSinks != saved.ofSinks
}

// run commits until ctx ends. It fails if the state is no longer this leader's to write.
// It calls ready after the first commit once watching is closed.
func (c *committer) run(ctx context.Context, watching <-chan struct{}, ready func()) error {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-watching:
			// Saved first, so that nothing that follows readiness can go unreported after a crash, as if it had come before the first start.
			watching = nil
			if err := c.commit(ctx); err != nil {
				return err
			}
			c.Log.Info("watching Jobs")
			c.outbox.Watching(c.tracker.SeesAll())
			ready()
		case <-ticker.C:
			c.answerRequests()
			c.tracker.SetMarks(c.marks.Marks())
			if time.Since(c.verifiedAt) >= missingInterval {
				c.findMissing(ctx)
			}
			c.outbox.Watching(watching == nil && c.tracker.SeesAll())
			if c.isDue() {
				if err := c.commit(ctx); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *committer) isDue() bool {
	now, waited := c.changeCounts(), time.Since(c.triedAt)
	needsSaving := now.needsSaving(c.saved)
	isBusy := now.urgent-c.saved.urgent+(now.ofSinks-c.saved.ofSinks)/max(c.outbox.Sinks(), 1) >= busyChanges
	// These two go before the write budget: the last commit has little time, and a crash would find the state damaged.
	isBeforeLastCommit := c.isStopping.Load() && needsSaving
	needsRepair := c.isIncomplete && !c.isFailing()
	ignoresBudget := isBeforeLastCommit || needsRepair
	switch {
	case ignoresBudget && waited >= commitInterval:
		return true
	case waited < c.minPause:
		return false
	case isBusy:
		return true
	case needsSaving || c.isFailing():
		return waited >= commitInterval
	default:
		return now.all != c.saved.all && waited >= c.CursorInterval()
	}
}

func (c *committer) isFailing() bool { return c.saveFailure.Load() != nil }

func (c *committer) hasUnsaved() bool {
	return c.isIncomplete || c.changeCounts().needsSaving(c.saved)
}

// findMissing passes over an error, because the commits report what is wrong with the Secrets.
func (c *committer) findMissing(ctx context.Context) {
	missing, _ := c.ledger.FindMissing(ctx)
	c.verifiedAt = time.Now()
	c.isIncomplete = c.isIncomplete || missing > 0
}

func (c *committer) changeCounts() (p changeCounts) {
	c.tracker.Locked(func() {
		p.urgent, p.all = c.tracker.Changes()
		p.ofSinks = c.outbox.Changes()
	})
	return p
}

func (c *committer) snapshot() (s ledger.Snapshot) {
	c.tracker.Locked(func() {
		s = ledger.Snapshot{
			At:      time.Now(),
			Watch:   state.Watch{State: c.tracker.Evaluator.Snapshot(), Answers: maps.Clone(c.answers)},
			Backlog: c.outbox.Undelivered(),
		}
	})
	return s
}

// claim fences the former leader before this one sends.
func (c *committer) claim(ctx context.Context) error {
	c.outbox.Watching(false)
	err := c.ledger.Claim(ctx)
	c.reportLoss()
	return c.failed(ctx, err)
}

func (c *committer) reportLoss() {
	if at := c.ledger.Loss().At; !at.IsZero() {
		c.Metrics.StateLost.Set(float64(at.Unix()))
	}
}

// commit returns only the errors that end the term.
func (c *committer) commit(ctx context.Context) error {
	_, err := c.save(ctx)
	return c.failed(ctx, err)
}

func (c *committer) save(ctx context.Context) (ledger.Cost, error) {
	if err := ctx.Err(); err != nil {
		return ledger.Cost{}, err
	}
	c.triedAt = time.Now()
	now := c.changeCounts() // before the snapshot, so that a change in between is saved again, not missed
	snapshot := c.snapshot()
	snapshot.IsIdle, snapshot.IsHurried = !now.needsSaving(c.saved), c.isStopping.Load()
	cost, err := c.ledger.Commit(ctx, snapshot)
	seconds := max(float64(cost.Writes)/commitWritesPerSecond, float64(cost.Bytes)/commitBytesPerSecond)
	c.minPause = min(time.Duration(seconds*float64(time.Second)), c.CursorInterval())
	if err == nil || errors.Is(err, ledger.ErrUnusedChunks) {
		c.saved, c.isIncomplete = now, false
		c.outbox.Saved(snapshot.At)
	}
	if err != nil {
		return cost, err
	}
	c.Metrics.Committed(c.ledger.Size())
	c.reportLoss()
	if cost.Restored > 0 {
		c.Log.Warn("someone deleted Secrets of the saved state; they have been written again, and nothing is lost", "secrets", cost.Restored)
	}
	if c.saveFailure.Swap(nil) != nil {
		c.Log.Info("the saved state has caught up")
	}
	return cost, nil
}

// failed returns the errors that end the term. The others are retried.
func (c *committer) failed(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, ledger.ErrFenced) || isUnusable(err) {
		return err
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	c.minPause = max(c.minPause, commitInterval)
	err = explainAccess(kube.WriteState, err, c.Config.Instance.Namespace)
	if !c.isFailing() {
		c.Log.Error("cannot save the state; events still flow, but a restart now would repeat or lose some", "err", err)
	}
	c.noteFailure(err)
	return nil
}

func (c *committer) noteFailure(err error) {
	failure := &saveFailure{time.Now(), err}
	if earlier := c.saveFailure.Load(); earlier != nil {
		failure.since = earlier.since
	}
	c.saveFailure.Store(failure)
	c.Metrics.CommitFailed()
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
			c.answers = map[string]state.Answer{}
		}
		c.answers[sink] = state.Answer{Request: r.String(), Count: act(sink)}
		c.tracker.MarkUrgent()
		c.Log.Info("handled a request about dead letters", "sink", sink, "action", r.action, "events", c.answers[sink].Count)
	}
}
