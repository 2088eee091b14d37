package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// change is the occasion for a comparison.
type change struct {
	key  event.SeriesKey
	name string // key as text
	// notice is the event that has just come, if one has. With it, alert is nil unless the event bears on one. Without it, alert is nil if none is open.
	notice *event.Notice
	// before is the open alert as it was last seen, or nil.
	alert, before *event.AlertDetail
	// isReview means that nothing has changed but the sink's settings or the leader, so that whatever opens was open already.
	isReview bool
	now      time.Time
}

// output is a notification with the event that it goes with.
type output struct {
	alert.Notification
	event *event.Event
	hints event.Hints
}

// comparison works out what one sink must be told of one change, and what its log then says.
type comparison struct {
	change
	Entry
	route *route.Route
	// inStorm reports whether trouble that is told now belongs to its namespace's storm.
	inStorm func() bool

	outputs []output
	// ended holds the types of the conditions that the sink had open, and that are over.
	ended []event.Type
	// dueAt is when to compare again even if nothing changes, or zero.
	dueAt time.Time
	// heldBack says why the notice has no notification.
	heldBack string
	// unmatched is an event on which the sink's match.expr has failed with matchErr.
	unmatched *event.Condition
	matchErr  error
}

// compare leaves entry, which may be nil, as it is.
func compare(c change, entry *Entry, r *route.Route, inStorm func() bool) *comparison {
	s := &comparison{change: c, route: r, inStorm: inStorm}
	if entry != nil {
		s.Entry = *entry
		s.Told = slices.Clone(s.Told)
	}
	if c.alert != nil || c.notice == nil {
		s.noteEnds()
		s.tellNews()
		s.endIfOver()
		s.followUp()
		s.forgetOld()
	}
	if c.notice != nil {
		s.inform()
	}
	return s
}

// hasCome asks for another comparison if the time is still to come.
func (s *comparison) hasCome(at time.Time) bool {
	if at.After(s.now) {
		s.dueAt = clock.EarlierSet(s.dueAt, at)
	}
	return !at.After(s.now)
}

// wants reports whether the sink's events and match let the event through.
func (s *comparison) wants(e *event.Event, hints event.Hints) bool {
	whyNot, err := s.route.Filter(e)
	if err != nil && (s.isReview || s.isNotice(e)) {
		s.unmatched, s.matchErr = &event.Condition{Event: e, Hints: hints}, err
	}
	return whyNot == "" && err == nil
}

// isNotice reports whether the event is the one that has just come.
func (s *comparison) isNotice(e *event.Event) bool { return s.notice != nil && s.notice.ID == e.ID }

// holdBack keeps the first reason that is given for the notice.
func (s *comparison) holdBack(e *event.Event, reason string) {
	if s.isNotice(e) {
		s.heldBack = cmp.Or(s.heldBack, reason)
	}
}

// timeOf is the event's own time if it is told at once, so that after an outage things are told as they would have been.
func (s *comparison) timeOf(e *event.Event) time.Time {
	if s.isNotice(e) {
		return e.Time
	}
	return s.now.UTC().Truncate(time.Second)
}

// notify adds a notification, and returns it for the caller to complete. suffix sets its ID apart, unless its event is told at once.
func (s *comparison) notify(action alert.Action, e *event.Event, hints event.Hints, suffix string) *output {
	n := s.describe(action, e)
	n.ID, n.At = e.ID, s.timeOf(e)
	if !s.isNotice(e) {
		n.ID += suffix
	} else if s.notice.Data.Severity == e.Data.Severity { // the notice has the log
		e = &s.notice.Event
	}
	s.outputs = append(s.outputs, output{n, e, hints})
	return &s.outputs[len(s.outputs)-1]
}

// describe gives what a notification says of the alert as a whole.
func (s *comparison) describe(action alert.Action, e *event.Event) alert.Notification {
	if !s.isOpen() {
		return alert.Notification{Action: action, Key: e.Data.Cluster + "/" + s.name}
	}
	n := alert.Notification{Action: action, Key: s.keyOf(s.name)}
	if action == alert.Inform {
		return n
	}
	n.OpenID, n.Severity, n.Audience, n.Labels = s.OpenID, s.Severity, s.Audience, s.Labels
	if s.Key == "" {
		n.Kind = s.key.Kind
	}
	if s.alert == nil || s.alert.Opened != s.Opened {
		return n
	}
	n.Since = s.alert.Since
	if !action.Ends() {
		n.AlertID, n.Acknowledged, n.Silenced = s.alert.ID, s.alert.Acknowledged, s.silence()
	}
	if s.Flapping && (action == alert.Resolve || action.Raises() && e.Type.CanFlap()) {
		n.Flapping = s.alert.Flapping
	}
	return n
}

// openConditions yields those that keep the sink's alert open, the worst first.
func (s *comparison) openConditions(yield func(*event.Condition) bool) {
	if s.alert == nil {
		return
	}
	for i := range s.alert.Conditions {
		c := &s.alert.Conditions[i]
		if t := s.told(c.Event.Type); t != nil && t.isOpen() && !yield(c) {
			return
		}
	}
}

// silence is the one that ends first, if all of those conditions have one.
func (s *comparison) silence() (first *event.Mark) {
	for c := range s.openConditions {
		if c.Silenced == nil {
			return nil
		}
		if first == nil || c.Silenced.Until.Before(first.Until) {
			first = c.Silenced
		}
	}
	return first
}
