package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"
	"unique"
)

// Listing gathers a list of Jobs page by page. What is known changes only when the list is whole.
type Listing struct {
	known     *Known
	namespace string
	jobs      map[string]listed // those that the rules must see
	finished  map[string]Finished
	newest    time.Time

	finishedAfterPruning int
}

type listed struct {
	*Job
	wasRostered bool
}

// BeginListing starts a list in place of the watch on namespace.
func (k *Known) BeginListing(namespace string) *Listing {
	return &Listing{known: k, namespace: namespace, jobs: map[string]listed{}, finished: map[string]Finished{}}
}

// Add takes one page, and lets go of the Jobs that finished long ago.
func (l *Listing) Add(page []*Job) {
	cursor := l.known.Cursors[l.namespace]
	for _, job := range page {
		l.newest = later(l.newest, job.CreatedAt)
		before, rostered := l.known.Roster[job.UID]
		_, told := l.known.Finished[job.UID]
		isNews := job.Ending == nil || cursor.isRecent(job.CreatedAt) && !cursor.wasOutOfScope(job)
		switch {
		case rostered && before.Job.isSameAs(job):
			l.jobs[before.Job.UID] = listed{before.Job, true} // a large roster that has not changed is not held twice
		case rostered || isNews && !told:
			job.Labels = interned(job.Labels)
			l.jobs[job.UID] = listed{job, rostered}
		default:
			l.finished[job.UID] = Finished{job.Namespace, job.CreatedAt}
		}
	}
	if len(l.finished) > 2*l.finishedAfterPruning { // at each page, a long list would take quadratic time
		l.prune()
	}
}

func (l *Listing) prune() {
	cursor := Cursor{Newest: later(l.known.Cursors[l.namespace].Newest, l.newest)}
	maps.DeleteFunc(l.finished, func(_ string, f Finished) bool { return !cursor.isRecent(f.CreatedAt) })
	l.finishedAfterPruning = len(l.finished)
}

// interned shares the text of labels, which is much the same from Job to Job and most of what a Job takes.
func interned(labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return labels
	}
	shared := make(map[string]string, len(labels))
	for key, value := range labels {
		shared[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return shared
}

// Unexplained returns the reported Jobs that are gone without a verdict, for a search of their Events.
func (l *Listing) Unexplained() []*Job {
	var jobs []*Job
	for _, entry := range l.vanished() {
		if entry.Verdict == nil && entry.Job.Ending == nil && l.known.Reports(entry.Job) {
			jobs = append(jobs, entry.Job)
		}
	}
	return jobs
}

func (l *Listing) vanished() []*Entry {
	var entries []*Entry
	for uid, entry := range l.known.Roster {
		if _, isListed := l.jobs[uid]; !isListed && watches(l.namespace, entry.Job.Namespace) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Finish compares the list with the roster, moves the cursor to version, and returns what was missed.
// records holds, by UID, the endings found in Events.
func (l *Listing) Finish(version string, records map[string]*Ending, now time.Time) []Notice {
	k := l.known
	k.Reached(l.namespace, version)
	var stories []story
	for _, entry := range l.vanished() {
		stories = append(stories, story{uid: entry.Job.UID, at: entry.Job.lastChange(), gone: true})
		if record := records[entry.Job.UID]; record != nil {
			stories[len(stories)-1].at = record.At
		}
	}
	for uid, job := range l.jobs {
		stories = append(stories, story{uid: uid, at: job.lastChange()})
	}
	maps.DeleteFunc(k.Finished, func(_ string, f Finished) bool { return watches(l.namespace, f.Namespace) })
	l.prune()
	maps.Copy(k.Finished, l.finished)

	// In time order, which a CronJob's streak depends on too.
	slices.SortFunc(stories, story.compare)
	var notices []Notice
	for _, s := range stories {
		entry, rostered := k.Roster[s.uid]
		job, seen := l.jobs[s.uid], &sighting{listed: true, now: now}
		delete(l.jobs, s.uid)
		// A verdict that was waiting for its cause may have gone out since.
		switch {
		case s.gone && !rostered:
			continue
		case s.gone:
			seen.job, seen.gone, seen.unwitnessed, seen.record = entry.Job, true, entry.Job.Ending == nil, records[s.uid]
		case job.wasRostered && !rostered:
			k.Finished[s.uid] = Finished{job.Namespace, job.CreatedAt}
			continue
		default:
			seen.job = job.Job
		}
		notices = append(notices, k.see(entry, seen)...)
	}
	k.advance(l.namespace, version, l.newest)
	return notices
}

// story is a Job's place among those whose events were missed.
type story struct {
	uid  string
	at   time.Time
	gone bool
}

// compare puts a vanished Job ahead of one that took its name within the same second.
func (s story) compare(other story) int {
	if order := s.at.Compare(other.at); order != 0 || s.gone == other.gone {
		return cmp.Or(order, cmp.Compare(s.uid, other.uid))
	}
	if s.gone {
		return -1
	}
	return 1
}

func (j *Job) lastChange() time.Time {
	if j.Ending != nil && !j.Ending.At.IsZero() {
		return j.Ending.At
	}
	return later(later(j.CreatedAt, j.StartedAt), later(j.Suspension.At, j.DeletedAt))
}
