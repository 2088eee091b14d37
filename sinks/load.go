package sinks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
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
	d := &Dispatcher{path: path, opts: opts, metrics: newMetrics(), installed: make(chan struct{})}
	cfg, routes, err := d.read(nil)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range routes {
		d.queues = append(d.queues, d.newQueue(r.Name, r))
	}
	if opts.Metrics != nil {
		if err := opts.Metrics.Register(collector{d}); err != nil {
			return nil, nil, err
		}
	}
	return cfg, d, nil
}

// read makes the file's routes. Where one of present has a sink with the same name and settings, it takes that sink over.
func (d *Dispatcher) read(present []*route) (*config.Config, []*route, error) {
	var routes []*route
	kinds := config.Kinds{}
	for _, kind := range d.opts.Kinds {
		if _, taken := kinds[kind.Name]; taken {
			return nil, nil, fmt.Errorf("this build has two kinds of sink named %q", kind.Name)
		}
		kinds[kind.Name] = func(cfg *config.Sink) {
			for _, r := range present {
				if r.Name == cfg.Name && r.RetryFor == cfg.RetryFor && r.block.Equal(cfg.Block) {
					cfg.Block = r.block
					routes = append(routes, newRoute(cfg, kind, r.instance))
					return
				}
			}
			routes = append(routes, newRoute(cfg, kind, newInstance(cfg, kind, d.opts)))
		}
	}
	cfg, err := config.Load(d.path, kinds)
	return cfg, routes, err
}

// Maintain runs the sinks' background work, such as connecting, until ctx ends.
func (d *Dispatcher) Maintain(ctx context.Context) {
	d.reloading.Lock()
	routes := d.routes()
	for _, r := range routes {
		r.startMaintenance(ctx)
	}
	d.reloading.Unlock()
	for _, r := range routes {
		r.maintenance.Wait()
	}
}

// Close ends the sinks' connections.
func (d *Dispatcher) Close() error {
	var errs []error
	for _, r := range d.routes() {
		errs = append(errs, r.close())
	}
	d.retiring.Wait()
	return errors.Join(errs...)
}
