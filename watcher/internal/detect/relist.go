package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Listing gathers a list of Jobs page by page. What is known changes only when the list is whole.
type Listing struct {
	known     *Known
	namespace string
	jobs      map[string]Job // those that the rules must see
	finished  map[string]Finished
	newest    time.Time
}

// BeginListing starts a list in place of the watch on namespace.
func (k *Known) BeginListing(namespace string) *Listing {
	return &Listing{known: k, namespace: namespace, jobs: map[string]Job{}, finished: map[string]Finished{}}
}

// Add takes one page, and lets go of the Jobs that finished long ago.
func (l *Listing) Add(page []Job) {
	cursor := l.known.Cursors[l.namespace]
	for _, job := range page {
		l.newest = later(l.newest, job.CreatedAt)
		_, rostered := l.known.Roster[job.UID]
		_, told := l.known.Finished[job.UID]
		isNews := job.Ending == nil || cursor.isRecent(job.CreatedAt) && !cursor.wasOutOfScope(job)
		if rostered || isNews && !told {
			l.jobs[job.UID] = job
		} else {
			l.finished[job.UID] = Finished{job.Namespace, job.CreatedAt}
		}
	}
	cursor.Newest = later(cursor.Newest, l.newest)
	maps.DeleteFunc(l.finished, func(_ string, f Finished) bool { return !cursor.isRecent(f.CreatedAt) })
}

// Unexplained returns the reported Jobs that are gone without a verdict, for a search of their Events.
func (l *Listing) Unexplained() []Job {
	var jobs []Job
	for _, entry := range l.vanished() {
		if entry.Verdict == nil && l.known.Reports(entry.Job) {
			jobs = append(jobs, entry.Job)
		}
	}
	return jobs
}

func (l *Listing) vanished() []Entry {
	var entries []Entry
	for uid, entry := range l.known.Roster {
		if _, listed := l.jobs[uid]; !listed && watches(l.namespace, entry.Job.Namespace) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Finish compares the list with the roster, moves the cursor to version, and returns what was missed.
// records holds, by UID, the endings found in Events.
func (l *Listing) Finish(version string, records map[string]*Ending, now time.Time) []event.Event {
	k := l.known
	k.Reached(l.namespace, version)
	var stories []story
	for _, entry := range l.vanished() {
		seen := sighting{job: entry.Job, gone: true, unwitnessed: true, record: records[entry.Job.UID], now: now}
		s := story{job: entry.Job, at: entry.Job.CreatedAt, events: k.see(l.namespace, entry, seen)}
		if seen.record != nil {
			s.at = seen.record.At
		}
		stories = append(stories, s)
	}
	maps.DeleteFunc(k.Finished, func(_ string, f Finished) bool { return watches(l.namespace, f.Namespace) })
	maps.Copy(k.Finished, l.finished)
	for uid, job := range l.jobs {
		if events := k.see(l.namespace, k.Roster[uid], sighting{job: job, now: now}); len(events) > 0 {
			stories = append(stories, story{job: job, at: events[len(events)-1].Time, events: events, present: true})
		}
	}
	k.advance(l.namespace, version, l.newest)
	return inTimeOrder(stories)
}

// story is the events that one Job has missed.
type story struct {
	job     Job
	at      time.Time
	present bool
	events  []event.Event
}

// inTimeOrder keeps each Job's events together, and a vanished Job's ahead of those of one that took its name.
func inTimeOrder(stories []story) []event.Event {
	slices.SortFunc(stories, func(a, b story) int {
		if order := a.at.Compare(b.at); order != 0 || a.present == b.present {
			return cmp.Or(order, cmp.Compare(a.job.UID, b.job.UID))
		}
		if b.present {
			return -1
		}
		return 1
	})
	var events []event.Event
	for _, s := range stories {
		events = append(events, s.events...)
	}
	return events
}
