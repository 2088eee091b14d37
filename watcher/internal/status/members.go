package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Troubles is a set of the types of condition that a member can have.
type Troubles uint8

// heldTypes are those types. A run has the first three, and a CronJob the others.
var heldTypes = [...]event.Type{event.JobStuck, event.JobOverdue, event.JobRetrying, event.JobFailed, event.CronJobMissed, event.CronJobStale}

// TroublesOf passes over a type that no member can have.
func TroublesOf(types ...event.Type) (set Troubles) {
	for _, eventType := range types {
		if i := slices.Index(heldTypes[:], eventType); i >= 0 {
			set |= 1 << i
		}
	}
	return set
}

// Has reports whether the type is in the set.
func (t Troubles) Has(eventType event.Type) bool { return t&TroublesOf(eventType) != 0 }

// Member is an unfinished run or a CronJob, as it is now.
type Member struct {
	UID      string
	Series   event.SeriesKey
	Troubles Troubles
	Hints    event.Hints
	// CronJob is the name of one, and empty for a run.
	CronJob string
	// IsDeleted is for a CronJob that another of its name may yet follow.
	IsDeleted bool
}

// membership is worked out anew by each leader. It is small, because every Job in flight is in it.
type membership struct {
	members  map[string]member // by UID
	groups   map[event.SeriesKey]*group
	cronJobs map[string]cronJob // by UID
}

type member struct {
	group    *group
	index    int32 // in the group's uids
	troubles Troubles
}

type cronJob struct {
	name      string
	muteUntil time.Time
	isDeleted bool
}

// group is the members of one series.
type group struct {
	key  event.SeriesKey
	uids []string
	// holders counts them for each of heldTypes.
	holders [len(heldTypes)]int32
}

func newMembership() membership {
	return membership{members: map[string]member{}, groups: map[event.SeriesKey]*group{}, cronJobs: map[string]cronJob{}}
}

func (g *group) count(troubles Troubles, sign int32) {
	for i := range heldTypes {
		if troubles&(1<<i) != 0 {
			g.holders[i] += sign
		}
	}
}

func (m *membership) isHeld(key event.SeriesKey, eventType event.Type) bool {
	g, i := m.groups[key], slices.Index(heldTypes[:], eventType)
	return g != nil && i >= 0 && g.holders[i] > 0
}

// mayComeBack reports whether a CronJob that is created again would bring the trouble with it.
func (b *Board) mayComeBack(key event.SeriesKey, eventType event.Type) bool {
	isDeleted := func(uid string) bool { return b.cronJobs[uid].isDeleted }
	return eventType == event.JobFailed && key.Kind != event.SeriesNamed && slices.ContainsFunc(b.Members(key), isDeleted)
}

// Members returns the UIDs of a series' unfinished runs and CronJobs. The caller must not keep or change them.
func (b *Board) Members(key event.SeriesKey) []string {
	if g := b.groups[key]; g != nil {
		return g.uids
	}
	return nil
}

// Put shows a member as it is now. Its troubles become conditions only through [Board.Take] or [Board.Restate].
func (b *Board) Put(next Member) {
	known, isKnown := b.members[next.UID]
	if isKnown && known.group.key != next.Series {
		b.Remove(next.UID, SeriesChanged(next.Series))
		known, isKnown = member{}, false
	}
	if !isKnown {
		g := b.groups[next.Series]
		if g == nil {
			g = &group{key: next.Series}
			b.groups[next.Series] = g
		}
		known.group, known.index, g.uids = g, int32(len(g.uids)), append(g.uids, next.UID)
		b.Touch(next.Series)
	}
	known.group.count(known.troubles, -1)
	known.group.count(next.Troubles, +1)
	if known.troubles != next.Troubles {
		if s := b.existingStep(next.Series); s != nil {
			s.hasOtherHolders = true
		}
	}
	known.troubles = next.Troubles
	b.members[next.UID] = known

	if next.CronJob == "" {
		b.SetHints(next.UID, next.Hints)
		return
	}
	// Its runs may have a mute of their own, so only a change reaches their conditions, and it cuts none of those short.
	if before, wasSeen := b.cronJobs[next.UID]; wasSeen && !before.muteUntil.Equal(next.Hints.MuteUntil) {
		b.Touch(next.Series)
		b.existingStep(next.Series).eachAbout(next.UID, next.CronJob, func(c *event.Condition) {
			if c.Hints.MuteUntil.Equal(before.muteUntil) || c.Hints.MuteUntil.Before(next.Hints.MuteUntil) {
				c.Hints.MuteUntil = next.Hints.MuteUntil
			}
		})
	}
	b.cronJobs[next.UID] = cronJob{next.CronJob, next.Hints.MuteUntil, next.IsDeleted}
}

// SetHints gives the conditions about a Job, which may have ended, what its annotations say now.
func (b *Board) SetHints(uid string, hints event.Hints) {
	if key, found := b.ofRun[uid]; found {
		b.step(key).eachAbout(uid, "", func(c *event.Condition) { c.Hints = b.withCronJobsMute(c.Event, hints) })
	}
}

// withCronJobsMute is for a mute that its CronJob's template has been given since the event's run was created.
func (b *Board) withCronJobsMute(e *event.Event, hints event.Hints) event.Hints {
	if cronJob := e.Data.CronJob; cronJob != nil {
		hints.MuteUntil = clock.Later(hints.MuteUntil, b.cronJobs[cronJob.UID].muteUntil)
	}
	return hints
}

// Leave takes out a member that has ended or gone. What it has left behind stays, and its other conditions end for this reason.
func (b *Board) Leave(uid string, why Ending) {
	known, isKnown := b.members[uid]
	if !isKnown {
		return
	}
	g, last := known.group, len(known.group.uids)-1
	moved := b.members[g.uids[last]]
	moved.index = known.index
	b.members[g.uids[last]], g.uids[known.index] = moved, g.uids[last]
	g.uids = slices.Delete(g.uids, last, last+1)
	g.count(known.troubles, -1)
	if len(g.uids) == 0 {
		delete(b.groups, g.key)
	}
	delete(b.members, uid)
	delete(b.cronJobs, uid)
	b.Touch(g.key)
	if s := b.existingStep(g.key); s != nil {
		s.ending, s.hasOtherHolders = cmp.Or(s.ending, why), true
	}
}

// Remove is for a CronJob, or a Job that may have ended, which is no longer part of its series. What it has left behind goes with it.
func (b *Board) Remove(uid string, why Ending) {
	if _, isCronJob := b.cronJobs[uid]; isCronJob && why == Ignored {
		b.releaseRunsOf(uid, why)
	}
	key, found := b.ofRun[uid]
	if known, isMember := b.members[uid]; isMember {
		key, found = known.group.key, true
	}
	if found {
		b.existingStep(key).eachAbout(uid, b.cronJobs[uid].name, release)
		b.Leave(uid, why)
		if s := b.stepOf[key]; s != nil {
			s.ending = why
		}
	}
}

// releaseRunsOf looks at every series, because a CronJob's run may have been annotated into another.
func (b *Board) releaseRunsOf(cronJobUID string, why Ending) {
	isOfIt := func(c event.Condition) bool {
		return c.Event.Data.CronJob != nil && c.Event.Data.CronJob.UID == cronJobUID
	}
	for _, record := range b.sorted(func(record *state.Alert) bool { return slices.ContainsFunc(record.Conditions, isOfIt) }) {
		s := b.step(record.Key())
		s.eachAbout(cronJobUID, b.cronJobs[cronJobUID].name, release)
		s.ending = why
	}
}

// release lets go of what ended runs have left, so that the condition lasts only if a member has it.
func release(c *event.Condition) { c.LeftAt, c.ExpiresAt, c.IsCured = time.Time{}, time.Time{}, false }

// eachAbout edits the conditions about a Job, or about a CronJob and its runs. The step may be nil.
func (s *step) eachAbout(uid, cronJob string, edit func(*event.Condition)) {
	if s == nil {
		return
	}
	for i := range s.Conditions {
		c := &s.Conditions[i]
		if c.Event.JobUID() == uid || cronJob != "" && cronJobOf(c.Event) == cronJob {
			edit(c)
		}
	}
}

// Lacks returns the troubles of a member that its series' alert does not show, for [Board.Restate].
func (b *Board) Lacks(uid string) (lacking Troubles) {
	known := b.members[uid]
	if known.troubles == 0 {
		return 0
	}
	key := known.group.key
	record := b.records[key.String()]
	if s := b.stepOf[key]; s != nil {
		record = &s.Alert
	}
	if record == nil {
		if !b.hasRoomFor(key.Namespace) {
			return 0
		}
		return known.troubles
	}
	for _, eventType := range heldTypes {
		if known.troubles.Has(eventType) && !slices.Contains(record.Dismissed, eventType) && !b.isToldTruly(record.Condition(eventType)) {
			lacking |= TroublesOf(eventType)
		}
	}
	return lacking
}

// isToldTruly reports whether the condition's event is about something that has the trouble, or has left it. It takes nil.
func (b *Board) isToldTruly(c *event.Condition) bool {
	switch {
	case c == nil:
		return false
	case !c.LeftAt.IsZero(), b.members[c.Event.JobUID()].troubles.Has(c.Event.Type):
		return true
	}
	return c.Event.Data.CronJob != nil && b.members[c.Event.Data.CronJob.UID].troubles.Has(c.Event.Type)
}

// successors returns a member to speak for each condition whose event is about one that no longer has it.
func (b *Board) successors(s *step) (uids []string) {
	for i := range s.Conditions {
		c := &s.Conditions[i]
		if !s.hasOtherHolders || !b.isHeld(s.key, c.Event.Type) || b.isToldTruly(c) {
			continue
		}
		uids = append(uids, b.anyHolder(s.key, c.Event.Type)...)
	}
	return uids
}

// anyHolder returns one member that has the trouble, or none.
func (b *Board) anyHolder(key event.SeriesKey, eventType event.Type) []string {
	members := b.Members(key)
	if i := slices.IndexFunc(members, func(uid string) bool { return b.members[uid].troubles.Has(eventType) }); i >= 0 {
		return members[i : i+1]
	}
	return nil
}
