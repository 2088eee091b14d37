// Package notify tells the sinks for people of the watcher's alerts.
//
// A sink keeps only a log of what it was last told. At each change, in order and before its queue, that is compared with the alert
// under the sink's own settings, and the difference is told. So a new sink, a wider match and a new leader all take the same path:
//
//	compare.go   the stages of one comparison, which does no I/O and reads no clock
//	tell.go      which trouble is news, and what follows up an open alert
//	end.go       when the sink's alert ends
//	inform.go    an event that none of these has told may still be passed on
//	storm.go     one incident for the alerts that a pager cannot keep up with
package notify

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Alerts finds the watcher's open alerts, for all the sinks of a dispatcher.
type Alerts struct {
	// mu is the lock of every Notifier too, so that none sees a change before it is given that change's event. It is taken before a queue's.
	mu   sync.Mutex
	open map[string]*event.AlertDetail // by the series' key
	// caughtUp is closed once open has them all. Until then nobody is told anything but what has just changed.
	caughtUp   chan struct{}
	isCaughtUp bool
	// entries holds the last few, since the sinks take each change in a row.
	entries SharedEntries
}

// NewAlerts returns an empty one.
func NewAlerts() *Alerts {
	a := &Alerts{}
	a.Reset()
	return a
}

// Reset is for the time between two terms.
func (a *Alerts) Reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open, a.caughtUp, a.isCaughtUp = map[string]*event.AlertDetail{}, make(chan struct{}), false
}

// Accept tells the sinks of an event, of a change to an alert, or of both. Either may be nil.
func (a *Alerts) Accept(sinks []*Notifier, notice *event.Notice, alert *event.AlertDetail) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := change{notice: notice, alert: alert, now: time.Now()}
	if alert == nil {
		c.key = notice.Data.SeriesKey()
	} else {
		c.key = alert.Key()
	}
	c.name = c.key.String()
	c.before = a.open[c.name]
	if alert.IsOpen() {
		a.open[c.name] = alert
	} else if alert != nil {
		delete(a.open, c.name)
	}
	for _, n := range sinks {
		n.apply(c)
	}
}

// CaughtUp takes every open alert, and tells each sink how they differ from its log.
func (a *Alerts) CaughtUp(sinks []*Notifier, open []*event.AlertDetail) {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.open)
	for _, alert := range open {
		a.open[alert.Key().String()] = alert
	}
	if !a.isCaughtUp {
		a.isCaughtUp = true
		close(a.caughtUp)
	}
	a.review(sinks)
}

// Review does the same after a change to the sinks or their settings.
func (a *Alerts) Review(sinks []*Notifier) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.isCaughtUp {
		a.review(sinks)
	}
}

// review holds the queues, so that chat and mail can make one digest of it all.
func (a *Alerts) review(sinks []*Notifier) {
	for _, n := range sinks {
		defer n.queue.Hold()()
		var ended []string
		for name := range n.entries.All() {
			if isStorm := event.ParseSeriesKey(name).Kind == ""; a.open[name] == nil && !isStorm {
				ended = append(ended, name)
			}
		}
		for _, name := range ended {
			n.apply(n.present(name, true))
		}
	}
	byAge := func(x, y string) int { return cmp.Or(a.open[x].Since.Compare(a.open[y].Since), cmp.Compare(x, y)) }
	for _, name := range slices.SortedFunc(maps.Keys(a.open), byAge) {
		for _, n := range sinks { // in a row, so that their queues share the event
			n.apply(n.present(name, true))
		}
	}
}

// WhenCaughtUp returns a channel that is closed once the present term has caught up.
func (a *Alerts) WhenCaughtUp() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.caughtUp
}
