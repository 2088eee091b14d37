package policy

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/paged"
	"github.com/jobherald/jobherald/watcher/event"
)

// What one sink may remember. The limits protect etcd.
const (
	maxStates = 16_000
	maxBytes  = 24 << 20
	// At a limit, the states that would expire soonest do so at once: one in so many of all.
	evictOneIn = 100
)

// Store holds one sink's states. It is not safe for concurrent use.
type Store struct {
	states *paged.Store[string, State, States] // by name, and sized in bytes of JSON
	due    map[string]time.Time
	// nextDue is no later than any due time.
	nextDue time.Time
	// isStale means that the due times were worked out under another policy, or not at all.
	isStale bool
}

// Outcome is what an event or a timer has done to a Store.
type Outcome struct {
	Outputs []Output
	// HeldBack says why an event that concerns the sink has no notification.
	HeldBack string
	// Changed means that there is something to save.
	Changed bool
	// Evicted counts the states that expired early, at the limit.
	Evicted int
}

// OnEvent runs the policy for the next event. It fails, and changes nothing, if the event cannot be saved.
func (s *Store) OnEvent(p Policy, in Input, now time.Time) (out Outcome, err error) {
	state := s.stateFor(in.Event)
	if state.ExpiresAt.IsZero() && !in.Wanted {
		return out, nil
	}
	decision := p.OnEvent(state, in, now)
	err = s.apply(p, decision, now, &out)
	s.evict(p, now, &out)
	return out, err
}

// stateFor prefers the state of the Job or CronJob itself, if that has trouble from before it joined its series.
func (s *Store) stateFor(e *event.Event) State {
	if own, _ := s.states.Get(e.Data.Namespace() + "/" + ownName(e)); own.isAbout(e) {
		return own
	}
	state, _ := s.states.Get(nameOf(e))
	state.Name = nameOf(e)
	return state
}

func (s State) isAbout(e *event.Event) bool {
	return s.worst(func(t *Trouble) bool {
		return slices.Contains(t.Runs, runOf(e)) || isOfSameCronJob(t.Event, e)
	}) != nil
}

// OnTimer does what has fallen due by now.
func (s *Store) OnTimer(p Policy, now time.Time) (out Outcome) {
	if !s.isStale && now.Before(s.nextDue) {
		return out
	}
	if s.isStale {
		for name, state := range s.states.All() {
			s.due[name] = p.Due(state, now)
		}
	}
	s.isStale, s.nextDue = false, now.Add(keepWatched)
	var names []string
	for name, due := range s.due {
		if now.Before(due) {
			s.nextDue = clock.Earlier(s.nextDue, due)
		} else {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(s.due[a].Compare(s.due[b]), cmp.Compare(a, b)) })
	for _, name := range names {
		state, _ := s.states.Get(name)
		_ = s.apply(p, p.OnTimer(state, now), now, &out) // a timer adds no event, so what could be saved still can
	}
	return out
}

// NextDue returns when OnTimer is to be called, which may be in the past.
func (s *Store) NextDue() time.Time {
	if s.isStale {
		return time.Time{}
	}
	return s.nextDue
}

// PolicyChanged has the next OnTimer look at every state, after a change to the rules or the silences.
func (s *Store) PolicyChanged() { s.isStale = true }

func (s *Store) apply(p Policy, d Decision, now time.Time, out *Outcome) error {
	name := d.State.Name
	before, existed := s.states.Get(name)
	if d.State.ExpiresAt.IsZero() {
		out.Changed = out.Changed || existed
		s.remove(name)
	} else {
		if !reflect.DeepEqual(before, d.State) {
			if err := s.put(d.State); err != nil {
				return err
			}
			out.Changed = true
		}
		s.due[name] = p.Due(d.State, now)
		s.nextDue = clock.Earlier(s.nextDue, s.due[name])
	}
	out.Outputs, out.HeldBack = append(out.Outputs, d.Outputs...), d.HeldBack
	return nil
}

func (s *Store) put(state State) error {
	encoded, err := json.Marshal(state)
	if err == nil {
		s.states.Put(state.Name, state, len(encoded))
	}
	return err
}

func (s *Store) remove(name string) {
	s.states.Delete(name)
	delete(s.due, name)
}

func (s *Store) evict(p Policy, now time.Time, out *Outcome) {
	for s.states.Len() > maxStates || s.states.Size() > maxBytes {
		bySoonest := slices.SortedFunc(s.states.Values(), func(a, b State) int {
			return cmp.Or(a.ExpiresAt.Compare(b.ExpiresAt), cmp.Compare(a.Name, b.Name))
		})
		for _, state := range bySoonest[:len(bySoonest)/evictOneIn+1] {
			expiry := &step{Policy: p, State: state.clone(), now: now}
			expiry.expire()
			s.remove(state.Name)
			out.Outputs = append(out.Outputs, expiry.outputs...)
			out.Evicted++
		}
	}
}

// Len counts the series that are remembered.
func (s *Store) Len() int { return s.states.Len() }

// CountOpen counts the alerts that the sink has open.
func (s *Store) CountOpen() (count int) {
	for state := range s.states.Values() {
		if state.Told != nil {
			count++
		}
	}
	return count
}

// Open returns a reminder for each alert that the sink has open.
func (s *Store) Open() (open []Output) {
	for state := range s.states.Values() {
		t := state.worst(isTold)
		if state.Ending != nil {
			t = &Trouble{Event: state.Ending.Event, Hints: state.Ending.Hints}
		}
		if t != nil {
			n := state.describe(alert.Remind, t.Event)
			n.ID, n.At = n.OpenID, state.Told.At
			open = append(open, Output{Notification: n, Event: t.Event, Hints: t.Hints})
		}
	}
	return open
}

// IsSuperseded reports whether sending n now would reopen an alert that has ended, or end a later one.
func (s *Store) IsSuperseded(n alert.Notification) bool {
	if n.OpenID == "" {
		return false
	}
	_, name, _ := strings.Cut(n.Key, "/")
	state, _ := s.states.Get(name)
	isOpen := state.Told != nil
	if n.Action.Ends() {
		return isOpen
	}
	return !isOpen || state.Told.OpenID != n.OpenID
}
