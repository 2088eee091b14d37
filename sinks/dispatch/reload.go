package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// Reload reads the file that Load read again, and puts its sinks in force. After an error nothing has changed.
//
// A sink keeps its backlog by its name, and attempts in flight finish with the settings that they began with.
// A file that names no sink is refused, unless the one before named none either. Events for a sink that has left
// the file are kept for an hour, in case it comes back. The background work of new sinks runs until ctx ends.
func (d *Dispatcher) Reload(ctx context.Context) (*config.Config, error) {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	before := d.routes()
	cfg, after, err := d.read(before)
	// Far more likely than a wish to stop all delivery is a write that was cut short.
	if hasLostAllSinks := err == nil && isDefault(after) && !isDefault(before); hasLostAllSinks {
		err = errors.New("it names no sink, and may have been cut short; to only print events, name a console sink")
	}
	if err != nil {
		d.retire(after, before)
		return nil, err
	}
	d.install(after)
	for _, in := range instancesOnlyIn(after, before) {
		in.StartMaintenance(ctx)
	}
	d.retire(before, after)
	return cfg, nil
}

// retire closes the sinks of routes that are not among those in use, each once its attempts have ended.
func (d *Dispatcher) retire(routes, inUse []*route.Route) {
	for _, in := range instancesOnlyIn(routes, inUse) {
		d.closing.Go(func() {
			in.Attempts.Wait()
			if err := in.Close(); err != nil {
				d.opts.Log.Warn("a sink that is not in use did not close", "kind", in.Kind, "err", in.Settings.Redact(err.Error()))
			}
		})
	}
}

// isDefault reports whether the routes are those of a file that names no sink.
func isDefault(routes []*route.Route) bool { return routes[0].Settings.IsDefault() }

func instancesOnlyIn(routes, others []*route.Route) (only []*route.Instance) {
	for _, r := range routes {
		if !slices.ContainsFunc(others, func(other *route.Route) bool { return other.Instance == r.Instance }) {
			only = append(only, r.Instance)
		}
	}
	return only
}

// install switches all sinks between two events.
func (d *Dispatcher) install(routes []*route.Route) {
	d.mu.Lock()
	defer d.mu.Unlock()
	left := slices.Concat(d.outlets, d.removed)
	d.outlets, d.people = nil, nil
	unrouted := map[*outlet][]event.Notice{}
	for _, r := range routes {
		o := named(left, r.Name)
		if o == nil {
			o = d.newOutlet(r.Name, r)
		} else {
			unrouted[o] = o.setRoute(r)
			left = slices.DeleteFunc(left, func(other *outlet) bool { return other == o })
		}
		d.outlets = append(d.outlets, o)
		if r.IsForPeople() {
			d.people = append(d.people, o.notifier)
		}
	}
	for _, o := range left {
		o.setRoute(nil)
	}
	d.removed = left
	d.chooseRecorders()
	d.chooseKeepers()
	d.alerts.Review(d.people)
	d.offerAgain(unrouted)
	d.changes.Add(1)
	close(d.installed)
	d.installed = make(chan struct{})
}
