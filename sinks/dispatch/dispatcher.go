// Package dispatch reads the sinks of a config, and hands each event to those that want it.
package dispatch

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/notify"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/report"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// Dispatcher gives each sink a queue of its own, so that a slow or dead one delays no other.
type Dispatcher struct {
	path     string
	opts     Options
	cluster  string
	instance *config.Instance // its namespace is filled in after Load
	metrics  *queue.Metrics
	alerts   *notify.Alerts
	encoder  queue.Encoder
	saves    queue.Saves
	actor    event.Actor

	changes   atomic.Uint64
	isBlind   atomic.Bool
	recorders atomic.Pointer[[]*outlet] // of the sinks that keep a history
	keepers   atomic.Pointer[[]*outlet] // of the sinks that take statuses
	following following

	reloading sync.Mutex
	closing   sync.WaitGroup // closes the sinks that were replaced or refused

	mu        sync.RWMutex // is taken before a notifier's or a queue's
	outlets   []*outlet
	removed   []*outlet          // of the sinks that have left the config
	installed chan struct{}      // closed at the next reload
	people    []*notify.Notifier // of the outlets that are for people
	migrated  []event.Notice     // since the last restore
}

// Run delivers until ctx ends. It asks ctx.Err before each attempt, so a context that
// stands for a Lease can stop it even before that context's own timer has fired.
func (d *Dispatcher) Run(ctx context.Context) {
	defer d.Follow(nil)
	var running sync.WaitGroup
	defer running.Wait()
	for started := map[*outlet]bool{}; ctx.Err() == nil; {
		d.mu.RLock()
		outlets, installed := slices.Concat(d.outlets, d.removed), d.installed
		d.mu.RUnlock()
		for _, o := range outlets {
			if !started[o] {
				started[o] = true
				running.Go(func() { o.queue.Run(ctx) })
				running.Go(func() { o.notifier.Run(ctx) })
				running.Go(func() { o.reporter.Run(ctx, report.Watcher{Source: d.following.now, IsBlind: d.isBlind.Load}) })
				running.Go(func() { d.lead(ctx, o) })
			}
		}
		select {
		case <-ctx.Done():
		case <-installed:
		}
	}
}

// Redeliver queues a sink's dead letters again, and returns their number. It also ends the sink's backoff,
// and any pause that its destination has asked for.
func (d *Dispatcher) Redeliver(sink string) int {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if o := named(d.outlets, sink); o != nil {
		return o.notifier.Redeliver()
	}
	return 0
}

// Discard deletes a sink's dead letters, and returns their number. For a sink that has left the config it also
// deletes the events that are kept for it, and keeps no more.
func (d *Dispatcher) Discard(sink string) int {
	if o := named(d.allOutlets(), sink); o != nil {
		return o.queue.Discard()
	}
	return 0
}

func (d *Dispatcher) allOutlets() []*outlet {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Concat(d.outlets, d.removed)
}

func (d *Dispatcher) routes() (routes []*route.Route) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, o := range d.outlets {
		routes = append(routes, o.route)
	}
	return routes
}

// eachQueue runs do for the sinks side by side, and waits for all.
func (d *Dispatcher) eachQueue(do func(*queue.Queue)) {
	var running sync.WaitGroup
	for _, o := range d.allOutlets() {
		running.Go(func() { do(o.queue) })
	}
	running.Wait()
}

// Drain gives working sinks a few seconds to take what has been accepted, and then stops Run from
// making further attempts. It does not wait for a sink that is down: Undelivered holds what is left.
func (d *Dispatcher) Drain(ctx context.Context) {
	// Sinks that keep up stop last, so that they go on getting news while the others are waited for.
	d.eachQueue(func(q *queue.Queue) {
		if !q.Drain(ctx) {
			q.Stop(ctx)
		}
	})
	d.eachQueue(func(q *queue.Queue) { q.Stop(ctx) })
}
