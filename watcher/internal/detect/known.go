package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// lateCreation is how far a Job's creation time may lag behind that of Jobs stored before it,
// through slow admission or skew between API servers.
const lateCreation = time.Minute

// Known is all that the watcher remembers. Its size follows the Jobs in flight, not the history.
type Known struct {
	// Scope is nil before the first start.
	Scope *Scope `json:"scope"`
	// Cursors has one entry for each watch, by namespace; "" is the watch on all.
	Cursors map[string]Cursor `json:"cursors"`
	// Roster holds, by UID, the Jobs with more to come: unfinished ones, aborted ones that are still there,
	// and those whose verdict waits for its cause.
	// It includes Jobs that are not reported, because a label or the config can change that at any time.
	Roster map[string]*Entry `json:"roster,omitempty"`
	// Work holds, by the Job's UID, what the Pods have shown of Jobs on the roster, and of new ones that are yet to be seen.
	Work map[string]*Work `json:"work,omitempty"`
	// Finished holds, by UID, the finished Jobs that are too new for a list to tell from news by their age.
	Finished map[string]Finished `json:"finished,omitempty"`
	CronJobs map[string]CronJob  `json:"cronJobs,omitempty"`

	term
}

// term is what each leader works out anew.
type term struct {
	cluster  string
	settings config.Watch
	feeds    map[string]feeds // by the watch's namespace
	timers   timers
	// clones counts the calls of Clone, from 1. A Work that was made before the last is shared with a clone.
	clones   uint64
	warnings map[string]diagnose.Warning // the latest, by the UID of what it is about
	podJobs  map[string]string           // the Job's UID, by that of each Pod in Work
	held     held
	logs     logs
	// isAsked means that someone has asked about these very Jobs, so that no annotation can silence them.
	isAsked bool
}

// Notice is an event, with the hints for the sinks that must stay out of it.
type Notice struct {
	event.Event
	Hints Hints
}

// Cursor is how far one watch has come. Its marks are the server's: the leader's clock plays no part.
type Cursor struct {
	Version string    `json:"version"`
	Newest  time.Time `json:"newest,omitzero"` // the latest creation time seen
	// Pods is the version of the watch on the namespace's Pods.
	Pods string `json:"pods,omitempty"`
	// Earlier holds the scopes that were in force for changes that the watch has yet to pass.
	Earlier []EarlierScope `json:"earlier,omitempty"`
}

func (c Cursor) isRecent(created time.Time) bool { return created.After(c.Newest.Add(-lateCreation)) }

// Finished marks a Job whose verdict has been given.
type Finished struct {
	Namespace string    `json:"namespace"`
	CreatedAt time.Time `json:"createdAt"`
}

// Begin makes what was saved, or the zero Known, ready for use.
func (k *Known) Begin(cluster string, settings config.Watch, scope *Scope, now time.Time) {
	k.rescope(scope)
	k.term = term{
		clones: 1, cluster: cluster, settings: settings.WithDefaults(), feeds: map[string]feeds{}, timers: timers{at: map[string]time.Time{}},
		warnings: map[string]diagnose.Warning{}, podJobs: map[string]string{}, held: held{}, logs: newLogs(),
	}
	for _, entry := range k.Roster {
		if entry.Verdict == nil && entry.Job.Ending != nil {
			k.file(entry.Job, entry.said, now)
		}
	}
	for uid, work := range k.Work {
		for _, pod := range work.Pods {
			k.podJobs[pod.UID] = uid
		}
		if settings.LogLines == 0 && len(work.Failures) > 0 {
			k.editWork(uid).dropLogText()
		}
	}
}

// Clone returns a copy of what is saved, which later changes leave alone. The copy shares the maps' values:
// one that changes is replaced, so comparing two clones with == tells what has changed between them.
func (k *Known) Clone() Known {
	k.clones++
	return Known{Scope: k.Scope, Cursors: clone(k.Cursors), Roster: clone(k.Roster), Work: clone(k.Work), Finished: clone(k.Finished), CronJobs: clone(k.CronJobs)}
}

func clone[V Cursor | *Entry | *Work | Finished | CronJob](from map[string]V) map[string]V {
	if from == nil {
		return map[string]V{}
	}
	return maps.Clone(from)
}

// Observe takes a change from the watch on namespace.
func (k *Known) Observe(namespace string, change watch.EventType, job *Job, now time.Time) (notices []Notice) {
	seen := &sighting{job: job, gone: change == watch.Deleted, now: now}
	switch entry := k.Roster[job.UID]; {
	case entry != nil || change == watch.Added:
		notices = k.see(entry, seen)
	case change == watch.Deleted:
		notices = k.see(alreadyTold(job), seen)
	}
	k.advance(namespace, job.Version, job.CreatedAt)
	return notices
}

// alreadyTold stands for a Job off the roster: it has had its verdict, or finished before the first start.
func alreadyTold(job *Job) *Entry {
	return &Entry{job, said{Verdict: cmp.Or(job.Ending, &Ending{Outcome: event.OutcomeUnknown})}}
}

// recall runs the rules on a Job as it was last seen, if it is on the roster.
func (k *Known) recall(uid string, now time.Time) []Notice {
	entry := k.Roster[uid]
	if entry == nil {
		return nil
	}
	return k.see(entry, &sighting{job: entry.Job, gone: entry.Gone, recalled: true, now: now})
}

// see runs the rules and files the Job, whose entry is nil if it is new.
// The rules run for unreported Jobs too, and only their events are dropped.
func (k *Known) see(entry *Entry, seen *sighting) []Notice {
	var known said
	if entry != nil {
		seen.before, known = entry.Job, entry.said
	}
	job := seen.job
	notices := k.hurryPredecessors(job, seen.now)
	namespace := k.watchOf(job.Namespace)
	seen.wishes, seen.work, seen.feeds, seen.settings, seen.warnings = k.wishesOf(job), k.workOf(job.UID), k.feeds[namespace], &k.settings, k.warnings
	if seen.feeds.states[Pods] == Refused {
		seen.work.Pods = nil // they may long have moved on
	}
	seen.muted = seen.wishes.ignores() || !k.Scope.covers(job.Namespace, job.Labels) || !seen.recalled && k.Cursors[namespace].wasOutOfScope(job)

	known, result := apply(known, seen)
	k.file(job, known, result.again)
	k.orderLogs(known, seen)
	if seen.muted {
		return notices
	}
	for _, found := range result.findings {
		recovery := k.countRun(found, seen)
		notices = append(notices, k.describe(found, seen))
		notices = append(notices, recovery...)
	}
	return notices
}

func (k *Known) file(job *Job, known said, again time.Time) {
	k.timers.set(job.UID, again)
	k.held.set(job, known.Verdict == nil && job.Ending != nil)
	delete(k.Finished, job.UID)
	if known.Verdict != nil {
		k.dropWork(job.UID)
	}
	if known.Verdict == nil || known.Verdict.Outcome == event.OutcomeAborted && !known.Gone {
		// An entry that stays the same spares the ledger a sheet.
		if before := k.Roster[job.UID]; before == nil || before.said != known || !before.Job.isSameAs(job) {
			k.Roster[job.UID] = &Entry{job, known}
		}
		return
	}
	delete(k.Roster, job.UID)
	if !known.Gone && k.Cursors[k.watchOf(job.Namespace)].isRecent(job.CreatedAt) {
		k.Finished[job.UID] = Finished{job.Namespace, job.CreatedAt}
	}
}

// Reports says whether the Job's events are sent.
func (k *Known) Reports(job *Job) bool {
	wishes := k.wishesOf(job)
	return k.Scope.covers(job.Namespace, job.Labels) && !wishes.ignores()
}

func (k *Known) advance(namespace, version string, created time.Time) {
	cursor := k.Cursors[namespace]
	cursor.Version = version
	cursor.Earlier = slices.DeleteFunc(slices.Clone(cursor.Earlier), func(e EarlierScope) bool { return e.isPassed(version) })
	if created.After(cursor.Newest) {
		cursor.Newest = created
		maps.DeleteFunc(k.Finished, func(_ string, f Finished) bool {
			return watches(namespace, f.Namespace) && !cursor.isRecent(f.CreatedAt)
		})
		for uid, work := range k.Work {
			if _, rostered := k.Roster[uid]; !rostered && watches(namespace, work.Namespace) && !cursor.isRecent(work.CreatedAt) {
				k.dropWork(uid)
			}
		}
	}
	k.Cursors[namespace] = cursor
}

// watches says whether the watch on one namespace sees the objects of another.
func watches(watched, namespace string) bool { return watched == "" || watched == namespace }

// watchOf names the watch that sees the objects of namespace.
func (k *Known) watchOf(namespace string) string {
	if _, own := k.Cursors[namespace]; own {
		return namespace
	}
	return ""
}
