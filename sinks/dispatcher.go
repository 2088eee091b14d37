package sinks

import (
	"context"
	"encoding"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Dispatcher gives each sink a queue of its own, so that a slow or dead one delays no other.
type Dispatcher struct {
	path    string
	opts    Options
	metrics *metrics
	changes atomic.Uint64

	reloading sync.Mutex
	retiring  sync.WaitGroup // closes the sinks that a reload has replaced

	mu        sync.RWMutex // is taken before a queue's
	queues    []*queue
	removed   []*queue      // hold the dead letters of sinks that have left the config
	installed chan struct{} // closed at the next reload
}

// Run delivers until ctx ends. It asks ctx.Err before each attempt, so a context that
// stands for a Lease can stop it even before that context's own timer has fired.
func (d *Dispatcher) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for started := map[*queue]bool{}; ctx.Err() == nil; {
		d.mu.RLock()
		queues, installed := d.queues, d.installed
		d.mu.RUnlock()
		for _, q := range queues {
			if !started[q] {
				started[q] = true
				running.Go(func() { q.run(ctx) })
			}
		}
		select {
		case <-ctx.Done():
		case <-installed:
		}
	}
}

// Changes grows each time that what Undelivered would return changes.
func (d *Dispatcher) Changes() uint64 { return d.changes.Load() }

// Undelivered returns the backlog as pages for Restore. A page never changes, and the same
// value comes back for as long as its events wait, so that a caller need not save it again.
func (d *Dispatcher) Undelivered() []encoding.BinaryMarshaler {
	var pages []encoding.BinaryMarshaler
	for _, q := range d.allQueues() {
		pages = append(pages, q.freeze()...)
	}
	return pages
}

// Restore replaces the backlog with saved pages. It must not be called during Run.
func (d *Dispatcher) Restore(pages [][]byte) error {
	saved, err := decodePages(pages)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.queues {
		q.restore(saved[q.name])
		delete(saved, q.name)
	}
	var removed []*queue
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		q := d.newQueue(name, nil)
		q.restore(saved[name])
		removed = append(removed, q)
	}
	d.removed = removed
	return nil
}

// Redeliver queues a sink's dead letters again, and returns their number.
func (d *Dispatcher) Redeliver(sink string) int {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if q := named(d.queues, sink); q != nil {
		return q.redeliver()
	}
	return 0
}

// Discard deletes a sink's dead letters, and returns their number.
func (d *Dispatcher) Discard(sink string) int {
	if q := named(d.allQueues(), sink); q != nil {
		return q.discard()
	}
	return 0
}

func named(queues []*queue, name string) *queue {
	if i := slices.IndexFunc(queues, func(q *queue) bool { return q.name == name }); i >= 0 {
		return queues[i]
	}
	return nil
}

func (d *Dispatcher) allQueues() []*queue {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Concat(d.queues, d.removed)
}

func (d *Dispatcher) routes() (routes []*route) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, q := range d.queues {
		routes = append(routes, q.route)
	}
	return routes
}

// eachQueue runs do for the sinks side by side, and waits for all.
func (d *Dispatcher) eachQueue(do func(*queue)) {
	var running sync.WaitGroup
	for _, q := range d.allQueues() {
		running.Go(func() { do(q) })
	}
	running.Wait()
}
