package roster

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Listing gathers a list of Jobs page by page. The Roster changes only when the list is whole.
type Listing struct {
	roster   *Roster
	watch    string
	jobs     map[string]listed // those that the rules must see
	finished map[string]state.Finished
	unseen   map[string]unseenJob
	newest   time.Time

	finishedAfterPruning int
}

type listed struct {
	*state.Job
	wasTracked bool
}

// BeginListing starts a list in place of a watch on Jobs.
func (r *Roster) BeginListing(watch string) *Listing {
	return &Listing{roster: r, watch: watch, jobs: map[string]listed{}, finished: map[string]state.Finished{}, unseen: map[string]unseenJob{}}
}

// IsRecovery reports whether the list follows an earlier watch, and is not that of a first start.
func (l *Listing) IsRecovery() bool { return hasPast(l.roster.cursors[l.watch]) }

// Newest is the latest creation time in the list.
func (l *Listing) Newest() time.Time { return l.newest }

// Add takes one page, and lets go of the Jobs that finished long ago.
func (l *Listing) Add(page []*state.Job) {
	cursor := l.roster.cursors[l.watch]
	areRecordsWhole := cursor.Version != "" && !cursor.Reread
	for _, job := range page {
		l.newest = clock.Later(l.newest, job.CreatedAt)
		before, isTracked := l.roster.jobs[job.UID]
		isUnchanged := isTracked && before.Job.Version == job.Version
		switch {
		case isUnchanged && areRecordsWhole:
			l.jobs[before.Job.UID] = listed{before.Job, true} // so that an unchanged Job is not in memory twice
		case isTracked:
			l.jobs[job.UID] = listed{job, true}
		default:
			if run, isNews := l.recognize(job, cursor); isNews {
				l.jobs[job.UID] = listed{run, false}
			} else {
				l.finished[job.UID] = l.roster.markOf(run)
			}
		}
	}
	if len(l.finished) > 2*l.finishedAfterPruning { // at each page, a long list would take quadratic time
		l.prune()
	}
}

// recognize is for an object that is not tracked. It returns the run that the object is at, and whether the rules have yet to see that.
func (l *Listing) recognize(job *state.Job, cursor state.Cursor) (run *state.Job, isNews bool) {
	_, isReported := l.roster.finished[job.UID]
	isNew := isRecent(cursor, job.CreatedAt)
	// The watch would have tracked it, so it has ended, even if a later stage hides that.
	wasSeenToEnd := job.Workload != nil && cursor.Version != "" && !isNew
	switch {
	case isReported, wasSeenToEnd:
		return l.roster.Recognize(job)
	case job.Ending == nil:
		return job, true
	}
	return job, isNew && !wasOutOfScope(cursor, job)
}

func (l *Listing) prune() {
	cursor := state.Cursor{Newest: clock.Later(l.roster.cursors[l.watch].Newest, l.newest)}
	maps.DeleteFunc(l.finished, func(_ string, f state.Finished) bool { return !isRecent(cursor, f.CreatedAt) && !f.IsLasting() })
	l.finishedAfterPruning = len(l.finished)
}

// Vanished returns the tracked Jobs that the list lacks.
func (l *Listing) Vanished() (entries []*state.TrackedJob) {
	for uid, entry := range l.roster.jobs {
		if _, isListed := l.jobs[uid]; !isListed && state.Shows(l.watch, entry.Job.Kind(), entry.Job.Namespace) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Missed compares the whole list with the tracked Jobs, and yields what the watch would have shown. The caller runs
// the rules on each before it takes the next. attested holds, by UID, the endings that were found in Events.
func (l *Listing) Missed(version string, attested map[string]*state.Ending) iter.Seq[rules.Sighting] {
	r := l.roster
	r.DateScopeChange(l.watch, version)
	order := l.inOrder(attested)
	maps.DeleteFunc(r.finished, func(_ string, f state.Finished) bool { return state.Shows(l.watch, f.Kind, f.Namespace) })
	l.prune()
	maps.Copy(r.finished, l.finished)
	return func(yield func(rules.Sighting) bool) {
		for _, next := range order {
			if seen, isNews := l.take(next, attested[next.uid]); isNews && !yield(seen) {
				return
			}
		}
	}
}

// take looks at the Roster as it is now, because a verdict that was waiting for its cause may have gone out since the list began.
func (l *Listing) take(next turn, attested *state.Ending) (seen rules.Sighting, isNews bool) {
	entry, isTracked := l.roster.jobs[next.uid]
	job, unseen := l.jobs[next.uid], l.unseen[next.uid]
	delete(l.jobs, next.uid)
	switch {
	case unseen.ending != nil:
		seen = rules.Sighting{Job: unseen.job, Gone: true, Vanished: true, Attested: unseen.ending}
	case next.gone && !isTracked:
		return seen, false
	case next.gone:
		seen = rules.Sighting{Job: entry.Job, Gone: true, Vanished: entry.Job.Ending == nil, Attested: attested}
	case job.wasTracked && !isTracked:
		if seen.Job, isNews = l.roster.Recognize(job.Job); !isNews {
			l.roster.finished[next.uid] = l.roster.markOf(seen.Job)
			return seen, false
		}
	default:
		seen.Job = job.Job
	}
	// A vanished Job has nothing to wait for: what its Events say is not stored, and its Pods went with it.
	seen.Listed, seen.NoWait = true, seen.Vanished
	return seen, true
}

// turn is a Job's place among those whose events were missed.
type turn struct {
	uid  string
	at   time.Time
	gone bool
}

// inOrder goes by time, which a series's streak depends on. It leaves out the unseen Jobs whose end
// is not on record: without it, nothing tells a deletion from a throttled Event.
func (l *Listing) inOrder(attested map[string]*state.Ending) []turn {
	order := make([]turn, 0, len(l.jobs))
	for uid, job := range l.jobs {
		order = append(order, turn{uid: uid, at: lastChange(job.Job)})
	}
	for _, entry := range l.Vanished() {
		at := lastChange(entry.Job)
		if ending := attested[entry.Job.UID]; ending != nil {
			at = ending.At
		}
		order = append(order, turn{uid: entry.Job.UID, at: at, gone: true})
	}
	for uid, found := range l.unseen {
		if found.ending != nil {
			order = append(order, turn{uid: uid, at: found.ending.At, gone: true})
		}
	}
	slices.SortFunc(order, turn.compare)
	return order
}

// compare puts a vanished Job ahead of one that took its name within the same second.
func (t turn) compare(other turn) int {
	if order := t.at.Compare(other.at); order != 0 || t.gone == other.gone {
		return cmp.Or(order, cmp.Compare(t.uid, other.uid))
	}
	if t.gone {
		return -1
	}
	return 1
}

func lastChange(j *state.Job) time.Time {
	if j.Ending != nil && !j.Ending.At.IsZero() {
		return j.Ending.At
	}
	return clock.Later(clock.Later(j.CreatedAt, j.StartedAt), clock.Later(j.LastSuspension().At, j.DeletedAt))
}

// Reread replaces the records of the Jobs that have not changed since they were saved. The watch will show the others.
func (r *Roster) Reread(page []*state.Job) {
	for _, job := range page {
		switch entry := r.jobs[job.UID]; {
		case entry != nil && entry.Job.Version == job.Version:
			r.set(job.UID, &state.TrackedJob{Job: workload.Continuing(job, entry.Job), Reported: entry.Reported})
		case entry == nil && !isAfter(job.Version, r.cursors[r.WatchOf(job)].Version):
			r.Remark(workload.InRound(job, r.finished[job.UID].Rerun))
		}
	}
}

// FinishRereading follows the last page for Reread, or a list. The watch's records are then by the description that has this digest.
func (r *Roster) FinishRereading(watch, digest string) {
	cursor := r.cursors[watch]
	cursor.Reread, cursor.Digest = false, digest
	r.cursors[watch] = cursor
}
