// Package roster keeps the Jobs that have more to come, with what the rules remember of each, and how far each watch has come.
// After a gap in a watch, it works out from a list what was missed. It does no I/O and reads no clock.
package roster

import (
	"iter"
	"maps"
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
}

// New takes over the maps Cursors, Jobs and Finished of saved.
func New(saved *state.State) *Roster {
	return &Roster{cursors: saved.Cursors, jobs: saved.Jobs, finished: saved.Finished, waits: map[string]rules.Waits{}}
}

// Snapshot returns what is to be saved. Later changes leave it alone.
func (r *Roster) Snapshot() (map[string]state.Cursor, map[string]*state.TrackedJob, map[string]state.Finished) {
	return maps.Clone(r.cursors), maps.Clone(r.jobs), maps.Clone(r.finished)
}

// Get returns nil for a Job that is not tracked.
func (r *Roster) Get(uid string) *state.TrackedJob { return r.jobs[uid] }

// All yields the tracked Jobs by UID.
func (r *Roster) All() iter.Seq2[string, *state.TrackedJob] { return maps.All(r.jobs) }

// Len counts the tracked Jobs.
func (r *Roster) Len() int { return len(r.jobs) }

// OwnedBy searches all the tracked Jobs for those of one owner.
func (r *Roster) OwnedBy(ownerUID string) (entries []*state.TrackedJob) {
	for _, entry := range r.jobs {
		if owner := entry.Job.Owner; owner != nil && owner.UID == ownerUID {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Waits returns what a Job's events are waiting for.
func (r *Roster) Waits(uid string) rules.Waits { return r.waits[uid] }

// WaitingOn lists the Jobs of a watch whose events may be waiting for this feed.
func (r *Roster) WaitingOn(watch string, feed rules.Feed) (uids []string) {
	for uid, waits := range r.waits {
		if waits.DependOn(feed) && state.Sees(watch, r.jobs[uid].Job.Namespace) {
			uids = append(uids, uid)
		}
	}
	return uids
}

// MayBeAhead reports whether a Job that is not tracked, and has a Pod that was created at this time, may be still to come.
func (r *Roster) MayBeAhead(uid, namespace string, podCreated time.Time) bool {
	_, isFinished := r.finished[uid]
	return !isFinished && r.IsRecent(r.WatchOf(namespace), podCreated)
}

// Put stores a Job with what the rules remember of it, or forgets it if it has no more to come.
func (r *Roster) Put(job *state.Job, known rules.Memory) {
	delete(r.finished, job.UID)
	delete(r.waits, job.UID)
	isBeingDeleted := known.Verdict != nil && known.Verdict.Outcome == event.OutcomeAborted && !known.Gone
	if known.Verdict != nil && !isBeingDeleted {
		delete(r.jobs, job.UID)
		if !known.Gone && r.IsRecent(r.WatchOf(job.Namespace), job.CreatedAt) {
			r.finished[job.UID] = markOf(job)
		}
		return
	}
	// An entry that stays the same spares the ledger the write of a shard.
	if next, before := (state.TrackedJob{Job: job, Reported: known.Reported}), r.jobs[job.UID]; before == nil || *before != next {
		r.jobs[job.UID] = new(next)
	}
	if known.Waits != (rules.Waits{}) {
		r.waits[job.UID] = known.Waits
	}
}

func markOf(job *state.Job) state.Finished {
	return state.Finished{Namespace: job.Namespace, CreatedAt: job.CreatedAt}
}
