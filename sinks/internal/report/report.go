// Package report sends a sink for people one message on a schedule, for each of its teams.
//
// How things stand comes from the watcher's statuses. What has happened since the last report is tallied from the events,
// and saved with the sink's backlog and the feeds' cursors. So a change of leader neither loses nor doubles a count.
package report

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// lookEvery bounds a wait, because a timer does not count the time that a machine sleeps.
	lookEvery = time.Hour
	// retryEvery is for a report that is due before the feeds have caught up.
	retryEvery = time.Second
	// blindGrace is for a new leader, which counts as blind until its first save.
	blindGrace = 20 * time.Second
)

// Reporter is one sink's. It is idle unless the sink has a report.
type Reporter struct {
	queue   *queue.Queue
	changed func()
	wake    chan struct{}

	mu    sync.Mutex   // is taken before a notifier's or a queue's
	route *route.Route // nil for a sink that has left the config
	// since is when the last report was made, or the first asked for. It is nil for a sink without one.
	since   *time.Time
	tallies tallies
	// overtaken is set while the statuses are being read. It names the series that have had an event meanwhile.
	overtaken map[string]bool
}

// Saved is a reporter's part of the saved state.
type Saved struct {
	Since *time.Time
	Pages []*Page
}

// New calls changed after each change to what is saved.
func New(q *queue.Queue, r *route.Route, changed func()) *Reporter {
	reporter := &Reporter{queue: q, changed: changed, wake: make(chan struct{}, 1), tallies: newTallies(nil)}
	reporter.SetRoute(r)
	return reporter
}

// SetRoute takes nil for a sink that has left the config, which keeps its tallies in case it comes back.
func (r *Reporter) SetRoute(next *route.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.route = next
	r.followRoute()
}

func (r *Reporter) followRoute() {
	switch {
	case r.route == nil:
	case r.route.Report == nil:
		r.since, r.tallies = nil, newTallies(nil)
	case r.since == nil:
		r.since = new(time.Now().UTC())
		r.changed()
	}
	chans.Notify(r.wake)
}

func (r *Reporter) isOn() bool { return r.route != nil && r.route.Report != nil }

// Snapshot calls withQueue, which saves the sink's queue, at the same moment. Otherwise a crash could lose a report or make it twice.
func (r *Reporter) Snapshot(withQueue func()) Saved {
	r.mu.Lock()
	defer r.mu.Unlock()
	withQueue()
	return Saved{r.since, r.tallies.Pages()}
}

// Restore must not be called during Run.
func (r *Reporter) Restore(saved Saved) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.since, r.tallies = saved.Since, newTallies(saved.Pages)
	r.followRoute()
}

// Count tallies an event.
func (r *Reporter) Count(e *event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isOn() || e.IsOfChild() || e.Data.Series == nil {
		return
	}
	key, isWanted := e.Data.SeriesKey(), r.route.Matches(e)
	if isWanted && e.Type.IsVerdict() {
		r.update(key.Namespace, Tally{Runs: r.tallies.get(key.Namespace).Runs.With(e.Data.Job.Outcome)})
	}
	name := key.String()
	r.update(name, r.tallies.get(name).with(e, isWanted))
	if r.overtaken != nil {
		r.overtaken[name] = true
	}
}

func (r *Reporter) update(name string, t Tally) {
	if t != r.tallies.get(name) {
		r.tallies.put(name, t)
		r.changed()
	}
}

// Watcher is what a report asks of the leader.
type Watcher struct {
	// Source returns nil until the feeds have caught up.
	Source  func() event.StatusSource
	IsBlind func() bool
}

// Run queues each report once it is due, until ctx ends. However many have fallen due while no replica led, one covers the whole time.
func (r *Reporter) Run(ctx context.Context, w Watcher) {
	for began := time.Now(); ctx.Err() == nil; {
		var timer <-chan time.Time
		dueAt, source := r.dueAt(), w.Source()
		switch wait := time.Until(dueAt); {
		case dueAt.IsZero():
		case wait > 0:
			timer = time.After(min(wait, lookEvery))
		case source == nil, w.IsBlind() && time.Since(began) < blindGrace:
			timer = time.After(retryEvery)
		default:
			r.send(r.read(source), w.IsBlind())
			continue
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-timer:
		}
	}
}

func (r *Reporter) dueAt() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isOn() {
		return time.Time{}
	}
	return r.route.Report.Next(*r.since)
}

// read returns the statuses that a report may name. It cannot hold the lock, since the watcher calls Count under its own.
func (r *Reporter) read(source event.StatusSource) (notable []event.Status) {
	r.mu.Lock()
	r.overtaken = map[string]bool{}
	r.mu.Unlock()
	for keys := range extension.SeriesInChunks(source) {
		notable = append(notable, slices.DeleteFunc(source.Statuses(keys), func(s event.Status) bool { return s.Alert == nil && len(s.Silences) == 0 })...)
	}
	return notable
}

// send queues the reports, and begins the next period.
func (r *Reporter) send(statuses []event.Status, isBlind bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	overtaken := r.overtaken
	r.overtaken = nil
	if !r.isOn() {
		return
	}
	p, next := period{from: *r.since, to: time.Now().UTC(), isBlind: isBlind, tallies: Page{}}, newTallies(nil)
	for name, value := range r.tallies.All() {
		switch namespace := event.ParseSeriesKey(name).Namespace; {
		case !r.route.CoversNamespace(namespace): // a reload has narrowed the match
		case overtaken[name]: // its status may be older, so the two could give a wrong line
			next.put(name, value.Tally)
			p.unlisted = append(p.unlisted, namespace)
		default:
			p.tallies[name] = value.Tally
		}
	}
	for _, s := range statuses {
		name := s.String()
		// The sink's expression may have chosen trouble that the series' worst now hides.
		wasChosen := s.Trouble != nil && r.tallies.get(name).Was != "" && r.route.MayMatch(s.Trouble.Data)
		if !r.route.MatchesStatus(&s) && !wasChosen {
			if s.Alert != nil { // its trouble is not over, and is no longer this sink's
				delete(p.tallies, name)
			}
			continue
		}
		p.statuses = append(p.statuses, s)
		if t := next.get(name); s.Alert != nil && t.Was == "" { // so that the next report tells of its end
			t.Was = s.State
			next.put(name, t)
		}
	}
	for _, envelope := range p.reports(r.route) {
		address, _ := r.route.Address(envelope) // a sink for people has an address for everything
		r.queue.Add(queue.Entry{Event: &envelope.Event, Alert: envelope.Alert, Address: address})
	}
	r.since, r.tallies = &p.to, next
	r.changed()
}
