package sinktest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/alertsim"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	sinkName = "conformance"
	// waitTimeout only ends a wait that has failed.
	waitTimeout = 2 * time.Minute
)

// harness is a running dispatcher with one sink.
type harness struct {
	*testing.T
	Target
	dispatcher *dispatch.Dispatcher
	watcher    *alertsim.Watcher
	metrics    *prometheus.Registry

	mu  sync.Mutex
	log bytes.Buffer
}

func newHarness(t *testing.T, target Target) *harness {
	t.Helper()
	h := &harness{T: t, Target: target, metrics: prometheus.NewRegistry()}
	path := filepath.Join(t.TempDir(), "config.yaml")
	var types []string
	for _, eventType := range target.eventsOfAJob() {
		types = append(types, eventType.Short())
	}
	config := fmt.Sprintf("sinks:\n- name: %s\n  events: [%s]\n  %s: %s\n",
		sinkName, strings.Join(types, ", "), target.Kind.Name, target.Settings)
	testkit.Must(h, os.WriteFile(path, []byte(config), 0o600))
	var err error
	_, h.dispatcher, err = dispatch.Load(path, dispatch.Options{
		Kinds: []sinks.Kind{target.Kind}, Stdout: target.Stdout, Metrics: h.metrics,
		Log: slog.New(slog.NewTextHandler(h, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	testkit.Must(h, err)

	h.watcher = alertsim.New("test", h.dispatcher)
	t.Cleanup(h.watcher.Stop)
	var running sync.WaitGroup
	running.Go(func() { h.dispatcher.Maintain(t.Context()) })
	running.Go(func() { h.dispatcher.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		testkit.Must(h, h.dispatcher.Close())
	})
	return h
}

func (h *harness) Write(line []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(line)
}

func (h *harness) logged() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.String()
}

// A sample's summary is a marker that survives any sink's escaping.
var marker = regexp.MustCompile(`Sample [a-z0-9.]+ job\.[a-z]+`)

func sample(job string, eventType event.Type) event.Event {
	uid, now := strings.ReplaceAll(job, ".", "-"), time.Now().UTC().Truncate(time.Second)
	return event.New(uid+"_"+strings.TrimPrefix(eventType.Short(), "job."), eventType, now, event.Data{
		Cluster: "test", Summary: "Sample " + job + " " + eventType.Short(),
		Job:    &event.Job{Namespace: "billing", Name: job, UID: uid, Outcome: event.OutcomeUnfinished, CreatedAt: now},
		Series: &event.Series{Kind: event.SeriesJob, Name: job},
	})
}

func (h *harness) accept(e event.Event) (summary string) {
	h.watcher.Accept(event.Notice{Event: e})
	return e.Data.Summary
}

func (h *harness) summaries() []string {
	var found []string
	for _, text := range h.Received() {
		found = append(found, marker.FindString(text))
	}
	return found
}

func (h *harness) wantReceived(want ...string) {
	h.Helper()
	h.await("the backlog to drain", h.isDrained)
	h.await("the events", func() bool { return len(h.Received()) >= len(want) })
	if got := h.summaries(); !slices.Equal(got, want) {
		h.Fatalf("received %q, want %q", got, want)
	}
}

func (h *harness) await(what string, holds func() bool) {
	h.Helper()
	ctx, cancel := context.WithTimeout(h.Context(), waitTimeout)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			h.Fatalf("gave up waiting for %s; received %q; the log:\n%s", what, h.summaries(), h.logged())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (h *harness) status() dispatch.Status { return testkit.Status(h, h.dispatcher)[0] }

func (h *harness) isDrained() bool { return h.metric("jobherald_queue_depth", sinkName) == 0 }

func (h *harness) attempts(class sinks.Class) float64 {
	return h.metric("jobherald_deliveries_total", class.String())
}

// metric returns the value of the metric's counter or gauge whose first label has that value.
func (h *harness) metric(name, firstLabel string) float64 {
	families, err := h.metrics.Gather()
	testkit.Must(h, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name && metric.GetLabel()[0].GetValue() == firstLabel {
				return metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
		}
	}
	h.Fatalf("there is no series %s for %s", name, firstLabel)
	return 0
}

func (h *harness) wantNoSecret() {
	h.Helper()
	text := h.logged() + string(bytes.Join(testkit.Saved(h, h.dispatcher), nil))
	for _, secret := range h.Secrets {
		if strings.Contains(text, secret) {
			h.Errorf("a secret is in the log or the saved state:\n%s", text)
		}
	}
}
