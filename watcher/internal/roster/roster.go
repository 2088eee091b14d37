// Package roster keeps the Jobs that have more to come, with what the rules remember of each, and how far each watch has come.
// After a gap in a watch, it works out from a list what was missed. It does no I/O and reads no clock.
package roster

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Roster holds the tracked Jobs by UID. A record that it has given out is never changed, but replaced.
type Roster struct {
	cursors  map[string]state.Cursor
	jobs     map[string]*state.TrackedJob
	finished map[string]state.Finished
	waits    map[string]rules.Waits // for the few Jobs that have any
	// byPodKey has the UIDs of the runs whose Pods go by a label, and children those of the runs that a parent speaks for, by the parent's.
	byPodKey map[string]string
	children map[string]map[string]bool
}

// New takes over the maps Cursors, Jobs and Finished of saved.
func New(saved *state.State) *Roster {
	r := &Roster{
		cursors: saved.Cursors, jobs: saved.Jobs, finished: saved.Finished, waits: map[string]rules.Waits{},
		byPodKey: map[string]string{}, children: map[string]map[string]bool{},
	}
	for _, entry := range r.jobs {
		r.index(entry.Job)
	}
	return r
}

func (r *Roster) index(job *state.Job) {
	if job.PodKey() != job.UID {
		r.byPodKey[job.PodKey()] = job.UID
	}
	if job.Owner == nil || job.Parent == nil {
		return
	}
	if r.children[job.Owner.UID] == nil {
		r.children[job.Owner.UID] = map[string]bool{}
	}
	r.children[job.Owner.UID][job.UID] = true
}

// set replaces a record, or deletes it for nil, and keeps the indexes right.
func (r *Roster) set(uid string, entry *state.TrackedJob) {
	if before := r.jobs[uid]; before != nil {
		if key := before.Job.PodKey(); r.byPodKey[key] == uid {
			delete(r.byPodKey, key)
		}
		if owner := before.Job.Owner; owner != nil && r.children[owner.UID] != nil {
			delete(r.children[owner.UID], uid)
			if len(r.children[owner.UID]) == 0 {
				delete(r.children, owner.UID)
			}
		}
	}
	if entry == nil {
		delete(r.jobs, uid)
		return
	}
	r.jobs[uid] = entry
	r.index(entry.Job)
}

// Snapshot returns what is to be saved. Later changes leave it alone.
func (r *Roster) Snapshot() (map[string]state.Cursor, map[string]*state.TrackedJob, map[string]state.Finished) {
	return maps.Clone(r.cursors), maps.Clone(r.jobs), maps.Clone(r.finished)
}

// Get returns nil for a Job that is not tracked.
func (r *Roster) Get(uid string) *state.TrackedJob { return r.jobs[uid] }

// ByPodKey is Get for a run's PodKey or its UID.
func (r *Roster) ByPodKey(key string) *state.TrackedJob { return r.jobs[cmp.Or(r.byPodKey[key], key)] }

// ChildrenOf returns the tracked runs that a parent speaks for, in the order of their UIDs.
func (r *Roster) ChildrenOf(parent *state.Job) (children []*state.TrackedJob) {
	for _, uid := range slices.Sorted(maps.Keys(r.children[parent.UID])) {
		if child := r.jobs[uid]; child.Job.Namespace == parent.Namespace { // an owner reference is its author's word
			children = append(children, child)
		}
	}
	return children
}

// All yields the tracked Jobs by UID.
func (r *Roster) All() iter.Seq2[string, *state.TrackedJob] { return maps.All(r.jobs) }

// Len counts the tracked Jobs.
func (r *Roster) Len() int { return len(r.jobs) }

// Waits returns what a Job's events are waiting for.
func (r *Roster) Waits(uid string) rules.Waits { return r.waits[uid] }

// WaitingOn lists the runs in the namespace of a watch whose events may be waiting for this feed.
func (r *Roster) WaitingOn(watch string, feed rules.Feed) (uids []string) {
	for uid, waits := range r.waits {
		if waits.DependOn(feed) && state.Sees(watch, r.jobs[uid].Job.Namespace) {
			uids = append(uids, uid)
		}
	}
	return uids
}

// MayBeAhead reports whether a run that is not tracked, and has a Pod or a child that was created at this time, may be still to come.
func (r *Roster) MayBeAhead(watch, uid string, created time.Time) bool {
	_, isFinished := r.finished[uid]
	return !isFinished && r.IsRecent(watch, created)
}

// Put stores a Job with what the rules remember of it, or forgets it if it has no more to come.
func (r *Roster) Put(job *state.Job, known rules.Memory) {
	delete(r.finished, job.UID)
	delete(r.waits, job.UID)
	isBeingDeleted := known.Verdict != nil && known.Verdict.Outcome == event.OutcomeAborted && !known.Gone && !job.DeletedAt.IsZero()
	if known.Verdict != nil && !isBeingDeleted {
		r.set(job.UID, nil)
		if mark := r.markOf(job); !known.Gone && r.isWorthKeeping(r.WatchOf(job), mark) {
			r.finished[job.UID] = mark
		}
		return
	}
	// An entry that stays the same spares the ledger the write of a shard.
	if next, before := (state.TrackedJob{Job: job, Reported: known.Reported}), r.jobs[job.UID]; before == nil || *before != next {
		r.set(job.UID, new(next))
	}
	if known.Waits != (rules.Waits{}) {
		r.waits[job.UID] = known.Waits
	}
}
