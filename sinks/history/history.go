// Package history keeps events, runs and series in SQLite or PostgreSQL, and serves them through an API and a page.
package history

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Kind is the sink that a config file names with the key "history".
func Kind() sinks.Kind { return sinks.Kind{Name: "history", New: newSink} }

type sink struct {
	store         *store.Store
	keep, timeout time.Duration
	log           *slog.Logger
	redact        func(string) string
	// reportNow says that the last report is gone from the database.
	reportNow      chan struct{}
	statusFailures failureLog
}

func newSink(setup sinks.Setup) sinks.Sink {
	cfg := decodeSettings(setup.Block)
	s := &sink{keep: cfg.Keep, timeout: cfg.Timeout, log: setup.Log, redact: setup.Block.Redact, reportNow: make(chan struct{}, 1)}
	s.statusFailures = failureLog{sink: s, message: "the history cannot store statuses"}
	var err error
	s.store, err = store.New(optionsOf(setup.Block, setup.Log))
	if err != nil {
		setup.Block.Errorf("sqlite", "%v", err)
	}
	return s
}

// Send only checks the database for a test event, which has no place in a history.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	if delivery.Event.Type == event.CheckTest {
		return s.attempt(ctx, s.store.Check)
	}
	return s.write(ctx, []event.Event{delivery.Event})
}

// SendBatch stores all that waits in one transaction.
func (s *sink) SendBatch(ctx context.Context, batch extension.Batch) []error {
	events := make([]event.Event, len(batch.Envelopes))
	for i, envelope := range batch.Envelopes {
		events[i] = envelope.Event
	}
	return slices.Repeat([]error{s.write(ctx, events)}, len(events))
}

func (s *sink) write(ctx context.Context, events []event.Event) error {
	return s.attempt(ctx, func(ctx context.Context) error { return s.store.Write(ctx, events) })
}

// Record stores what the other sinks have done.
func (s *sink) Record(ctx context.Context, records []extension.Record) error {
	return s.attempt(ctx, func(ctx context.Context) error { return s.store.WriteDeliveries(ctx, records) })
}

// attempt bounds the time of work, and classifies its failure.
func (s *sink) attempt(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	err := work(ctx)
	if _, needsPerson := errors.AsType[*store.SetupError](err); needsPerson {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	return err
}

const openAgainAfter = 30 * time.Second

// Maintain opens the database as each replica starts, so that a wrong setting shows before the first event.
func (s *sink) Maintain(ctx context.Context) {
	// It has no timeout, and goes on until it works, because a migration can take longer than any write may.
	for isFirst := true; ctx.Err() == nil; isFirst = false {
		err := s.store.Ping(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if isFirst {
			s.log.Error("the history cannot be opened; its events are kept and retried", "err", s.redact(err.Error()))
		}
		clock.Sleep(ctx, openAgainAfter)
	}
}

// Close ends the connections.
func (s *sink) Close() error {
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}
