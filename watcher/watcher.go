// Package watcher holds what every reader of a cluster's Jobs is given, and the errors that they share.
// The readers are below it: daemon, jobwait and audit.
package watcher

import (
	"errors"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
)

// Options say what to watch.
type Options struct {
	Cluster *rest.Config
	// Config's sinks are not read.
	Config *config.Config
	Log    *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

var (
	// ErrNotFound is wrapped by the error for a Job that is not there, or a selector that matches none.
	ErrNotFound = errors.New("not found")
	// ErrNotReported is wrapped by the error for a Job that the config or an annotation silences.
	ErrNotReported = errors.New("no sink gets its events")
)
