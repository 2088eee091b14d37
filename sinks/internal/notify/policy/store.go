package alert

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// What one sink may remember. The limits protect etcd.
const (
	maxStates = 16_000
	maxBytes  = 24 << 20
	// At a limit, the states that would expire soonest do so at once: one in so many of all.
	evictOneIn = 100
)

// Store holds one sink's states. The zero value is empty. It is not safe for concurrent use.
type Store struct {
	byName map[string]*entry
	shards []*shard
	bytes  int
	// nextDue is no later than any entry's due time.
	nextDue time.Time
	// isStale means that the due times were worked out under another policy, or not at all.
	isStale bool
}

type entry struct {
	state State
	bytes int
	due   time.Time
	shard *shard
}

// Outcome is what an event or a timer has done to a Store.
type Outcome struct {
	Notices []Notice
	// HeldBack says why an event that concerns the sink has no notice.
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
	name := nameOf(e)
	if own := s.byName[e.Data.Namespace()+"/"+ownName(e)]; own != nil && own.state.isAbout(e) {
		return own.state
	}
	if found := s.byName[name]; found != nil {
		return found.state
	}
	return State{Name: name}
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
	var due []*entry
	s.nextDue = now.Add(keepWatched)
	for _, e := range s.byName {
		if s.isStale {
			e.due = p.Due(e.state, now)
		}
		if now.Before(e.due) {
			s.nextDue = clock.Earlier(s.nextDue, e.due)
		} else {
			due = append(due, e)
		}
	}
	s.isStale = false
	slices.SortFunc(due, func(a, b *entry) int { return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.state.Name, b.state.Name)) })
	for _, e := range due {
		_ = s.apply(p, p.OnTimer(e.state, now), now, &out) // a timer adds no event, so what could be saved still can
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
	before := s.byName[d.State.Name]
	switch {
	case d.State.ExpiresAt.IsZero():
		out.Changed = out.Changed || before != nil
		s.remove(d.State.Name)
	case before == nil || !reflect.DeepEqual(before.state, d.State):
		if err := s.put(d.State, nil); err != nil {
			return err
		}
		out.Changed = true
	}
	if after := s.byName[d.State.Name]; after != nil {
		after.due = p.Due(after.state, now)
		s.nextDue = clock.Earlier(s.nextDue, after.due)
	}
	out.Notices, out.HeldBack = append(out.Notices, d.Notices...), d.HeldBack
	return nil
}

// put keeps a state in its shard. A new one goes into the shard given, or with nil into any that has room.
func (s *Store) put(state State, into *shard) error {
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if before := s.byName[state.Name]; before != nil && before.shard.hasRoomFor(len(encoded)-before.bytes) {
		into = before.shard
	}
	s.remove(state.Name)
	if into == nil {
		into = s.shardWithRoomFor(len(encoded))
	}
	if s.byName == nil {
		s.byName = map[string]*entry{}
	}
	e := &entry{state: state, bytes: len(encoded), shard: into}
	s.byName[state.Name] = e
	s.bytes += e.bytes
	into.add(e)
	return nil
}

func (s *Store) remove(name string) {
	if e := s.byName[name]; e != nil {
		delete(s.byName, name)
		s.bytes -= e.bytes
		e.shard.remove(e)
	}
}

func (s *Store) evict(p Policy, now time.Time, out *Outcome) {
	for len(s.byName) > maxStates || s.bytes > maxBytes {
		bySoonest := slices.SortedFunc(maps.Values(s.byName), func(a, b *entry) int {
			return cmp.Or(a.state.ExpiresAt.Compare(b.state.ExpiresAt), cmp.Compare(a.state.Name, b.state.Name))
		})
		for _, e := range bySoonest[:len(bySoonest)/evictOneIn+1] {
			expiry := &step{Policy: p, State: e.state.clone(), now: now}
			expiry.expire()
			s.remove(e.state.Name)
			out.Notices = append(out.Notices, expiry.notices...)
			out.Evicted++
		}
	}
}

// Len counts the series that are remembered.
func (s *Store) Len() int { return len(s.byName) }

// CountOpen counts the alerts that the sink has open.
func (s *Store) CountOpen() (count int) {
	for _, e := range s.byName {
		if e.state.Told != nil {
			count++
		}
	}
	return count
}

// Open returns a reminder for each alert that the sink has open.
func (s *Store) Open() (open []Notice) {
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		state := s.byName[name].state
		t := state.worst(isTold)
		if state.Ending != nil {
			t = &Trouble{Event: state.Ending.Event, Hints: state.Ending.Hints}
		}
		if t != nil {
			n := state.describe(Remind, t.Event)
			n.ID, n.At = n.OpenID, state.Told.At
			open = append(open, Notice{Notification: n, Event: t.Event, Hints: t.Hints})
		}
	}
	return open
}

// IsOutdated reports whether sending n now would reopen an alert that has ended, or end a later one.
func (s *Store) IsOutdated(n Notification) bool {
	if n.OpenID == "" {
		return false
	}
	_, name, _ := strings.Cut(n.Key, "/")
	e := s.byName[name]
	isOpen := e != nil && e.state.Told != nil
	if n.Action.Ends() {
		return isOpen
	}
	return !isOpen || e.state.Told.OpenID != n.OpenID
}
