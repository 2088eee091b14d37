package sinks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

// Options are what Load needs beside the file. Only Kinds is required.
type Options struct {
	Kinds   []Kind
	Log     *slog.Logger
	Stdout  io.Writer
	Metrics prometheus.Registerer
}

// Load reads a config file as [config.Load] does, and makes a Dispatcher for its sinks.
// It does not use the network.
func Load(path string, opts Options) (*config.Config, *Dispatcher, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	opts.Stdout = cmp.Or(opts.Stdout, io.Discard)
	d := &Dispatcher{log: opts.Log, metrics: newMetrics()}
	kinds := config.Kinds{}
	for _, kind := range opts.Kinds {
		if _, taken := kinds[kind.Name]; taken {
			return nil, nil, fmt.Errorf("this build has two kinds of sink named %q", kind.Name)
		}
		kinds[kind.Name] = func(cfg *config.Sink) {
			d.queues = append(d.queues, d.newQueue(cfg.Name, newRoute(cfg, kind, opts)))
		}
	}
	cfg, err := config.Load(path, kinds)
	if err != nil {
		return nil, nil, err
	}
	if opts.Metrics != nil {
		if err := opts.Metrics.Register(collector{d}); err != nil {
			return nil, nil, err
		}
	}
	return cfg, d, nil
}

// Maintain runs the sinks' background work, such as connecting, until ctx ends.
func (d *Dispatcher) Maintain(ctx context.Context) {
	d.eachQueue(func(q *queue) {
		if sink, ok := q.route.sink.(interface{ Maintain(context.Context) }); ok {
			sink.Maintain(ctx)
		}
	})
}

// Close ends the sinks' connections.
func (d *Dispatcher) Close() error {
	var errs []error
	for _, q := range d.queues {
		if sink, ok := q.route.sink.(io.Closer); ok {
			errs = append(errs, sink.Close())
		}
	}
	return errors.Join(errs...)
}

// Probe sends e to every sink once, past filters and queues, and returns the failures by sink.
func (d *Dispatcher) Probe(ctx context.Context, e event.Event) (map[string]*Error, error) {
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	failures := map[string]*Error{}
	d.eachQueue(func(q *queue) {
		if failure := q.route.send(ctx, Delivery{Event: e, Body: body}); failure != nil {
			mu.Lock()
			defer mu.Unlock()
			failures[q.name] = failure
		}
	})
	return failures, nil
}
