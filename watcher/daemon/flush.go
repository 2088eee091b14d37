package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

const (
	// shutdownTime is for the drain and the last commit. With the release of the Lease, it fits a Pod's default 30 seconds to stop.
	shutdownTime = 26 * time.Second

	flushAttempts = 3
	flushPause    = 500 * time.Millisecond
)

// ErrUnsaved is wrapped by the error of a daemon that stops with changes that it could not save.
var ErrUnsaved = errors.New("stopped with the state unsaved")

var errLeaseLost = errors.New("the Lease was lost before the last save")

func unsavedError(cause error) error {
	return fmt.Errorf("%w, so the next leader may repeat or lose events: %w", ErrUnsaved, cause)
}

// flush is the last commit. It has few retries, because no one leads while it waits.
func (c *committer) flush(term context.Context, deadline time.Time) error {
	allowed := time.Until(deadline)
	limited, cancel := context.WithDeadline(term, deadline)
	defer cancel()
	ctx := termContext{limited, term}

	c.findMissing(ctx)
	var err error
	var cost ledger.Cost
	for attempt := range flushAttempts {
		cost, err = c.save(ctx)
		if err == nil || errors.Is(err, ledger.ErrUnusedChunks) { // the next leader deletes them
			c.saveFailure.Store(nil)
			return nil
		}
		if isUnusable(err) {
			return err
		}
		mayRetry := attempt < flushAttempts-1 && !errors.Is(err, ledger.ErrFenced)
		if !mayRetry || !clock.Sleep(ctx, time.Duration(attempt+1)*flushPause) {
			break
		}
	}

	wasStillWorking := cost.Chunks > 0 || errors.Is(err, ledger.ErrPackingCutShort)
	switch {
	case term.Err() != nil || errors.Is(err, ledger.ErrFenced):
		err = errLeaseLost
	case ctx.Err() != nil && wasStillWorking:
		err = fmt.Errorf("the %s that were left for the last save ran out after %d Secrets had been written; "+
			"give the Pod more CPU, or empty the sinks' backlogs before it stops", allowed.Round(time.Second), cost.Chunks)
	default:
		err = kube.WriteState.Explain(err, c.Config.Instance.Namespace)
	}
	if !c.hasUnsaved() {
		c.Log.Warn("the last save failed, but no event was waiting for it", "err", err)
		return nil
	}
	c.noteFailure(err)
	return unsavedError(err)
}
