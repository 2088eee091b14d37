package dispatch

import (
	"encoding"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/saved"
	"github.com/jobherald/jobherald/watcher/event"
)

// Changes grows each time that what Undelivered would return changes.
func (d *Dispatcher) Changes() uint64 { return d.changes.Load() }

// Sinks counts those of the config.
func (d *Dispatcher) Sinks() uint64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return uint64(len(d.outlets))
}

// Undelivered returns the backlog as pages for RestoreFrom. A page never changes, and the same
// value comes back for as long as its events wait, so that a caller need not save it again.
func (d *Dispatcher) Undelivered() (pages []encoding.BinaryMarshaler) {
	// The lock keeps out a reload, during which the events of a sink that is back are briefly in no queue.
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, o := range slices.Concat(d.outlets, d.removed) {
		pages = append(pages, o.snapshot().Pages(o.name)...)
	}
	return pages
}

// Saved says that what Undelivered returned at this time has been saved. Once it has been called, notifications of trouble and of its end wait for their save.
func (d *Dispatcher) Saved(upTo time.Time) { d.saves.Note(upTo) }

// RestoreFrom replaces the backlog with saved pages, which it unpacks one at a time. It must not be called during Run.
func (d *Dispatcher) RestoreFrom(pages []encoding.BinaryMarshaler) error {
	var forPeople []string
	for _, r := range d.routes() {
		if r.IsForPeople() {
			forPeople = append(forPeople, r.Name)
		}
	}
	byName, err := saved.Load(pages, forPeople)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.alerts.Reset()
	d.migrated = saved.Migrated(byName)
	unrouted := map[*outlet][]event.Notice{}
	for _, o := range d.outlets {
		unrouted[o] = o.restore(byName[o.name])
		delete(byName, o.name)
	}
	d.removed = nil
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		o := d.newOutlet(name, nil)
		o.restore(byName[name])
		d.removed = append(d.removed, o)
	}
	d.offerAgain(unrouted)
	return nil
}

// Migrated returns, once after RestoreFrom, the events of the alerts that an earlier format kept for each sink, for the watcher to take over.
func (d *Dispatcher) Migrated() (notices []event.Notice) {
	d.mu.Lock()
	defer d.mu.Unlock()
	notices, d.migrated = d.migrated, nil
	return notices
}
