// Package dispatch reads the sinks of a config, and hands each event to those that want it.
package dispatch

import (
	"context"
	"encoding"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// Dispatcher gives each sink a queue of its own, so that a slow or dead one delays no other.
type Dispatcher struct {
	path    string
	opts    Options
	metrics *queue.Metrics
	shared  queue.Shared

	reloading sync.Mutex
	closing   sync.WaitGroup // closes the sinks that were replaced or refused

	mu        sync.RWMutex // is taken before a queue's
	queues    []*queue.Queue
	removed   []*queue.Queue // hold the events of sinks that have left the config
	installed chan struct{}  // closed at the next reload

	silencedUntil func(*event.Event, time.Time) time.Time
}

// Run delivers until ctx ends. It asks ctx.Err before each attempt, so a context that
// stands for a Lease can stop it even before that context's own timer has fired.
func (d *Dispatcher) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for started := map[*queue.Queue]bool{}; ctx.Err() == nil; {
		d.mu.RLock()
		queues, installed := slices.Concat(d.queues, d.removed), d.installed
		d.mu.RUnlock()
		for _, q := range queues {
			if !started[q] {
				started[q] = true
				running.Go(func() { q.Run(ctx) })
			}
		}
		select {
		case <-ctx.Done():
		case <-installed:
		}
	}
}

// Changes grows each time that what Undelivered would return changes.
func (d *Dispatcher) Changes() uint64 { return d.shared.Changes.Load() }

// Undelivered returns the backlog as pages for RestoreFrom. A page never changes, and the same
// value comes back for as long as its events wait, so that a caller need not save it again.
func (d *Dispatcher) Undelivered() []encoding.BinaryMarshaler {
	// The lock keeps out a reload, during which held events are briefly in no queue.
	d.mu.RLock()
	defer d.mu.RUnlock()
	var pages []encoding.BinaryMarshaler
	for _, q := range slices.Concat(d.queues, d.removed) {
		pages = append(pages, q.Pages()...)
	}
	return pages
}

// Watching says whether the leader sees all that it should. While it does not, a history does not claim to be up to date.
func (d *Dispatcher) Watching(seesAll bool) { d.shared.Recorders.IsBlind.Store(!seesAll) }

type rawPage []byte

func (p rawPage) MarshalBinary() ([]byte, error) { return p, nil }

// RawPages gives pages that are already unpacked the form that RestoreFrom takes.
func RawPages(raw [][]byte) (pages []encoding.BinaryMarshaler) {
	for _, page := range raw {
		pages = append(pages, rawPage(page))
	}
	return pages
}

// RestoreFrom replaces the backlog with saved pages, which it unpacks one at a time. It must not be called during Run.
func (d *Dispatcher) RestoreFrom(pages []encoding.BinaryMarshaler) error {
	saved, err := queue.DecodePages(pages)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.queues {
		d.admitHeld(q, q.Restore(saved[q.Name()]))
		delete(saved, q.Name())
	}
	var removed []*queue.Queue
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		q := d.newQueue(name, nil)
		q.Restore(saved[name])
		removed = append(removed, q)
	}
	d.removed = removed
	return nil
}

// Redeliver queues a sink's dead letters again, and returns their number. It also ends the sink's backoff,
// and any pause that its destination has asked for.
func (d *Dispatcher) Redeliver(sink string) int {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if q := named(d.queues, sink); q != nil {
		return q.Redeliver()
	}
	return 0
}

// Discard deletes a sink's dead letters, and returns their number. For a sink that has left the config it also
// deletes the events that are held for it, and holds no more.
func (d *Dispatcher) Discard(sink string) int {
	if q := named(d.allQueues(), sink); q != nil {
		return q.Discard()
	}
	return 0
}

func (d *Dispatcher) newQueue(name string, r *route.Route) *queue.Queue {
	q := queue.New(name, r, d.opts.Log, d.metrics, &d.shared)
	q.SetSilences(d.silencedUntil)
	return q
}

func named(queues []*queue.Queue, name string) *queue.Queue {
	if i := slices.IndexFunc(queues, func(q *queue.Queue) bool { return q.Name() == name }); i >= 0 {
		return queues[i]
	}
	return nil
}

func (d *Dispatcher) allQueues() []*queue.Queue {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Concat(d.queues, d.removed)
}

func (d *Dispatcher) routes() (routes []*route.Route) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, q := range d.queues {
		routes = append(routes, q.Route())
	}
	return routes
}

// eachQueue runs do for the sinks side by side, and waits for all.
func (d *Dispatcher) eachQueue(do func(*queue.Queue)) {
	var running sync.WaitGroup
	for _, q := range d.allQueues() {
		running.Go(func() { do(q) })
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
