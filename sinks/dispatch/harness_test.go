package dispatch_test

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/alertsim"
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
	batches  atomic.Int32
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

// harness is a dispatcher whose sinks are scripted.
type harness struct {
	testing.TB
	*dispatch.Dispatcher
	watcher   *alertsim.Watcher
	sinks     []*scripted
	incidents incidents
	recorded  recorded
	path      string
	config    *config.Config
	metrics   *prometheus.Registry
	log       strings.Builder
}

// newHarness takes each sink's entry, such as "name: a". Without a kind it is a plain scripted sink.
func newHarness(tb testing.TB, entries ...string) *harness {
	tb.Helper()
	return newHarnessWithLimit(tb, queue.Limit{}, entries...)
}

// small is a hundredth of the real limit.
var small = queue.Limit{Events: 600, Bytes: 960 << 10}

func newHarnessWithLimit(tb testing.TB, limit queue.Limit, entries ...string) *harness {
	tb.Helper()
	h := &harness{TB: tb, metrics: prometheus.NewRegistry(), path: filepath.Join(tb.TempDir(), "config.yaml")}
	h.write(entries...)
	script := func(setup sinks.Setup) *scripted {
		var settings struct {
			Version int
			URLFile string `yaml:"urlFile"`
		}
		setup.Block.Decode(&settings)
		setup.Block.Secret("url", config.Secret{}, settings.URLFile, nil)
		h.sinks = append(h.sinks, &scripted{})
		return h.sinks[len(h.sinks)-1]
	}
	kinds := []sinks.Kind{
		{Name: "scripted", Parallel: 4, New: func(setup sinks.Setup) sinks.Sink { return script(setup) }},
		{Name: "addressed", Parallel: 4, New: func(setup sinks.Setup) sinks.Sink { return addressed{script(setup)} }},
		{Name: "batched", New: func(setup sinks.Setup) sinks.Sink { return batched{script(setup)} }},
		{Name: "pager", Parallel: 4, New: func(setup sinks.Setup) sinks.Sink { return &pager{scripted: script(setup), incidents: &h.incidents} }},
		{Name: "recorder", New: func(setup sinks.Setup) sinks.Sink { return recorder{script(setup), &h.recorded} }},
		{Name: "console", New: func(setup sinks.Setup) sinks.Sink { return script(setup) }},
	}
	opts := dispatch.Options{Kinds: kinds, Metrics: h.metrics, Log: slog.New(slog.NewTextHandler(&h.log, nil))}
	var err error
	h.config, h.Dispatcher, err = dispatch.Load(h.path, opts.WithLimit(limit))
	h.must(err)
	h.watcher = alertsim.New("", h.Dispatcher)
	tb.Cleanup(h.watcher.Stop)
	return h
}

var namesKind = regexp.MustCompile(`(scripted|pager|addressed|batched|recorder):`)

func (h *harness) write(entries ...string) {
	lines := []string{"sinks:"}
	for _, entry := range entries {
		if !namesKind.MatchString(entry) {
			entry += ", scripted: {}"
		}
		lines = append(lines, "- {"+entry+"}")
	}
	h.must(os.WriteFile(h.path, []byte(strings.Join(lines, "\n")), 0o600))
}

func (h *harness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *harness) run() *harness {
	var running sync.WaitGroup
	running.Go(func() { h.Run(h.Context()) })
	h.Cleanup(running.Wait)
	return h
}

// sample's ID is "JOB-TYPE", such as "a-failed".
func sample(job string, eventType event.Type) event.Event {
	id := job + "-" + strings.TrimPrefix(eventType.Short(), "job.")
	return event.New(id, eventType, time.Now(), event.Data{
		Job: &event.Job{Namespace: "ns", Name: job, UID: job}, Series: &event.Series{Kind: event.SeriesJob, Name: job},
	})
}

func (h *harness) accept(job string, types ...event.Type) {
	for _, eventType := range types {
		h.watcher.Accept(event.Notice{Event: sample(job, eventType)})
	}
}

func (h *harness) acceptMany(prefix string, count int, eventType event.Type) {
	for i := range count {
		h.accept(fmt.Sprint(prefix, i), eventType)
	}
}

// acceptLarge gives each failure a log of that size.
func (h *harness) acceptLarge(prefix string, count, bytes int) {
	for i := range count {
		e := sample(fmt.Sprint(prefix, i), event.JobFailed)
		e.Data.Cause = &event.Cause{LogTail: strings.Repeat("x", bytes)}
		h.watcher.Accept(event.Notice{Event: e})
	}
}

type rawPage []byte

func (p rawPage) MarshalBinary() ([]byte, error) { return p, nil }

func rawPages(raw ...[]byte) (pages []encoding.BinaryMarshaler) {
	for _, page := range raw {
		pages = append(pages, rawPage(page))
	}
	return pages
}

func (h *harness) saved() [][]byte { return testkit.Saved(h, h.Dispatcher) }

func (h *harness) statuses() []dispatch.Status { return testkit.Status(h, h.Dispatcher) }

func (h *harness) firstStatus() dispatch.Status { return h.statuses()[0] }

func (h *harness) wantTaken(sink int, want ...string) {
	h.Helper()
	if _, got := h.sinks[sink].seen(); !slices.Equal(got, want) {
		h.Errorf("sink %d took %q, want %q", sink, got, want)
	}
}

func (h *harness) metricsOf(sink int) map[string]int {
	h.Helper()
	families, err := h.metrics.Gather()
	h.must(err)
	sums := map[string]int{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if metric.GetLabel()[0].GetValue() == h.config.Sinks[sink].Name {
				sums[family.GetName()] += int(metric.GetGauge().GetValue() + metric.GetCounter().GetValue())
			}
		}
	}
	return sums
}

func (h *harness) wantBacklog(sink, pending, dead, dropped int) {
	h.Helper()
	sums := h.metricsOf(sink)
	got := [...]int{sums["jobherald_queue_depth"], sums["jobherald_dead_letters"], sums["jobherald_dropped_total"]}
	if want := [...]int{pending, dead, dropped}; got != want {
		h.Errorf("sink %d has %v pending, dead and dropped events, want %v", sink, got, want)
	}
}
