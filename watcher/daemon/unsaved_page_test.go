package daemon

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
)

// startWithStuckRun returns a run that is about to be found stuck.
func (w *world) startWithStuckRun() *worldRun {
	w.start()
	w.settle()
	for {
		w.createRun(nil)
		w.noteKeys()
		if r := w.runs[len(w.runs)-1]; r.mayBeStuck {
			return r
		}
	}
}

// awaitPage looks often enough to return before the save that follows the page.
func (w *world) awaitPage() {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		synctest.Wait()
		var incidents int
		w.locked(func() { incidents = len(w.pagers[0].open) })
		if incidents > 0 {
			return
		}
	}
	w.Fatal("nobody was paged")
}

func TestACrashJustAfterAPageLeavesNoIncidentOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 2, map[string]int{})
		defer w.exit(true)
		r := w.startWithStuckRun()
		w.awaitPage()
		w.exit(false)
		w.move(r)  // so the next leader never finds it stuck
		w.settle() // fails for an incident without an alert
	})
}

func TestAPageGoesOutWhileNoSaveEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 2, map[string]int{})
		defer w.exit(true)
		var hangs atomic.Bool
		paged := make(chan struct{})
		defer close(paged)
		w.store.BeforeWrite = func() ledgertest.Fate {
			if hangs.Load() {
				<-paged
			}
			return ledgertest.Succeeds
		}
		w.startWithStuckRun()
		hangs.Store(true)
		w.awaitPage()
	})
}
