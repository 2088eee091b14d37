package sinks

import (
	"context"
	"encoding"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Dispatcher gives each sink a queue of its own, so that a slow or dead one delays no other.
type Dispatcher struct {
	log     *slog.Logger
	metrics *metrics
	queues  []*queue
	changes atomic.Uint64

	mu      sync.Mutex
	removed []*queue // hold the dead letters of sinks that have left the config
}

// Accept queues delivery.Event for each sink that wants it. It never waits for one.
func (d *Dispatcher) Accept(delivery Delivery) {
	e := delivery.Event
	body, err := json.Marshal(e)
	for _, q := range d.queues {
		switch {
		case !q.route.wants(e):
		case err != nil:
			q.dropped(e.ID, e.Type, e.Subject, "it cannot be encoded: "+err.Error())
		default:
			q.accept(&item{id: e.ID, eventType: e.Type, subject: e.Subject, body: body, queuedAt: time.Now()})
		}
	}
}

// Run delivers until ctx ends. It asks ctx.Err before each attempt, so a context that
// stands for a Lease can stop it even before that context's own timer has fired.
func (d *Dispatcher) Run(ctx context.Context) {
	d.eachQueue(func(q *queue) { q.run(ctx) })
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
	d.mu.Lock()
	defer d.mu.Unlock()
	d.removed = removed
	return nil
}

// Redeliver queues a sink's dead letters again, and returns their number.
func (d *Dispatcher) Redeliver(sink string) int {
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
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Concat(d.queues, d.removed)
}

// eachQueue runs do for the configured sinks side by side, and waits for all.
func (d *Dispatcher) eachQueue(do func(*queue)) {
	var running sync.WaitGroup
	for _, q := range d.queues {
		running.Go(func() { do(q) })
	}
	running.Wait()
}
