// Package tracker does the I/O around an Evaluator: it runs the feeds, the timers and the reads that the rules ask for.
// Every command gets its events from it.
package tracker

import (
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/metrics"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Env is what a command sets up once, and each of its Trackers uses.
type Env struct {
	Config   *config.Config
	Scope    *state.Scope
	Cluster  kube.Cluster
	Log      *slog.Logger
	Warnings *Warnings
	Metrics  *metrics.Metrics
	// ReportsAll has each Job that is seen reported, even one that finished earlier or is marked to be ignored.
	ReportsAll bool
}

// NewEnv has all but the Cluster, which the caller connects. The registry may be nil.
func NewEnv(cfg *config.Config, log *slog.Logger, registry prometheus.Registerer) (*Env, error) {
	scope, err := state.NewScope(cfg.Watch.Namespaces, cfg.Watch.ExcludeNamespaces, cfg.Watch.Selector)
	if err != nil {
		return nil, fmt.Errorf("selector: %w", err)
	}
	return &Env{Config: cfg, Scope: scope, Log: log, Warnings: NewWarnings(log), Metrics: metrics.New(registry)}, nil
}

// Connect returns an Env with its Cluster. It makes no request.
func Connect(opts watcher.Options) (*Env, error) {
	env, err := NewEnv(opts.Config, opts.Log, opts.Metrics)
	if err != nil {
		return nil, err
	}
	env.Cluster, err = kube.Connect(opts.Cluster, env.Metrics.LastContact.SetToCurrentTime)
	return env, err
}
