package dispatch

import (
	"context"
	"slices"
	"sync"

	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// following holds the source of the present term.
type following struct {
	mu      sync.Mutex
	source  event.StatusSource
	changed chan struct{} // closed at the next Follow
}

// Follow gives every status to the sinks that take statuses, and then each that is touched, until Run returns.
// Call it once in each term, when the source has caught up.
func (d *Dispatcher) Follow(source event.StatusSource) {
	f := &d.following
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed != nil {
		close(f.changed)
	}
	f.source, f.changed = source, nil
}

func (f *following) current() (source event.StatusSource, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.source, f.changed
}

func (f *following) now() event.StatusSource {
	source, _ := f.current()
	return source
}

// Touch says that the statuses of these series may have changed. It neither waits nor calls the source, and does not keep the slice.
func (d *Dispatcher) Touch(keys []event.SeriesKey) {
	for _, o := range *d.keepers.Load() {
		o.statuses.Touch(keys)
	}
}

// chooseKeepers follows each change to the sinks of the config.
func (d *Dispatcher) chooseKeepers() {
	d.keepers.Store(new(slices.DeleteFunc(slices.Clone(d.outlets), func(o *outlet) bool { return o.route.Keeper == nil })))
}

// giveStatuses runs the outlet's writer until ctx ends. It begins again for each source, and after a reload that changes the sink's filters.
func (d *Dispatcher) giveStatuses(ctx context.Context, o *outlet, sink *route.Instance) {
	for ctx.Err() == nil {
		source, followed := d.following.current()
		r, installed := d.routeOf(o)
		var running sync.WaitGroup
		child, cancel := context.WithCancel(ctx)
		if source != nil && instanceOf(r) == sink {
			running.Go(func() { o.statuses.Run(fenced{child, ctx}, source, r, d.leader(o, r)) })
		}
		for isSame := true; isSame; {
			select {
			case <-ctx.Done():
				isSame = false
			case <-followed:
				isSame = false
			case <-installed:
				var next *route.Route
				next, installed = d.routeOf(o)
				isSame = r != nil && next != nil && r.FiltersLike(next)
			}
		}
		cancel()
		running.Wait()
	}
}

func (d *Dispatcher) routeOf(o *outlet) (r *route.Route, installed <-chan struct{}) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return o.route, d.installed
}
