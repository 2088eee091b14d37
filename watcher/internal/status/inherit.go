package status

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// Inherit takes an event from an alert that an earlier format kept, after all members have been shown.
// The notice's Alert, if it has one, says since when there has been trouble and whether it flaps.
func (b *Board) Inherit(n *event.Notice, now time.Time) {
	n.Hints = b.withCronJobsMute(&n.Event, n.Hints)
	b.Take(n, now)
	if !n.IsTrouble() {
		return
	}
	s := b.step(n.Data.SeriesKey())
	c := s.Condition(n.Type)
	if hasRunEnded := n.Data.Job != nil && b.members[n.Data.Job.UID].group == nil; hasRunEnded && !n.IsLone() {
		b.leave(c, happenedAt(&n.Event, now), now)
	}
	s.JoinedTo = joinedTo(&n.Event)
	if n.Alert == nil {
		return
	}
	s.Since, c.Since = clock.EarlierSet(s.Since, n.Alert.Since), clock.EarlierSet(c.Since, n.Alert.Conditions[0].Since)
	if f := n.Alert.Flapping; f != nil {
		s.Tally = tally{Since: cmp.Or(s.Since, c.Since), Runs: f.Runs, Failures: f.Failures, Streaks: 1, IsFlapping: true}
		if f.Persists {
			s.Tally.Streaks = flapStreaks
		}
	}
}

// InheritStreak takes a failure of which an earlier format kept only the count, unless its alert is open or would have expired.
func (b *Board) InheritStreak(n *event.Notice, now time.Time) {
	if b.Alert(n.Data.SeriesKey()) == nil && now.Before(n.Time.Add(keepAfter(&n.Event))) {
		b.Inherit(n, now)
	}
}

// generatedSuffix is what the API server adds to a generateName.
var generatedSuffix = regexp.MustCompile(`[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// joinedTo returns the series that later runs of an earlier format's series belong to, if that is another.
// An event does not say whether a name was generated. A wrong guess names a series that has no runs.
func joinedTo(e *event.Event) event.SeriesKey {
	key, job := e.Data.SeriesKey(), e.Data.Job
	if job == nil || key.Kind != event.SeriesJob && key.Kind != event.SeriesHook {
		return event.SeriesKey{}
	}
	source := event.SeriesSource{Name: key.Name, CreatedAt: job.CreatedAt, Owner: job.Owner, IsHook: key.Kind == event.SeriesHook}
	kind, name := source.Identify()
	if at := generatedSuffix.FindStringIndex(key.Name); kind == event.SeriesJob && at != nil {
		source.GenerateName = key.Name[:at[0]]
		kind, name = source.Identify()
	}
	if joined := (event.SeriesKey{Namespace: key.Namespace, Kind: kind, Name: name}); joined != key {
		return joined
	}
	return event.SeriesKey{}
}

// joined holds, by their JoinedTo, the series that have one.
type joined map[event.SeriesKey]map[event.SeriesKey]bool

func (j joined) add(key, to event.SeriesKey) {
	if to == (event.SeriesKey{}) {
		return
	}
	if j[to] == nil {
		j[to] = map[event.SeriesKey]bool{}
	}
	j[to][key] = true
}

func (j joined) remove(key, to event.SeriesKey) {
	delete(j[to], key)
	if len(j[to]) == 0 {
		delete(j, to)
	}
}

// cureJoined ends what earlier runs have left in the series that have been joined to that of the success.
func (b *Board) cureJoined(n *event.Notice) {
	earlier := b.joined[n.Data.SeriesKey()]
	if len(earlier) == 0 {
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(earlier), func(a, b event.SeriesKey) int { return cmp.Compare(a.Name, b.Name) }) {
		s := b.step(key)
		for i := range s.Conditions {
			if c := &s.Conditions[i]; !c.LeftAt.IsZero() && !n.Data.Job.CreatedAt.Before(c.LeftAt) {
				release(c)
				s.ending = Ending{event.EndedOver, "Job " + n.Data.Job.Name + " has succeeded"}
			}
		}
	}
}
