package detect

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/event"
)

// lateCreation is how far a Job's creation time may lag behind that of Jobs stored before it,
// through slow admission or skew between API servers.
const lateCreation = time.Minute

// Known is all that the watcher remembers. Its size follows the Jobs in flight, not the history.
type Known struct {
	Cluster string `json:"-"`
	// Scope is nil before the first start.
	Scope *Scope `json:"scope"`
	// Cursors has one entry for each watch, by namespace; "" is the watch on all.
	Cursors map[string]Cursor `json:"cursors"`
	// Roster holds, by UID, the Jobs with more to come: unfinished ones, and aborted ones that are still there.
	// It includes Jobs that are not reported, because a label or the config can change that at any time.
	Roster map[string]Entry `json:"roster"`
	// Finished holds, by UID, the finished Jobs that are too new for a list to tell from news by their age.
	Finished map[string]Finished `json:"finished"`
	// CronJobs holds, by UID, those whose annotations speak for their Jobs.
	CronJobs map[string]CronJob `json:"cronJobs"`
}

// Cursor is how far one watch has come. Both of its marks are the server's: the leader's clock plays no part.
type Cursor struct {
	Version string    `json:"version"`
	Newest  time.Time `json:"newest,omitzero"` // the latest creation time seen
	// Earlier holds the scopes that were in force for changes that the watch has yet to pass.
	Earlier []EarlierScope `json:"earlier,omitempty"`
}

func (c Cursor) isRecent(created time.Time) bool { return created.After(c.Newest.Add(-lateCreation)) }

// Finished marks a Job whose verdict has been given.
type Finished struct {
	Namespace string    `json:"namespace"`
	CreatedAt time.Time `json:"createdAt"`
}

// Clone returns a copy that later changes leave alone. The maps' values are never changed in place.
func (k *Known) Clone() Known {
	return Known{k.Cluster, k.Scope, clone(k.Cursors), clone(k.Roster), clone(k.Finished), clone(k.CronJobs)}
}

func clone[V Cursor | Entry | Finished | CronJob](from map[string]V) map[string]V {
	to := make(map[string]V, len(from))
	maps.Copy(to, from)
	return to
}

// Observe takes a change from the watch on namespace.
func (k *Known) Observe(namespace string, change watch.EventType, job Job, now time.Time) []event.Event {
	entry, rostered := k.Roster[job.UID]
	seen := sighting{job: job, gone: change == watch.Deleted, now: now}
	var events []event.Event
	switch {
	case rostered || change == watch.Added:
		events = k.see(namespace, entry, seen)
	case change == watch.Deleted:
		// Off the roster, it has had its verdict or finished before the first start.
		entry.Verdict = job.Ending
		if entry.Verdict == nil {
			entry.Verdict = &Ending{Outcome: event.OutcomeUnknown}
		}
		events = k.see(namespace, entry, seen)
	}
	k.advance(namespace, job.Version, job.CreatedAt)
	return events
}

// see runs the rules and files the Job. The rules run for unreported Jobs too, and only their events are dropped.
func (k *Known) see(namespace string, entry Entry, seen sighting) []event.Event {
	job, cursor := seen.job, k.Cursors[namespace]
	entry, events := apply(k.Cluster, entry, seen)
	delete(k.Roster, job.UID)
	delete(k.Finished, job.UID)
	switch {
	case seen.gone:
	case entry.Verdict == nil || entry.Verdict.Outcome == event.OutcomeAborted:
		k.Roster[job.UID] = entry
	case cursor.isRecent(job.CreatedAt):
		k.Finished[job.UID] = Finished{job.Namespace, job.CreatedAt}
	}
	if !k.Reports(job) || cursor.wasOutOfScope(job) {
		return nil
	}
	return events
}

// Reports says whether the Job's events are sent.
func (k *Known) Reports(job Job) bool { return k.Scope.covers(job) && !k.ignores(job) }

func (k *Known) advance(namespace, version string, created time.Time) {
	cursor := k.Cursors[namespace]
	cursor.Version = version
	cursor.Earlier = slices.DeleteFunc(slices.Clone(cursor.Earlier), func(e EarlierScope) bool { return e.isPassed(version) })
	if created.After(cursor.Newest) {
		cursor.Newest = created
		maps.DeleteFunc(k.Finished, func(_ string, f Finished) bool {
			return watches(namespace, f.Namespace) && !cursor.isRecent(f.CreatedAt)
		})
	}
	k.Cursors[namespace] = cursor
}

// watches says whether the watch on one namespace sees the objects of another.
func watches(watched, namespace string) bool { return watched == "" || watched == namespace }
