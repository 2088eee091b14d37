// Package policy decides when a person is told. It does no I/O and reads no clock.
//
// Each series has one [State]. An event takes it through these stages, each in a file of its own:
//
//	end.go       which troubles the event ends
//	flapping.go  whether runs fail and succeed by turns
//	raise.go     which trouble the event adds, and when that is due to be told
//	tell.go      what is due, and not silenced, is told
//	resolve.go   an alert with no trouble left ends
//	inform.go    an event that none of these has told may still be passed on
//	expire.go    how long the state is kept
//
// A timer takes it through tell.go, resolve.go, remind.go and expire.go. A [Store] holds one sink's states.
package policy

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// Policy is what the decisions for one sink depend on, beside its state and the time.
type Policy struct {
	// RulesFor gives the settings for an event, which may differ by team.
	RulesFor func(e *event.Event, hints event.Hints) alert.Rules
	// SilencedUntil gives the end of a silence that covers e at now, or else the zero time. It may be nil.
	SilencedUntil func(e *event.Event, now time.Time) time.Time
}

// Input is an event of a series on its way to a sink. The policy keeps Event, so nothing may change it afterwards.
type Input struct {
	Event *event.Event
	Hints event.Hints
	// Wanted is false if the sink's filters leave the event out. It can then end a trouble, but not begin one.
	Wanted bool
}

// Output is a notification with the event that it goes with.
type Output struct {
	alert.Notification
	Event *event.Event
	Hints event.Hints
}

// Decision is the result of an event or a timer.
type Decision struct {
	State   State
	Outputs []Output
	// HeldBack says why an event that concerns the sink has no notification.
	HeldBack string
}

// step is a decision in the making.
type step struct {
	Policy
	State
	now time.Time
	// in is zero when a timer is behind the step.
	in    Input
	rules alert.Rules

	outputs  []Output
	heldBack string
}

// OnEvent decides on the next event of a series. It leaves state as it is.
func (p Policy) OnEvent(state State, in Input, now time.Time) Decision {
	s := &step{Policy: p, State: state.clone(), now: now, in: in, rules: p.RulesFor(in.Event, in.Hints)}
	isNews := in.Wanted && isTrouble(in.Event)
	bears := s.endTroubles()
	s.countRun(isNews)
	if isNews {
		s.raise()
	}
	s.tellDue()
	s.resolveIfOver()
	s.inform(bears || isNews)
	if bears || isNews || mayEndTrouble(in.Event.Type) {
		s.setExpiry(in.Event)
	}
	return s.decision()
}

// Preview says what an event would be told as if its series had given none before, or else why it would not be told.
func (p Policy) Preview(in Input, now time.Time) (n alert.Notification, whyNot string) {
	d := p.OnEvent(State{Name: nameOf(in.Event)}, in, now)
	if len(d.Outputs) == 0 {
		return n, d.HeldBack
	}
	return d.Outputs[0].Notification, ""
}

// OnTimer does what has fallen due by now. It leaves state as it is.
func (p Policy) OnTimer(state State, now time.Time) Decision {
	s := &step{Policy: p, State: state.clone(), now: now}
	s.keepUntold()
	s.tellDue()
	s.resolveIfDue()
	s.remindIfDue()
	if !now.Before(s.ExpiresAt) {
		s.expire()
	}
	return s.decision()
}

// Due returns when OnTimer is to be called next. Ask again after the rules or the silences have changed.
func (p Policy) Due(state State, now time.Time) time.Time {
	due := state.ExpiresAt
	for i := range state.Troubles {
		if t := &state.Troubles[i]; !t.DueAt.IsZero() {
			due = clock.Earlier(due, p.afterSilence(t, t.DueAt, now))
		}
	}
	if state.Ending != nil {
		due = clock.Earlier(due, state.Ending.At)
	}
	t, remindAt := p.nextReminder(state)
	if t != nil {
		due = clock.Earlier(due, p.afterSilence(t, remindAt, now))
	}
	return due
}

func (s *step) decision() Decision {
	if s.isIdle() && !s.now.Before(s.ExpiresAt) {
		s.State = State{Name: s.Name}
	}
	return Decision{State: s.State, Outputs: s.outputs, HeldBack: s.heldBack}
}

// left returns how much of a period that began at from remains at the time at.
func left(period time.Duration, from, at time.Time) time.Duration {
	return period - min(max(at.Sub(from), 0), period)
}
