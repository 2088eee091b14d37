package status

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Ending is why a condition ends without an event of its own.
type Ending struct {
	// Reason is one of those of [event.AlertEnded], and Clause follows "because".
	Reason, Clause string
}

// The endings that need no detail.
var (
	Ignored    = Ending{event.EndedIgnored, "it now has the annotation jobherald/ignore"}
	OutOfScope = Ending{event.EndedOutOfScope, "jobherald's selector, namespaces or workloads no longer cover it"}
	// Forgotten is for a CronJob that was deleted under a promise, long ago.
	Forgotten = Ending{event.EndedExpired, "its CronJob was deleted, and no other has taken its name"}

	namespaceDeleted = Ending{event.EndedNamespaceDeleted, "its namespace has been deleted"}
)

// SeriesChanged is for a member that now belongs to this series.
func SeriesChanged(to event.SeriesKey) Ending {
	return Ending{event.EndedSeriesChanged, fmt.Sprintf("it now belongs to the series %s (%s)", to.Name, to.Kind)}
}

// over is for trouble that its member has simply lost.
func over(eventType event.Type) Ending {
	switch eventType {
	case event.JobStuck:
		return Ending{event.EndedOver, "no run is stuck any more"}
	case event.CronJobStale:
		return Ending{event.EndedOver, "no promise is broken any more"}
	}
	return Ending{event.EndedOver, "nothing has that trouble any more"}
}

// unstamped stands for the revision that the step is about to get.
const unstamped = -1

// settle takes out the conditions that have ended, and sums up the rest.
func (b *Board) settle(s *step, now time.Time) {
	b.applyActions(s, now)
	wasFailing := s.isFailing()
	hasRecovered := s.good != nil && s.good.Type != event.CronJobDeleted && s.ending == Ending{}
	var ended *event.Condition
	for i := 0; i < len(s.Conditions); i++ {
		c := &s.Conditions[i]
		isHeld := b.isHeld(s.key, c.Event.Type) && !slices.Contains(s.Dismissed, c.Event.Type)
		switch {
		case isHeld, !c.LeftAt.IsZero(), c.IsCured && s.Tally.IsFlapping:
		case s.Tally.IsFlapping && hasRecovered && c.Event.Type.CanFlap():
			c.IsCured = true
		default:
			ended = cmp.Or(ended, new(*c))
			s.Conditions, i = slices.Delete(s.Conditions, i, i+1), i-1
		}
	}
	s.Dismissed = slices.DeleteFunc(s.Dismissed, func(t event.Type) bool { return !b.isHeld(s.key, t) && !b.mayComeBack(s.key, t) })
	if !slices.ContainsFunc(s.Conditions, func(c event.Condition) bool { return c.Event.Type.CanFlap() }) {
		s.Tally.IsFlapping, s.Steady = false, nil
	}
	s.countRecovery(wasFailing, now)
	if s.Tally.IsFlapping && s.Steady == nil && !s.isFailing() && ended != nil { // no recovery has set the time
		end := s.endOf(ended, now)
		s.Steady = &state.Steady{Event: &end.Event, Hints: end.Hints, At: now.Add(flapWindow).UTC()}
	}
	s.Flapping = s.flapping()
	if ended != nil {
		s.End = s.endOf(ended, now)
	}
	s.endFlappingIfDue(now)
	b.silence(s, now)
	s.sumUp()
}

// endOf returns the event that says why the condition has ended.
func (s *step) endOf(c *event.Condition, now time.Time) *event.Notice {
	if s.good != nil && s.ending == (Ending{}) {
		return &event.Notice{Event: s.good.Event, Hints: s.good.Hints}
	}
	why, verb := cmp.Or(s.ending, over(c.Event.Type)), "ended"
	if why.Reason == event.EndedExpired || why.Reason == event.EndedEvicted {
		verb = "expired, which is no recovery,"
	}
	summary := fmt.Sprintf("The alert for %s/%s has %s because %s", s.key.Namespace, s.key.Name, verb, why.Clause)
	e := event.AboutAlert(fmt.Sprint(c.Event.ID, "_ended_", c.Began), event.AlertEnded, now, s.Cluster, s.key, c.Event, summary)
	e.Data.Reason = why.Reason
	return &event.Notice{Event: e, Hints: c.Hints}
}

// sumUp puts the worst condition first, and has it speak for the alert. One that has just ended keeps what it last said.
func (s *step) sumUp() {
	if !slices.Contains(s.Dismissed, event.CronJobStale) {
		s.StaleAgainAt = time.Time{}
	}
	if len(s.Dismissed) == 0 {
		s.Dismissed = nil
	}
	if !s.IsOpen() {
		s.Conditions, s.JoinedTo = nil, event.SeriesKey{}
		return
	}
	states := event.States()
	slices.SortStableFunc(s.Conditions, func(a, b event.Condition) int {
		return cmp.Or(cmp.Compare(slices.Index(states, s.stateOf(&a)), slices.Index(states, s.stateOf(&b))), b.Event.Time.Compare(a.Event.Time))
	})
	worst := &s.Conditions[0]
	s.State, s.Summary = s.stateOf(worst), worst.Event.Data.Summary
	if s.ID == "" {
		s.Opened, s.Since = unstamped, clock.EarlierSet(s.Since, worst.Since)
	}
	for i := range s.Conditions {
		s.Since = clock.Earlier(s.Since, s.Conditions[i].Since)
	}
	if s.Tally.IsFlapping {
		s.Since = clock.Earlier(s.Since, s.Tally.Since)
	}
}

func (s *step) stateOf(c *event.Condition) event.State {
	if s.Tally.IsFlapping && c.Event.Type.CanFlap() {
		return event.StateFlapping
	}
	return c.Event.Type.State()
}

// stamp gives the step its revision.
func (s *step) stamp(revision int64) {
	s.Revision = revision
	set := func(field *int64) {
		if *field == unstamped {
			*field = revision
		}
	}
	if s.Opened == unstamped {
		s.ID = s.newID()
	}
	set(&s.Opened)
	set(&s.Changed)
	for i := range s.Conditions {
		set(&s.Conditions[i].Began)
		set(&s.Conditions[i].Revision)
	}
}

// newID comes from the event, so that a leader that repeats it gives the same. An event that is restated may have opened an earlier alert.
func (s *step) newID() string {
	source := s.key.String() + s.Conditions[0].Event.ID
	if s.notice == nil {
		source += fmt.Sprint(s.Revision)
	}
	sum := sha256.Sum256([]byte(source))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))[:10]
}

func (s *step) isWorthKeeping(now time.Time) bool {
	return !s.isEvicted && (s.IsOpen() || len(s.Dismissed) > 0 || now.Before(forgetAt(&s.Alert)))
}

func byAge(a, b *state.Alert) int {
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Series.Name, b.Series.Name), cmp.Compare(a.Series.Kind, b.Series.Kind))
}

// end takes every condition out of the alert, whoever still has its trouble.
func (s *step) end(why Ending) { s.endIf(func(event.Condition) bool { return true }, why) }

func (s *step) endIf(ends func(event.Condition) bool, why Ending) {
	for i := range s.Conditions {
		if c := &s.Conditions[i]; ends(*c) {
			release(c)
			s.dismiss(c.Event.Type)
		}
	}
	s.ending, s.Tally, s.Aborts, s.AbortedAt = why, tally{}, 0, time.Time{}
}

// EndNamespace ends the alerts of a namespace that has been deleted. Those whose latest trouble was seen after this time are of another of its name.
func (b *Board) EndNamespace(namespace string, until time.Time) {
	if b.byNamespace[namespace] == 0 || until.Before(time.Unix(0, 0)) {
		return
	}
	isLater := func(c event.Condition) bool { return c.Revision > until.UnixMicro() }
	isEarlier := func(record *state.Alert) bool {
		if record.IsOpen() {
			return !slices.ContainsFunc(record.Conditions, isLater)
		}
		return len(record.Dismissed) == 0 && record.Tally.Since.Before(until) && record.AbortedAt.Before(until)
	}
	for _, record := range b.sorted(func(record *state.Alert) bool { return record.Namespace == namespace && isEarlier(record) }) {
		b.step(record.Key()).end(namespaceDeleted)
	}
}

// Rescope settles every series at the start of a term. What ended runs have left goes if whyNot gives a reason for its event.
func (b *Board) Rescope(whyNot func(*event.Event) Ending) {
	for _, record := range b.sorted(func(*state.Alert) bool { return true }) {
		s := b.step(record.Key())
		for i := range s.Conditions {
			if why := whyNot(s.Conditions[i].Event); why != (Ending{}) {
				release(&s.Conditions[i])
				s.ending = why
			}
		}
	}
}
