package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/notify"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/route"
)

// Options are what Load needs beside the file. Only Kinds is required.
type Options struct {
	Kinds   []sinks.Kind
	Log     *slog.Logger
	Stdout  io.Writer
	Metrics prometheus.Registerer
	// Config changes how the file is read.
	Config config.Options

	limit queue.Limit // of each backlog; tests set a small one
}

// Load reads a config file as [config.Options.Load] does, and makes a Dispatcher for its sinks.
// It does not use the network.
func Load(path string, opts Options) (*config.Config, *Dispatcher, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	opts.Stdout = cmp.Or(opts.Stdout, io.Discard)
	d := &Dispatcher{path: path, opts: opts, metrics: queue.NewMetrics(), alerts: notify.NewAlerts(), installed: make(chan struct{})}
	cfg, routes, err := d.read(nil)
	if err != nil {
		d.retire(routes, nil)
		d.closing.Wait()
		return nil, nil, err
	}
	d.cluster, d.instance = cfg.Cluster, &cfg.Instance
	d.install(routes)
	if opts.Metrics != nil {
		if err := opts.Metrics.Register(prometheus.CollectorFunc(d.collect)); err != nil {
			return nil, nil, errors.Join(err, d.Close())
		}
	}
	return cfg, d, nil
}

// read makes the file's routes. Where one of present has a sink with the same name and settings, it takes that sink over.
// It returns the routes with an error too, so that their sinks can be closed.
func (d *Dispatcher) read(present []*route.Route) (*config.Config, []*route.Route, error) {
	var routes []*route.Route
	kinds := config.Kinds{}
	for _, kind := range d.opts.Kinds {
		if _, taken := kinds[kind.Name]; taken {
			return nil, nil, fmt.Errorf("this build has two kinds of sink named %q", kind.Name)
		}
		kinds[kind.Name] = func(cfg *config.Sink) {
			for _, r := range present {
				if isUnchanged := r.Name == cfg.Name && r.RetryFor == cfg.RetryFor && r.Settings.Equal(cfg.Block); isUnchanged {
					cfg.Block = r.Settings
					routes = append(routes, route.New(cfg, kind.DefaultEvents, r.Instance))
					return
				}
			}
			setup := sinks.Setup{Block: cfg.Block, RetryFor: cfg.RetryFor, Log: d.opts.Log.With("sink", cfg.Name), Stdout: d.opts.Stdout}
			routes = append(routes, route.New(cfg, kind.DefaultEvents, route.NewInstance(kind, setup)))
			routes[len(routes)-1].WarnOfSettings()
		}
	}
	cfg, err := d.opts.Config.Load(d.path, kinds)
	if err != nil {
		return cfg, routes, err
	}
	for _, r := range routes {
		r.Cluster, r.Daemon = cmp.Or(d.cluster, cfg.Cluster), cmp.Or(d.instance, &cfg.Instance)
		if cfg.API != nil {
			r.ExternalURL = cfg.API.ExternalURL
		}
	}
	return cfg, routes, nil
}

// Maintain runs the sinks' background work, such as connecting, until ctx ends.
func (d *Dispatcher) Maintain(ctx context.Context) {
	d.reloading.Lock()
	routes := d.routes()
	for _, r := range routes {
		r.StartMaintenance(ctx)
	}
	d.reloading.Unlock()
	for _, r := range routes {
		r.WaitForMaintenance()
	}
}

// Close ends the sinks' connections.
func (d *Dispatcher) Close() error {
	var errs []error
	for _, r := range d.routes() {
		errs = append(errs, r.Close())
	}
	d.closing.Wait()
	return errors.Join(errs...)
}
