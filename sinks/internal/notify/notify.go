package notify

import (
	"reflect"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// Notifier is the stage before a sink's queue. It is idle unless the sink is one for people.
//
// Its log and its notifications must be saved together, or a crash could lose an alert or tell it twice.
// So it holds the lock from a comparison until that is queued, and the queue is saved, restored and rerouted through it.
type Notifier struct {
	alerts        *Alerts
	queue         *queue.Queue
	changed       func()
	timersChanged chan struct{}

	// The lock of alerts guards these.
	route   *route.Route // nil for a sink that has left the config
	entries *log
	storms  map[string]storm  // by namespace
	dueAt   map[string]Millis // by series
}

// New takes a queue with its route, and calls changed after each change to the log.
func New(alerts *Alerts, q *queue.Queue, r *route.Route, changed func()) *Notifier {
	n := &Notifier{alerts: alerts, queue: q, route: r, changed: changed, timersChanged: make(chan struct{}, 1)}
	n.setLog(nil)
	return n
}

func (n *Notifier) setLog(saved []*Page) {
	n.entries, n.storms, n.dueAt = newLog(saved), map[string]storm{}, map[string]Millis{}
	for name, entry := range n.entries.All() {
		n.countInStorm(event.ParseSeriesKey(name).Namespace, entry, +1)
	}
}

func (n *Notifier) lock() (unlock func()) {
	n.alerts.mu.Lock()
	return n.alerts.mu.Unlock
}

func (n *Notifier) isForPeople() bool { return n.route != nil && n.route.IsForPeople() }

// apply compares the log with one change, and queues the difference.
func (n *Notifier) apply(c change) {
	before, _ := n.entries.Get(c.name)
	s := compare(c, before, n.route, func() bool { return n.isInStorm(c.key.Namespace, c.now) })
	if c.alert != nil || c.notice == nil {
		n.store(s, before)
	}
	for _, out := range s.outputs {
		n.tell(s, out, before)
	}
	if s.heldBack != "" {
		n.queue.ReportHeldBack(&c.notice.Event, s.heldBack)
	}
	// One dead letter shows the fault. Each review would otherwise add one for every alert.
	if s.matchErr != nil && len(s.outputs) == 0 && (!c.isReview || !n.queue.HasDeadLetters()) {
		n.enqueue(output{event: s.unmatched.Event, hints: s.unmatched.Hints}, s.matchErr)
	}
}

func (n *Notifier) isOpenUnder(key string) bool {
	for entry := range n.entries.Values() {
		if entry.Key == key {
			return true
		}
	}
	return false
}

// tell queues one notification, unless the incident for a storm stands for it.
func (n *Notifier) tell(s *comparison, out output, before *Entry) {
	wasInStorm := before != nil && before.InStorm
	isOfStorm := out.Action != alert.Inform && s.InStorm
	if out.Action.Ends() { // it is about the entry that was there before
		isOfStorm = wasInStorm
	}
	if isOfStorm || wasInStorm {
		n.tellOfStorm(s.key.Namespace, out, isOfStorm && out.Action == alert.Open, s.now)
	}
	switch {
	case isOfStorm && s.isNotice(out.event):
		s.heldBack = "it is part of the one incident for its namespace's storm"
	case isOfStorm:
	case out.Action.Ends() && before != nil && before.SharesKey && n.isOpenUnder(out.Key): // the last of them ends it
	case out.Action == alert.Remind && n.queue.HasPending(out.Key): // reminders do not pile up behind a sink that is down
	default:
		n.enqueue(out, nil)
	}
}

func (n *Notifier) store(s *comparison, before *Entry) {
	if s.dueAt.IsZero() {
		delete(n.dueAt, s.name)
	} else if at := MillisOf(s.dueAt); at != n.dueAt[s.name] {
		n.dueAt[s.name] = at
		chans.Notify(n.timersChanged)
	}
	var after *Entry
	if s.isOpen() || len(s.Told) > 0 {
		after = n.alerts.entries.Of(&s.Entry)
	}
	switch {
	case reflect.DeepEqual(before, after):
		return
	case after == nil:
		n.entries.Delete(s.name)
	default:
		n.entries.Put(s.name, after, 1)
	}
	n.countInStorm(s.key.Namespace, before, -1)
	n.countInStorm(s.key.Namespace, after, +1)
	n.changed()
}

func (n *Notifier) enqueue(out output, matchErr error) {
	address, _ := n.route.Address(envelopeOf(out)) // a sink for people has an address for everything
	n.queue.Add(queue.Entry{Event: out.event, Hints: out.hints, Alert: out.Notification, Address: address, MatchErr: matchErr})
}

func envelopeOf(out output) extension.Envelope {
	return extension.Envelope{Delivery: sinks.Delivery{Event: *out.event, Hints: out.hints}, Alert: out.Notification}
}

// present is the change in which nothing has changed.
func (n *Notifier) present(name string, isReview bool) change {
	alert := n.alerts.open[name]
	return change{key: event.ParseSeriesKey(name), name: name, alert: alert, before: alert, isReview: isReview, now: time.Now()}
}

// Open yields a reminder of each open alert. It leaves out those with a notification pending, which a renewal would overtake.
func (n *Notifier) Open(yield func(extension.Envelope) bool) {
	for _, name := range n.names() {
		var envelope extension.Envelope
		isOpen := n.withReminder(name, func(out output) { envelope = n.route.WithURL(envelopeOf(out)) })
		if isOpen && !yield(envelope) {
			return
		}
	}
}

// ShowMarks is for a sink whose destination has come to show an open alert otherwise than it should.
func (n *Notifier) ShowMarks(isOutdated func(extension.Envelope) bool) {
	for _, name := range n.names() {
		n.withReminder(name, func(out output) {
			if out.Action = alert.Suppress; isOutdated(envelopeOf(out)) {
				n.enqueue(out, nil)
			}
		})
	}
}

func (n *Notifier) names() (names []string) {
	defer n.lock()()
	for name := range n.entries.All() {
		names = append(names, name)
	}
	return names
}

// withReminder calls use under the lock, unless the series has no open alert, or a notification pending.
func (n *Notifier) withReminder(name string, use func(output)) (isOpen bool) {
	defer n.lock()()
	entry, _ := n.entries.Get(name)
	if !n.isForPeople() || !n.alerts.isCaughtUp || !entry.isOpen() || n.queue.HasPending(entry.keyOf(name)) {
		return false
	}
	s := &comparison{change: n.present(name, false), Entry: *entry}
	for c := range s.openConditions {
		out := s.notify(alert.Remind, c.Event, c.Hints, "")
		out.ID, out.At = entry.OpenID, entry.At.time()
		use(*out)
		return true
	}
	return false
}

// Find returns the open alert that has this ID, or nil. key is the one under which the sink has it open, or empty.
func (n *Notifier) Find(id string) (found *event.AlertDetail, key string) {
	defer n.lock()()
	for name, open := range n.alerts.open {
		if open.ID != id {
			continue
		}
		if entry, _ := n.entries.Get(name); entry.isOpen() {
			key = entry.keyOf(name)
		}
		return open, key
	}
	return nil, ""
}

// CountOpen counts the alerts that the sink has open, each of those in a storm too. One that has left the config has none: nothing would end them.
func (n *Notifier) CountOpen() (count int) {
	defer n.lock()()
	if !n.isForPeople() {
		return 0
	}
	for entry := range n.entries.Values() {
		if entry.isOpen() {
			count++
		}
	}
	return count - len(n.storms)
}

// SetRoute is [queue.Queue.SetRoute], after which [Alerts.Review] is due. A sink that has left the config keeps its log, in case it comes back.
func (n *Notifier) SetRoute(r *route.Route) (unrouted []event.Notice) {
	defer n.lock()()
	n.route = r
	if r != nil && !r.IsForPeople() {
		n.setLog(nil)
	}
	chans.Notify(n.timersChanged)
	return n.queue.SetRoute(r)
}

// Redeliver is [queue.Queue.Redeliver], but deletes the dead letters that would reopen an alert that has ended, or end a later one.
func (n *Notifier) Redeliver() int {
	defer n.lock()()
	openIDs := map[string]string{}
	for name, entry := range n.entries.All() {
		if entry.isOpen() {
			openIDs[entry.keyOf(name)] = entry.OpenID
		}
	}
	return n.queue.Redeliver(func(dead alert.Notification) bool {
		switch openID := openIDs[dead.Key]; {
		case dead.OpenID == "" || !n.isForPeople():
			return false
		case dead.Action.Ends():
			return openID != ""
		default:
			return openID != dead.OpenID
		}
	})
}

// Snapshot returns the queue and the log as they are at one moment.
func (n *Notifier) Snapshot() (queue.Saved, []*Page) {
	defer n.lock()()
	return n.queue.Snapshot(), n.entries.Pages()
}

// Restore is [queue.Queue.Restore], and replaces the log too.
func (n *Notifier) Restore(backlog queue.Saved, saved []*Page) (unrouted []event.Notice) {
	defer n.lock()()
	if n.route != nil && !n.route.IsForPeople() {
		saved = nil
	}
	n.setLog(saved)
	return n.queue.Restore(backlog)
}
