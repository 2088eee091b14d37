package dispatch

import (
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/notify"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/records"
	"github.com/jobherald/jobherald/sinks/internal/report"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/sinks/internal/saved"
	"github.com/jobherald/jobherald/sinks/internal/statuses"
	"github.com/jobherald/jobherald/watcher/event"
)

// outlet is all that the dispatcher keeps under one sink's name. It outlasts a reload that replaces or removes the sink.
type outlet struct {
	name     string
	queue    *queue.Queue
	notifier *notify.Notifier
	reporter *report.Reporter // idle unless the sink has a report
	memory   *extension.Memory
	records  *records.Buffer // empty unless the sink keeps a history
	statuses statuses.Writer // idle unless the sink takes statuses

	// The dispatcher's lock guards these.
	route    *route.Route  // nil for a sink that has left the config
	replaced chan struct{} // closed when a reload replaces or removes the route's sink, or brings one back
}

func (d *Dispatcher) newOutlet(name string, r *route.Route) *outlet {
	log, changed := d.opts.Log.With("sink", name), func() { d.changes.Add(1) }
	o := &outlet{name: name, route: r, replaced: make(chan struct{}), memory: extension.NewMemory(changed), records: records.NewBuffer(log, changed)}
	if r != nil {
		r.Memory = o.memory
	}
	o.queue = queue.New(name, r, queue.Options{
		Log: log, Metrics: d.metrics, Encoder: &d.encoder, Saves: &d.saves, Limit: d.opts.limit, Changed: changed,
		Report: func(record extension.Record) { d.record(o, record) },
	})
	o.notifier = notify.New(d.alerts, o.queue, r, changed)
	o.reporter = report.New(o.queue, r, changed)
	return o
}

// setRoute returns the events that were kept for a sink that is back.
func (o *outlet) setRoute(r *route.Route) (unrouted []event.Notice) {
	if instanceOf(r) != instanceOf(o.route) {
		close(o.replaced)
		o.replaced = make(chan struct{})
	}
	if r != nil {
		r.Memory = o.memory
	}
	o.route = r
	o.reporter.SetRoute(r)
	return o.notifier.SetRoute(r)
}

func instanceOf(r *route.Route) *route.Instance {
	if r == nil {
		return nil
	}
	return r.Instance
}

func (o *outlet) snapshot() (s saved.Sink) {
	s.Report = o.reporter.Snapshot(func() { s.Queue, s.Log = o.notifier.Snapshot() })
	s.Notes, s.Records = o.memory.Pages(), o.records.Pages()
	return s
}

// restore returns the events that have yet to pass the sink's filters.
func (o *outlet) restore(s saved.Sink) (unrouted []event.Notice) {
	o.memory.Restore(s.Notes)
	o.records.Restore(s.Records)
	o.reporter.Restore(s.Report)
	return o.notifier.Restore(s.Queue, s.Log)
}

func named(outlets []*outlet, name string) *outlet {
	if i := slices.IndexFunc(outlets, func(o *outlet) bool { return o.name == name }); i >= 0 {
		return outlets[i]
	}
	return nil
}
