package watcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

// replica is one daemon, which leads for any number of terms.
type replica struct {
	*watch
	outbox Outbox
	ledger *ledger.Ledger
	// requests holds what the Lease last asked for, by sink.
	requests atomic.Pointer[map[string]request]
	// unsaved is the state at the end of the last term, which a lost Lease left no chance to commit.
	unsaved *ledger.Snapshot
}

// lead serves one term, until it ends or shutdown is closed. An error stops the daemon.
func (r *replica) lead(term context.Context, shutdown <-chan struct{}) error {
	r.metrics.leader.Set(1)
	defer r.metrics.resign()

	state, err := r.restore(term)
	if err == nil {
		err = r.serve(term, shutdown, state.Watch)
	}
	if err != nil && !isUnusable(err) {
		if term.Err() == nil {
			r.log.Error("stepping down", "err", err)
		}
		err = nil
	}
	return errors.Join(err, r.outbox.Restore(nil)) // the backlog is the next leader's
}

func (r *replica) restore(term context.Context) (ledger.State, error) {
	state, foreign, err := r.ledger.Load(term)
	if err != nil {
		return state, keepState.explain(err, r.config.Instance.Namespace)
	}
	unsaved := r.unsaved
	r.unsaved = nil
	// No other leader has saved anything since, as is usual after an outage of the API server.
	if unsaved != nil && !foreign {
		if state, err = unsaved.State(); err != nil {
			return state, err
		}
	}
	if err := r.outbox.Restore(state.Backlog); err != nil {
		return state, fmt.Errorf("%w: %w", ledger.ErrDamaged, err)
	}
	return state, nil
}

func (r *replica) serve(term context.Context, shutdown <-chan struct{}, saved ledger.Watch) error {
	working, stopWork := context.WithCancel(term)
	defer stopWork()
	c := &committer{replica: r, tracker: r.newTracker(working, saved.Known, r.outbox.Accept), answers: saved.Answers}
	r.metrics.term.tracker.Store(c.tracker)
	defer func() { r.unsaved = new(c.snapshot()) }()
	if err := c.claim(term); err != nil {
		return err
	}

	var work sync.WaitGroup
	settled, failed := make(chan struct{}), make(chan error, 1)
	work.Go(func() { c.tracker.run(working, func() { close(settled) }) })
	work.Go(func() { r.outbox.Run(within{working, term}) })
	work.Go(func() {
		failed <- c.run(within{working, term}, settled, func() {
			r.ready()
			work.Go(func() { c.beat(within{working, term}) })
		})
	})

	var err error
	select {
	case err = <-failed: // also when the term ends
	case <-shutdown:
		// The feeds go on meanwhile, so that a slow sink does not leave the others without news.
		r.log.Info("shutting down: draining the sinks")
		draining, stopDraining := context.WithCancel(working)
		work.Go(func() { err = <-failed; stopDraining() })
		r.outbox.Drain(draining)
	}
	stopWork()
	work.Wait()
	if err != nil || term.Err() != nil {
		return err
	}
	return c.flush(term)
}

// within is a context derived from a term, whose Err still asks the term, and so the clock.
type within struct {
	context.Context
	term context.Context
}

func (w within) Err() error {
	_ = w.term.Err() // a term that finds itself expired cancels what is derived from it
	return w.Context.Err()
}

func isUnusable(err error) bool {
	return errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ledger.ErrNewer)
}
