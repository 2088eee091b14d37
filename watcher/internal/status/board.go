// Package status is the one owner of what is wrong now. It does no I/O and reads no clock.
//
// A series has members: its unfinished runs and its CronJobs. A condition of its alert lasts while a member has that trouble,
// or from when a run has ended with it until a later success. So no event is needed to end one whose member is ignored, renamed or gone.
//
// A caller shows the [Board] the members and events of one change, and then calls [Board.Commit]:
//
//	members.go     who has which trouble now
//	events.go      what an event begins, leaves behind or cures
//	gone.go        the Jobs and Pods that a condition outlasts
//	flapping.go    whether runs fail and succeed by turns
//	settle.go      which conditions are left after a change, and why the others have ended
//	people.go      silences, acknowledgements and resolves
//	timers.go      what time alone changes
//	limits.go      who gives way when there are too many alerts
//	inherit.go     the alerts of an earlier format
//	status.go      how a series stands, for those who store or show it
package status

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Board holds the alerts of an instance. A record that it has given out is never changed, but replaced.
type Board struct {
	cluster  string
	revision int64
	records  map[string]*state.Alert // by the series' key
	marks    *Marks
	membership
	// ofRun finds, by a Job's UID, the series that has a condition about it.
	ofRun map[string]event.SeriesKey
	// ofPod does the same for a Pod that is not known to be gone.
	ofPod map[types.NamespacedName]event.SeriesKey
	// resolved holds the action that has ended a series' alert, for as long as that action is among the marks.
	resolved map[event.SeriesKey]*Action
	joined   joined
	usage
	timers

	// steps are the changes since the last Commit, in order, and touched the series whose status they bear on.
	steps   []*step
	stepOf  map[event.SeriesKey]*step
	touched []event.SeriesKey
}

// Changes is what a Commit has done.
type Changes struct {
	// Alerts holds those that have changed, but for the ones that have been set on an event.
	Alerts []*event.AlertDetail
	// Touched names the series whose status may have changed.
	Touched []event.SeriesKey
	// Review holds the UIDs of members for which [Board.Lacks] has become true.
	Review []string
	// Evicted counts the alerts that have given way at the limit.
	Evicted int
}

// New takes over the map Alerts of saved. The caller must then show it every member, before any other change.
func New(saved *state.State, cluster string) *Board {
	b := &Board{
		cluster: cluster, revision: saved.Revision, records: map[string]*state.Alert{}, marks: &Marks{}, membership: newMembership(), joined: joined{},
		ofRun: map[string]event.SeriesKey{}, ofPod: map[types.NamespacedName]event.SeriesKey{}, resolved: map[event.SeriesKey]*Action{},
		usage: usage{byNamespace: map[string]int{}}, timers: timers{refreshAt: map[event.SeriesKey]time.Time{}},
	}
	for _, record := range saved.Alerts {
		b.store(record.Key(), record)
	}
	return b
}

// Snapshot returns what is to be saved. Later changes leave it alone.
func (b *Board) Snapshot() (revision int64, alerts map[string]*state.Alert) {
	return b.revision, maps.Clone(b.records)
}

// Alerts returns the open ones, the oldest first.
func (b *Board) Alerts() (open []*event.AlertDetail) {
	for _, record := range b.sorted(func(record *state.Alert) bool { return record.IsOpen() }) {
		open = append(open, &record.AlertDetail)
	}
	return open
}

// sorted gives the same order each time, so that every leader tells the same things first.
func (b *Board) sorted(keep func(*state.Alert) bool) (records []*state.Alert) {
	for _, record := range b.records {
		if keep(record) {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, byAge)
	return records
}

// SeriesOfRun returns the series that has a condition about this Job, if one has.
func (b *Board) SeriesOfRun(uid string) (key event.SeriesKey, found bool) {
	key, found = b.ofRun[uid]
	return key, found
}

// Runs yields the Jobs that conditions are about.
func (b *Board) Runs(yield func(*event.Job) bool) {
	for _, record := range b.records {
		for i := range record.Conditions {
			if job := record.Conditions[i].Event.Data.Job; job != nil && job.UID != "" && !yield(job) {
				return
			}
		}
	}
}

// nextRevision follows the clock, so that it also grows after the saved state has been lost.
func (b *Board) nextRevision(now time.Time) int64 {
	b.revision = max(b.revision+1, now.UnixMicro())
	return b.revision
}

// step is a change to one series' record, in the making.
type step struct {
	state.Alert
	key    event.SeriesKey
	before *state.Alert // nil if the series had no record
	// notice is the event that the change goes with, and good the last that has ended or cured something.
	notice, good *event.Notice
	// success is the event of a run that has done its work.
	success *event.Notice
	// ending says why a condition that nothing holds any more has ended, where good does not.
	ending Ending
	// review is for [Changes].
	review []string
	// hasOtherHolders means that a member has left, or its troubles have changed.
	hasOtherHolders bool
	// isEvicted means that nothing of the record may stay.
	isEvicted bool
}

// step begins a change to the series, or goes on with one.
func (b *Board) step(key event.SeriesKey) *step {
	if s := b.stepOf[key]; s != nil {
		return s
	}
	s := &step{key: key, before: b.records[key.String()]}
	if s.before != nil {
		s.Alert = *s.before
		s.Conditions, s.Dismissed, s.End = slices.Clone(s.Conditions), slices.Clone(s.Dismissed), nil
	}
	s.Cluster, s.Namespace, s.Series = b.cluster, key.Namespace, event.AlertSeries{Kind: key.Kind, Name: key.Name}
	if b.stepOf == nil {
		b.stepOf = map[event.SeriesKey]*step{}
	}
	b.steps, b.stepOf[key] = append(b.steps, s), s
	return s
}

// existingStep is step for a change that can only bear on what is there. It returns nil if nothing is.
func (b *Board) existingStep(key event.SeriesKey) *step {
	if len(b.records)+len(b.steps) == 0 || b.stepOf[key] == nil && b.records[key.String()] == nil {
		return nil
	}
	return b.step(key)
}

// Touch notes that the status of a series may have changed.
func (b *Board) Touch(key event.SeriesKey) {
	if len(b.touched) == 0 || b.touched[len(b.touched)-1] != key {
		b.touched = append(b.touched, key)
	}
}

// Commit settles each series that has changed, and sets its alert on the event that the change goes with.
func (b *Board) Commit(now time.Time) (changes Changes) {
	if len(b.touched) > 0 {
		b.nextRevision(now)
	}
	for len(b.steps) > 0 {
		steps := b.steps
		b.steps, b.stepOf = nil, nil
		for _, s := range steps {
			b.commit(s, now, &changes)
		}
		changes.Evicted += b.evict()
	}
	changes.Touched, b.touched = b.touched, nil
	return changes
}

func (b *Board) commit(s *step, now time.Time, changes *Changes) {
	b.settle(s, now)
	changes.Review = append(append(changes.Review, s.review...), b.successors(s)...)
	var before state.Alert
	if s.before != nil {
		before = *s.before
		before.End = nil
	}
	hasChanged := (before.IsOpen() || s.IsOpen()) && !reflect.DeepEqual(before.AlertDetail, s.AlertDetail)
	if hasChanged {
		s.stamp(b.nextRevision(now))
		b.Touch(s.key)
	}

	record := new(s.Alert)
	record.Size, before.Size = 0, 0
	alert := &record.AlertDetail
	if !s.IsOpen() {
		alert = new(s.AlertDetail)
		record.AlertDetail = event.AlertDetail{Alert: event.Alert{Namespace: s.Namespace, Series: s.Series}}
	}
	switch {
	case !s.isWorthKeeping(now):
		b.store(s.key, nil)
	case !reflect.DeepEqual(&before, record):
		b.store(s.key, record)
	}

	switch {
	case s.notice != nil && (hasChanged || s.IsOpen()):
		s.notice.Alert = alert
	case hasChanged:
		changes.Alerts = append(changes.Alerts, alert)
	}
}

// store replaces the series' record, or deletes it for nil, and keeps the indexes right.
func (b *Board) store(key event.SeriesKey, record *state.Alert) {
	name := key.String()
	if before := b.records[name]; before != nil {
		b.count(before, -1)
		b.joined.remove(key, before.JoinedTo)
		for i := range before.Conditions {
			delete(b.ofRun, before.Conditions[i].Event.JobUID())
			delete(b.ofPod, types.NamespacedName{Namespace: key.Namespace, Name: podOf(before.Conditions[i].Event)})
		}
		delete(b.records, name)
	}
	if record == nil {
		return
	}
	b.records[name] = record
	b.count(record, +1)
	b.joined.add(key, record.JoinedTo)
	b.wakeAt(dueAt(record))
	for i := range record.Conditions {
		if uid := record.Conditions[i].Event.JobUID(); uid != "" {
			b.ofRun[uid] = key
		}
		if pod := podOf(record.Conditions[i].Event); pod != "" {
			b.ofPod[types.NamespacedName{Namespace: key.Namespace, Name: pod}] = key
		}
	}
}

// cronJobOf goes by the name, which a CronJob keeps when it is deleted and created again. It is empty for other work.
func cronJobOf(e *event.Event) string {
	if e.Data.CronJob == nil {
		return ""
	}
	return e.Data.CronJob.Name
}
