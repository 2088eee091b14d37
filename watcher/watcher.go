// Package watcher turns what happens to a cluster's Jobs into events, and loses none of them.
package watcher

import (
	"context"
	"crypto/rand"
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/leader"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

// ErrUnusableState is wrapped by the error for saved state that is damaged, or newer than this release.
var ErrUnusableState = errors.New("jobherald has left it untouched")

// Options say what to watch. Metrics and Ready may be nil.
type Options struct {
	Cluster *rest.Config
	// Config must have Instance.Namespace filled in. Its sinks are not read.
	Config  *config.Config
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// Ready is called once: when this replica has found another in the lead, or watches the Jobs itself.
	Ready func()
}

// Notice is an event on its way out of the watcher.
type Notice struct {
	Event event.Event
	Hints Hints
}

// Hints are a Job's wishes about where its events go. They come from annotations, so anyone
// who can create a Job has written them, and they are no part of the event.
type Hints struct {
	Callback     string
	SlackChannel string
	SlackMention string
	MuteUntil    time.Time
}

// Outbox delivers the leader's events, and hands over what it has yet to deliver.
type Outbox interface {
	// Restore replaces the backlog with saved pages, while Run is not running.
	Restore(pages [][]byte) error
	// Accept takes an event without waiting.
	Accept(notice Notice)
	// Run delivers until the term ends, and asks term.Err before each attempt.
	Run(term context.Context)
	// Drain winds Run down before a shutdown.
	Drain(ctx context.Context)
	// Undelivered returns the backlog. A page never changes, and is the same value for as long as it is needed.
	Undelivered() []encoding.BinaryMarshaler
	// Changes grows with each change to the backlog.
	Changes() uint64
	// Redeliver queues a sink's dead letters again, and Discard deletes them. Both return the number.
	Redeliver(sink string) int
	Discard(sink string) int
}

// Run is the daemon: it campaigns for the Lease, and feeds outbox while it leads.
// When ctx ends it drains, saves, releases the Lease and returns nil.
func Run(ctx context.Context, opts Options, outbox Outbox) error {
	w, err := newWatch(opts)
	if err != nil {
		return err
	}
	instance, err := connectInstance(w.cluster.config, opts.Config.Instance, opts.Config.LeaderElection.RenewDeadline/2)
	if err != nil {
		return err
	}
	identity := newIdentity()
	r := &replica{watch: w, outbox: outbox, ledger: ledger.New(instance.store, identity)}
	err = w.checkJobs(ctx)
	if err == nil {
		err = instance.check(ctx)
	}
	if err == nil {
		election := leader.Election{
			Leases: instance.leases, Namespace: instance.Namespace, Name: instance.Name,
			Identity: identity, Timing: opts.Config.LeaderElection, Log: opts.Log,
			Seen: func(lease *coordinationv1.Lease) {
				r.requests.Store(new(readRequests(lease)))
				if holder := leader.Holder(lease); holder != "" && holder != identity {
					w.ready()
				}
			},
		}
		opts.Log.Info("campaigning", "lease", instance.Namespace+"/"+instance.Name, "identity", identity)
		err = election.Run(ctx, func(term context.Context) error { return r.lead(term, ctx.Done()) })
	}
	if errors.Is(err, context.Canceled) { // told to stop during the checks
		return nil
	}
	return instance.explainState(err)
}

// Follow calls accept for each event from now on, until ctx ends. It writes nothing to the cluster.
func Follow(ctx context.Context, opts Options, accept func(Notice)) error {
	w, err := newWatch(opts)
	if err != nil {
		return err
	}
	if err := w.checkJobs(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	w.newTracker(ctx, detect.Known{}, accept).run(ctx, w.ready)
	return nil
}

// watch is what stays the same from one term to the next.
type watch struct {
	config   *config.Config
	scope    *detect.Scope
	cluster  cluster
	log      *slog.Logger
	warnings *warnings
	metrics  *metrics
	ready    func()
}

func newWatch(opts Options) (*watch, error) {
	settings := opts.Config.Watch
	scope, err := detect.NewScope(settings.Namespaces, settings.ExcludeNamespaces, settings.Selector)
	if err != nil {
		return nil, fmt.Errorf("selector: %w", err)
	}
	w := &watch{
		config: opts.Config, scope: scope, log: opts.Log, warnings: &warnings{log: opts.Log},
		metrics: newMetrics(opts.Metrics), ready: func() {},
	}
	if opts.Ready != nil {
		w.ready = sync.OnceFunc(opts.Ready)
	}
	w.cluster, err = connect(opts.Cluster, w.metrics.lastContact.SetToCurrentTime)
	return w, err
}

// newIdentity differs for each process, so that two on one host never both take the Lease for theirs.
func newIdentity() string {
	host, err := os.Hostname()
	if err != nil {
		host = "jobherald"
	}
	return host + "_" + strings.ToLower(rand.Text()[:8])
}
