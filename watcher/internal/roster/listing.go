package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Listing gathers a list of Jobs page by page. The state changes only when the list is whole.
type Listing struct {
	detector  *JobDetector
	namespace string
	jobs      map[string]listed // those that the rules must see
	finished  map[string]state.Finished
	unseen    map[string]unseenJob
	newest    time.Time

	finishedAfterPruning int
}

type listed struct {
	*state.Job
	wasTracked bool
}

// BeginListing starts a list in place of the watch on namespace.
func (d *JobDetector) BeginListing(namespace string) *Listing {
	return &Listing{detector: d, namespace: namespace, jobs: map[string]listed{}, finished: map[string]state.Finished{}, unseen: map[string]unseenJob{}}
}

// Add takes one page, and lets go of the Jobs that finished long ago.
func (l *Listing) Add(page []*state.Job) {
	cursor := l.detector.State.Cursors[l.namespace]
	for _, job := range page {
		l.newest = clock.Later(l.newest, job.CreatedAt)
		before, isTracked := l.detector.State.Jobs[job.UID]
		_, isReported := l.detector.State.Finished[job.UID]
		isUnreported := job.Ending == nil || isRecent(cursor, job.CreatedAt) && !wasOutOfScope(cursor, job)
		switch {
		case isTracked && isSameVersion(before.Job, job):
			l.jobs[before.Job.UID] = listed{before.Job, true} // so that an unchanged Job is not in memory twice
		case isTracked || isUnreported && !isReported:
			l.detector.interner.Job(job)
			l.jobs[job.UID] = listed{job, isTracked}
		default:
			l.finished[job.UID] = state.Finished{Namespace: job.Namespace, CreatedAt: job.CreatedAt}
		}
	}
	if len(l.finished) > 2*l.finishedAfterPruning { // at each page, a long list would take quadratic time
		l.prune()
	}
}

func (l *Listing) prune() {
	cursor := state.Cursor{Newest: clock.Later(l.detector.State.Cursors[l.namespace].Newest, l.newest)}
	maps.DeleteFunc(l.finished, func(_ string, f state.Finished) bool { return !isRecent(cursor, f.CreatedAt) })
	l.finishedAfterPruning = len(l.finished)
}

// Unexplained returns the reported Jobs that are gone without a verdict, for a search of their Events.
func (l *Listing) Unexplained() []*state.Job {
	var jobs []*state.Job
	for _, entry := range l.vanished() {
		if entry.Verdict == nil && entry.Job.Ending == nil && l.detector.Reports(entry.Job) {
			jobs = append(jobs, entry.Job)
		}
	}
	return jobs
}

func (l *Listing) vanished() []*state.TrackedJob {
	var entries []*state.TrackedJob
	for uid, entry := range l.detector.State.Jobs {
		if _, isListed := l.jobs[uid]; !isListed && watches(l.namespace, entry.Job.Namespace) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Finish compares the list with the tracked Jobs, moves the cursor to version, and returns what was missed.
// endings holds, by UID, those found in Events.
func (l *Listing) Finish(version string, endings map[string]*state.Ending, now time.Time) []event.Notice {
	d := l.detector
	d.MarkScopeChange(l.namespace, version)
	order := slices.Grow(l.unseenInOrder(), len(l.jobs))
	for _, entry := range l.vanished() {
		order = append(order, orderKey{uid: entry.Job.UID, at: lastChange(entry.Job), gone: true})
		if record := endings[entry.Job.UID]; record != nil {
			order[len(order)-1].at = record.At
		}
	}
	for uid, job := range l.jobs {
		order = append(order, orderKey{uid: uid, at: lastChange(job.Job)})
	}
	maps.DeleteFunc(d.State.Finished, func(_ string, f state.Finished) bool { return watches(l.namespace, f.Namespace) })
	l.prune()
	maps.Copy(d.State.Finished, l.finished)

	// In time order, which a CronJob's streak depends on too.
	slices.SortFunc(order, orderKey.compare)
	var notices []event.Notice
	for _, s := range order {
		entry, isTracked := d.State.Jobs[s.uid]
		job, seen := l.jobs[s.uid], &observation{listed: true, now: now}
		delete(l.jobs, s.uid)
		// A verdict that was waiting for its cause may have gone out since.
		switch {
		case l.unseen[s.uid].record != nil:
			seen.job, seen.gone, seen.vanished, seen.record = l.unseen[s.uid].job, true, true, l.unseen[s.uid].record
		case s.gone && !isTracked:
			continue
		case s.gone:
			seen.job, seen.gone, seen.vanished, seen.record = entry.Job, true, entry.Job.Ending == nil, endings[s.uid]
		case job.wasTracked && !isTracked:
			d.State.Finished[s.uid] = state.Finished{Namespace: job.Namespace, CreatedAt: job.CreatedAt}
			continue
		default:
			seen.job = job.Job
		}
		seen.noWait = seen.vanished // what its Events say is not stored, and its Pods went with it
		notices = append(notices, d.evaluate(entry, seen)...)
	}
	d.advance(l.namespace, version, l.newest)
	return notices
}

// orderKey is a Job's place among those whose events were missed.
type orderKey struct {
	uid  string
	at   time.Time
	gone bool
}

// compare puts a vanished Job ahead of one that took its name within the same second.
func (s orderKey) compare(other orderKey) int {
	if order := s.at.Compare(other.at); order != 0 || s.gone == other.gone {
		return cmp.Or(order, cmp.Compare(s.uid, other.uid))
	}
	if s.gone {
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
