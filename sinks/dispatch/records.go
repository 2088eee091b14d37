package dispatch

import (
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// chooseRecorders follows each change to the sinks of the config.
func (d *Dispatcher) chooseRecorders() {
	d.recorders.Store(new(slices.DeleteFunc(slices.Clone(d.outlets), func(o *outlet) bool { return o.route.Recorder == nil })))
}

// record tells each history what another sink has done. A queue calls it under its own lock, so it cannot take the dispatcher's.
func (d *Dispatcher) record(from *outlet, record extension.Record) {
	recorders := *d.recorders.Load()
	if slices.Contains(recorders, from) {
		return
	}
	for _, o := range recorders {
		o.records.Add(record)
	}
}
