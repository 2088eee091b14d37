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
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	sinkName = "conformance"
	// patience only ends a wait that has failed.
	patience = 2 * time.Minute
)

// rig is a running dispatcher with one sink.
type rig struct {
	*testing.T
	Target
	dispatcher *sinks.Dispatcher
	metrics    *prometheus.Registry

	mu  sync.Mutex
	log bytes.Buffer
}

func newRig(t *testing.T, target Target) *rig {
	t.Helper()
	r := &rig{T: t, Target: target, metrics: prometheus.NewRegistry()}
	path := filepath.Join(t.TempDir(), "config.yaml")
	config := fmt.Sprintf("sinks:\n- name: %s\n  events: [job.started, job.suspended, job.resumed, job.failed]\n  %s: %s\n",
		sinkName, target.Kind.Name, target.Settings)
	testkit.Must(r, os.WriteFile(path, []byte(config), 0o600))
	var err error
	_, r.dispatcher, err = sinks.Load(path, sinks.Options{
		Kinds: []sinks.Kind{target.Kind}, Stdout: target.Stdout, Metrics: r.metrics,
		Log: slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	testkit.Must(r, err)

	var running sync.WaitGroup
	running.Go(func() { r.dispatcher.Maintain(t.Context()) })
	running.Go(func() { r.dispatcher.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		testkit.Must(r, r.dispatcher.Close())
	})
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// A sample's summary is a marker that survives any sink's escaping.
var marker = regexp.MustCompile(`Sample [a-z0-9.]+ job\.[a-z]+`)

func sample(job string, eventType event.Type) event.Event {
	uid, now := strings.ReplaceAll(job, ".", "-"), time.Now().UTC().Truncate(time.Second)
	return event.New(uid+"_"+strings.TrimPrefix(eventType.Short(), "job."), eventType, now, event.Data{
		Cluster: "test", Summary: "Sample " + job + " " + eventType.Short(),
		Job: &event.Job{Namespace: "billing", Name: job, UID: uid, Outcome: event.OutcomeUnfinished, CreatedAt: now},
	})
}

func (r *rig) accept(e event.Event) (summary string) {
	r.dispatcher.Accept(sinks.Delivery{Event: e})
	return e.Data.Summary
}

func (r *rig) summaries() []string {
	var found []string
	for _, text := range r.Received() {
		found = append(found, marker.FindString(text))
	}
	return found
}

func (r *rig) wantReceived(want ...string) {
	r.Helper()
	r.await("the backlog to drain", r.isDrained)
	r.await("the events", func() bool { return len(r.Received()) >= len(want) })
	if got := r.summaries(); !slices.Equal(got, want) {
		r.Fatalf("received %q, want %q", got, want)
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			r.Fatalf("gave up waiting for %s; received %q; the log:\n%s", what, r.summaries(), r.logged())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (r *rig) status() sinks.Status { return testkit.Status(r, r.dispatcher)[0] }

func (r *rig) isDrained() bool { return r.status().Pending == 0 }

func (r *rig) attempts(class sinks.Class) float64 {
	families, err := r.metrics.Gather()
	testkit.Must(r, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "jobherald_deliveries_total" && metric.GetLabel()[0].GetValue() == class.String() {
				return metric.GetCounter().GetValue()
			}
		}
	}
	return 0
}

func (r *rig) wantNoSecret() {
	r.Helper()
	text := r.logged() + string(bytes.Join(testkit.Saved(r, r.dispatcher), nil))
	for _, secret := range r.Secrets {
		if strings.Contains(text, secret) {
			r.Errorf("a secret is in the log or the saved state:\n%s", text)
		}
	}
}
