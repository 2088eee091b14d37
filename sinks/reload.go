package sinks

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config"
)

// Reload reads the file that Load read again, and puts its sinks in force. After an error nothing has changed.
//
// A sink keeps its backlog by its name, and attempts in flight finish with the settings that they began with.
// The background work of new sinks runs until ctx ends.
func (d *Dispatcher) Reload(ctx context.Context) (*config.Config, error) {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	before := d.routes()
	cfg, after, err := d.read(before)
	if err != nil {
		return nil, err
	}
	d.install(after)
	for _, in := range instancesOnlyIn(after, before) {
		in.startMaintenance(ctx)
	}
	for _, in := range instancesOnlyIn(before, after) {
		d.retiring.Go(func() {
			in.attempts.Wait()
			if err := in.close(); err != nil {
				d.opts.Log.Warn("a replaced sink did not close", "err", in.block.Redact(err.Error()))
			}
		})
	}
	return cfg, nil
}

func instancesOnlyIn(routes, others []*route) (only []*instance) {
	for _, r := range routes {
		if !slices.ContainsFunc(others, func(other *route) bool { return other.instance == r.instance }) {
			only = append(only, r.instance)
		}
	}
	return only
}

// install switches all sinks between two events.
func (d *Dispatcher) install(routes []*route) {
	d.mu.Lock()
	defer d.mu.Unlock()
	left := slices.Concat(d.queues, d.removed)
	d.queues = nil
	for _, r := range routes {
		q := named(left, r.Name)
		if q == nil {
			q = d.newQueue(r.Name, r)
		} else {
			q.reroute(r)
			left = slices.DeleteFunc(left, func(other *queue) bool { return other == q })
		}
		d.queues = append(d.queues, q)
	}
	for _, q := range left {
		q.reroute(nil)
	}
	d.removed = left
	d.changes.Add(1)
	close(d.installed)
	d.installed = make(chan struct{})
}

// reroute takes nil for a sink that has left the config.
func (q *queue) reroute(r *route) {
	q.mu.Lock()
	defer q.mu.Unlock()
	replaced := r != nil && (q.route == nil || q.route.instance != r.instance)
	q.misfiled = q.misfiled || replaced && (q.route == nil || !q.route.addressesLike(r.instance))
	q.route = r
	q.buryIfRemoved()
	if !replaced {
		return
	}
	// The new settings may be the cure, so nothing sits out the backoff that the old ones earned.
	q.backlog.parallel = r.parallel
	for _, l := range q.lanes {
		q.lanes.change(l, func() { l.failures, l.retryAt = 0, time.Time{} })
	}
	for to := range q.backlog.destinations() {
		to.pool.parallel = r.parallel
		to.breaker.answered()
		to.schedule()
	}
	q.refile()
	q.notify()
}

func (in *instance) addressesLike(other *instance) bool {
	return in.kind == other.kind && (in.addresser == nil) == (other.addresser == nil)
}

// refile moves events to the lanes and destinations of another sort of sink, once no attempt has any of them.
func (q *queue) refile() {
	if q.misfiled && q.inFlight == 0 {
		q.file([][]*item{q.backlog.filter(func(*item) bool { return true })})
		q.misfiled, q.standing.LastError = false, ""
		q.changes.Add(1)
	}
}

func (in *instance) startMaintenance(ctx context.Context) {
	sink, ok := in.sink.(interface{ Maintain(context.Context) })
	if !ok || in.maintained.Swap(true) {
		return
	}
	in.maintenance.Go(func() {
		defer in.maintained.Store(false)
		ctx, cancel := context.WithCancel(ctx)
		// Maintain may return early and leave work running under ctx, so only retirement cancels it.
		context.AfterFunc(in.retired, cancel)
		sink.Maintain(ctx)
	})
}

func (in *instance) close() error {
	in.retire()
	in.maintenance.Wait()
	if sink, ok := in.sink.(io.Closer); ok {
		return sink.Close()
	}
	return nil
}
