// Package tracker does the I/O around an Evaluator: it runs the feeds, the timers and the reads that the rules ask for.
// Every command gets its events from it.
package tracker

import (
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/metrics"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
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
	scope, err := state.NewScope(cfg.Watch.Namespaces, cfg.Watch.ExcludeNamespaces, cfg.Watch.Selector, cfg.Watch.Workloads...)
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

// DescriptionOf returns the workload that an object is a run of, or nil for a Job.
func (e *Env) DescriptionOf(run metav1.Object) *config.Workload {
	if object, isUntyped := run.(*unstructured.Unstructured); isUntyped {
		return e.Config.Watch.FindWorkload(object.GroupVersionKind().GroupKind())
	}
	return nil
}

// Trim cuts a Job or the run of a workload down.
func (e *Env) Trim(run metav1.Object) *state.Job {
	include := e.Config.Watch.IncludeAnnotations
	if job, isJob := run.(*batchv1.Job); isJob {
		return workload.FromJob(job, include)
	}
	return workload.FromObject(run.(*unstructured.Unstructured), e.DescriptionOf(run), include)
}
