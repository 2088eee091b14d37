package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// replica is one daemon, which leads for any number of terms.
type replica struct {
	*tracker.Env
	outbox Outbox
	ready  func()
	// silenceFailure gives an error, and its time, while the silences cannot be watched.
	silenceFailure func() (time.Time, error)
	marks          Marks
	ledger         *ledger.Ledger
	// requests holds what the Lease last asked for, by sink.
	requests atomic.Pointer[map[string]request]
	// lastState is the state at the end of the last term. A lost Lease leaves no chance to commit it.
	lastState         *ledger.Snapshot
	hasUnsavedChanges bool
	// anotherHasLed means that the Lease has shown another holder since this replica's last term.
	anotherHasLed atomic.Bool

	// These two are nil while the replica does not lead, and while it can save.
	tracker     atomic.Pointer[tracker.Tracker]
	saveFailure atomic.Pointer[saveFailure]
}

// lead serves one term, until it ends or shutdown is closed. An error stops the daemon.
func (r *replica) lead(term context.Context, shutdown <-chan struct{}) error {
	r.Metrics.Leader.Set(1)
	defer r.Metrics.Resign()

	r.marks.CatchUp(term)
	loaded, err := r.restore(term)
	if err == nil {
		err = r.serve(term, shutdown, loaded.Watch)
	}
	endsTheProcess := isUnusable(err) || errors.Is(err, ErrUnsaved)
	if err != nil && !endsTheProcess {
		if term.Err() == nil {
			r.Log.Error("stepping down", "err", err)
		}
		err = nil
	}
	return errors.Join(err, r.outbox.RestoreFrom(nil)) // the backlog is the next leader's
}

func (r *replica) restore(term context.Context) (ledger.State, error) {
	loaded, err := r.load(term)
	if err != nil {
		return loaded, explainAccess(kube.WriteState, err, r.Config.Instance.Namespace)
	}
	r.lastState = nil
	r.anotherHasLed.Store(false)
	r.saveFailure.Store(nil)
	if err := r.outbox.RestoreFrom(loaded.Backlog); err != nil {
		return loaded, fmt.Errorf("%w: %w", ledger.ErrDamaged, err)
	}
	return loaded, nil
}

func (r *replica) load(term context.Context) (ledger.State, error) {
	if r.lastState != nil {
		// As a rule, no other leader has saved anything during an outage of the API server.
		resumed, err := r.ledger.Resume(term, r.anotherHasLed.Load())
		if err != nil {
			return ledger.State{}, err
		} else if resumed {
			return ledger.State{Watch: r.lastState.Watch, Backlog: r.lastState.Backlog}, nil
		}
		r.lastState, r.hasUnsavedChanges = nil, false
	}
	loaded, err := r.ledger.Load(term)
	if err != nil || !loaded.SavedAt.IsZero() {
		return loaded, err
	}
	if err := findLoss(term, r.ledger, r.anotherHasLed.Load()); err != nil {
		return loaded, err
	}
	loaded, err = r.ledger.Salvage(term)
	if err == nil && !loaded.Loss.At.IsZero() {
		r.Log.Error("the saved state was lost", "err", describeLoss(loaded.Loss, r.Config.Instance),
			"salvagedJobs", len(loaded.Watch.State.Jobs), "salvagedBacklogPages", len(loaded.Backlog))
		loaded.Watch.Answers = r.dismissRequests()
	}
	return loaded, err
}

func (r *replica) serve(term context.Context, shutdown <-chan struct{}, saved state.Watch) error {
	working, stopWork := context.WithCancel(term)
	defer stopWork()
	r.outbox.Saved(time.Now()) // it has only what was restored
	c := newCommitter(r, r.NewLeader(working, saved.State, r.outbox), saved.Answers)
	c.tracker.Begin(r.outbox.Migrated(), r.marks.Marks())
	r.Metrics.ReadLeaderFrom(c.leaderStatus)
	r.tracker.Store(c.tracker)
	defer func() {
		r.tracker.Store(nil)
		r.lastState, r.hasUnsavedChanges = new(c.snapshot()), c.hasUnsaved()
	}()
	if err := c.claim(term); err != nil {
		return err
	}

	var work sync.WaitGroup
	watching, failed := make(chan struct{}), make(chan error, 1)
	work.Go(func() { c.tracker.Run(working, func() { close(watching) }) })
	work.Go(func() { r.outbox.Run(termContext{working, term}) })
	work.Go(func() {
		failed <- c.run(termContext{working, term}, watching, func() {
			r.ready()
			work.Go(func() { c.sendHeartbeats(termContext{working, term}) })
		})
	})

	var err error
	var saveBy time.Time
	select {
	case err = <-failed: // also when the term ends
	case <-shutdown:
		saveBy = time.Now().Add(shutdownTime)
		c.isStopping.Store(true)
		// The feeds go on meanwhile, so that a slow sink does not leave the others without events.
		r.Log.Info("shutting down: draining the sinks")
		draining, stopDraining := context.WithCancel(working)
		work.Go(func() { err = <-failed; stopDraining() })
		r.outbox.Drain(draining)
	}
	stopWork()
	work.Wait()
	if err != nil || saveBy.IsZero() {
		return err
	}
	return c.flush(term, saveBy)
}

// termContext is a context derived from a term, whose Err still asks the term, and so the clock.
type termContext struct {
	context.Context
	term context.Context
}

func (c termContext) Err() error {
	_ = c.term.Err() // a term that finds itself expired cancels what is derived from it
	return c.Context.Err()
}
