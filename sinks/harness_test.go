package sinks_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/event"
)

// These tests run on synctest's clock, where time.Sleep moves time on at once and exactly.

var errDown = errors.New("down")

// scripted is a sink that does as it is told.
type scripted struct {
	mu       sync.Mutex
	answer   func(context.Context, event.Event) error
	attempts []time.Time
	taken    []string // IDs
	closed   bool
}

func (s *scripted) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

func (s *scripted) isClosed() bool {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

func (s *scripted) Send(ctx context.Context, delivery sinks.Delivery) (err error) {
	s.mu.Lock()
	answer := s.answer
	s.attempts = append(s.attempts, time.Now())
	s.mu.Unlock()
	if answer != nil {
		err = answer(ctx, delivery.Event)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.taken = append(s.taken, delivery.Event.ID)
	}
	return err
}

func (s *scripted) set(answer func(context.Context, event.Event) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

func (s *scripted) fail(err error) { s.set(func(context.Context, event.Event) error { return err }) }

// failFor fails the events whose ID starts with prefix.
func (s *scripted) failFor(prefix string, err error) {
	s.set(func(_ context.Context, e event.Event) error {
		if strings.HasPrefix(e.ID, prefix) {
			return err
		}
		return nil
	})
}

func (s *scripted) seen() (attempts []time.Time, taken []string) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.attempts), slices.Clone(s.taken)
}

// bench is a dispatcher whose sinks are scripted.
type bench struct {
	testing.TB
	*sinks.Dispatcher
	sinks   []*scripted
	path    string
	config  *config.Config
	metrics *prometheus.Registry
	log     strings.Builder
}

// newBench takes each sink's entry, such as "name: a". Without a kind it is a plain scripted sink.
func newBench(tb testing.TB, entries ...string) *bench {
	tb.Helper()
	b := &bench{TB: tb, metrics: prometheus.NewRegistry(), path: filepath.Join(tb.TempDir(), "config.yaml")}
	b.write(entries...)
	script := func(setup sinks.Setup) *scripted {
		setup.Block.Decode(&struct{ Version int }{})
		b.sinks = append(b.sinks, &scripted{})
		return b.sinks[len(b.sinks)-1]
	}
	kinds := []sinks.Kind{
		{Name: "scripted", Parallel: 4, New: func(setup sinks.Setup) sinks.Sink { return script(setup) }},
		{Name: "addressed", Parallel: 4, New: func(setup sinks.Setup) sinks.Sink { return addressed{script(setup)} }},
	}
	var err error
	b.config, b.Dispatcher, err = sinks.Load(b.path, sinks.Options{Kinds: kinds, Metrics: b.metrics, Log: slog.New(slog.NewTextHandler(&b.log, nil))})
	b.must(err)
	return b
}

func (b *bench) write(entries ...string) {
	lines := []string{"sinks:"}
	for _, entry := range entries {
		if !strings.Contains(entry, "scripted:") && !strings.Contains(entry, "addressed:") {
			entry += ", scripted: {}"
		}
		lines = append(lines, "- {"+entry+"}")
	}
	b.must(os.WriteFile(b.path, []byte(strings.Join(lines, "\n")), 0o600))
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) run() *bench {
	var running sync.WaitGroup
	running.Go(func() { b.Run(b.Context()) })
	b.Cleanup(running.Wait)
	return b
}

// sample's ID is "JOB-TYPE", such as "a-failed".
func sample(job string, eventType event.Type) event.Event {
	id := job + "-" + strings.TrimPrefix(eventType.Short(), "job.")
	return event.New(id, eventType, time.Now(), event.Data{Job: &event.Job{Namespace: "ns", Name: job}})
}

func (b *bench) accept(job string, types ...event.Type) {
	for _, eventType := range types {
		b.Accept(sinks.Delivery{Event: sample(job, eventType)})
	}
}

func (b *bench) acceptMany(prefix string, count int, eventType event.Type) {
	for i := range count {
		b.accept(fmt.Sprint(prefix, i), eventType)
	}
}

func (b *bench) saved() [][]byte { return testkit.Saved(b, b.Dispatcher) }

func (b *bench) status(sink int) sinks.Status { return testkit.Status(b, b.Dispatcher)[sink] }

func (b *bench) wantTaken(sink int, want ...string) {
	b.Helper()
	if _, got := b.sinks[sink].seen(); !slices.Equal(got, want) {
		b.Errorf("sink %d took %q, want %q", sink, got, want)
	}
}

func (b *bench) metricsOf(sink int) map[string]int {
	b.Helper()
	families, err := b.metrics.Gather()
	b.must(err)
	sums := map[string]int{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if metric.GetLabel()[0].GetValue() == b.config.Sinks[sink].Name {
				sums[family.GetName()] += int(metric.GetGauge().GetValue() + metric.GetCounter().GetValue())
			}
		}
	}
	return sums
}

func (b *bench) wantBacklog(sink, pending, dead, dropped int) {
	b.Helper()
	sums := b.metricsOf(sink)
	got := [...]int{sums["jobherald_queue_depth"], sums["jobherald_dead_letters"], sums["jobherald_dropped_total"]}
	if want := [...]int{pending, dead, dropped}; got != want {
		b.Errorf("sink %d has %v pending, dead and dropped events, want %v", sink, got, want)
	}
}
