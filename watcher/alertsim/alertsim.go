// Package alertsim puts made-up events through the watcher's real store of alerts, for the tests of what comes after the watcher.
// It takes from the events what a watcher would see in the cluster: which runs are unfinished, and which trouble they have.
package alertsim

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// Listener is what a dispatcher takes from the watcher.
type Listener interface {
	Migrated() []event.Notice
	Accept(notice event.Notice)
	Update(alert *event.AlertDetail)
	CaughtUp(alerts []*event.AlertDetail)
	Follow(source event.StatusSource)
	Touch(keys []event.SeriesKey)
	AlertsOn(e *event.Event) bool
}

// Watcher stands for the watchers of all terms. It is an [event.StatusSource].
type Watcher struct {
	mu       sync.Mutex
	listener Listener // nil between two terms
	board    *status.Board
	timer    *time.Timer
	marks    status.Marks
	members  map[string]status.Member
	runs     map[string]event.Data // the unfinished ones, by UID
	facts    map[event.SeriesKey]status.Facts
}

// New returns one for a cluster of this name, which leads for the listener.
func New(cluster string, listener Listener) *Watcher {
	w := &Watcher{
		board:   status.New(&state.State{}, cluster),
		members: map[string]status.Member{}, runs: map[string]event.Data{}, facts: map[event.SeriesKey]status.Facts{},
	}
	w.Lead(listener)
	return w
}

// Lead begins a term whose feeds have caught up. Call it after the listener's RestoreFrom.
func (w *Watcher) Lead(listener Listener) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, migrated := range listener.Migrated() {
		w.take(&migrated, time.Now())
		w.board.Commit(time.Now())
	}
	w.listener = listener
	w.board.Tick(time.Now())
	w.commit(nil)
	listener.CaughtUp(w.board.Alerts())
	listener.Follow(w)
}

// Stop ends the timers, until the next Lead or Accept.
func (w *Watcher) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
}

// Accept takes the events of one change, such as a run's success and its CronJob's recovery.
func (w *Watcher) Accept(notices ...event.Notice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	notices, now := slices.Clone(notices), time.Now()
	for i := range notices {
		n := &notices[i]
		if n.Data.Series != nil && (n.Type != event.JobRetrying || w.listener.AlertsOn(&n.Event)) {
			n.Silenced = w.board.SilenceOf(&n.Event, n.Hints, now)
			w.take(n, now)
		}
	}
	w.commit(notices)
}

func (w *Watcher) commit(notices []event.Notice) {
	changes := w.board.Commit(time.Now())
	for _, n := range notices {
		w.listener.Accept(n)
	}
	for _, alert := range changes.Alerts {
		w.listener.Update(alert)
	}
	w.listener.Touch(changes.Touched)
	if w.timer != nil {
		w.timer.Stop()
	}
	if next := w.board.NextTick(); !next.IsZero() {
		w.timer = time.AfterFunc(time.Until(next), func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.board.Tick(time.Now())
			w.commit(nil)
		})
	}
}

func (w *Watcher) take(n *event.Notice, now time.Time) {
	if n.Data.CronJob != nil {
		w.showCronJob(n)
	}
	job := n.Data.Job
	if job == nil {
		w.board.Take(n, now)
		return
	}
	uid, hasEnded := cmp.Or(job.UID, n.Subject), n.Type.IsVerdict() || n.Type == event.JobDeleted
	if !hasEnded {
		member := status.Member{UID: uid, Series: n.Data.SeriesKey(), Troubles: w.members[uid].Troubles | status.TroublesOf(n.Type), Hints: n.Hints}
		if n.Type == event.JobUnstuck {
			member.Troubles &^= status.TroublesOf(event.JobStuck)
		}
		w.members[uid], w.runs[uid] = member, n.Data
		w.board.Put(member)
	}
	w.board.Take(n, now)
	if hasEnded {
		delete(w.members, uid)
		delete(w.runs, uid)
		w.board.Leave(uid, status.Ending{})
	}
	w.noteRun(n)
}

func (w *Watcher) showCronJob(n *event.Notice) {
	cronJob, key := n.Data.CronJob, n.Data.SeriesKey()
	uid := cmp.Or(cronJob.UID, "cronjob/"+cronJob.Namespace+"/"+cronJob.Name)
	troubles := w.members[uid].Troubles
	facts := w.facts[key]
	schedule := status.CronJob{Schedule: cronJob.Schedule, TimeZone: cronJob.TimeZone, IsDeleted: cronJob.Deleted}
	if len(facts.CronJobs) > 0 {
		schedule.SuspendedAt = facts.CronJobs[0].SuspendedAt
	}
	switch {
	case n.Type == event.CronJobMissed, n.Type == event.CronJobStale:
		troubles |= status.TroublesOf(n.Type)
	case n.Type == event.CronJobDeleted && cronJob.SuccessWithinSeconds > 0:
		troubles &= status.TroublesOf(event.CronJobStale)
	case n.Type == event.CronJobDeleted, n.Type == event.CronJobRecovered:
		troubles = 0
	case n.Type == event.CronJobSuspended:
		schedule.SuspendedAt = n.Time
	case n.Type == event.CronJobResumed:
		schedule.SuspendedAt = time.Time{}
	}
	facts.CronJobs, facts.Results = []status.CronJob{schedule}, n.Data.Series
	w.members[uid], w.facts[key] = status.Member{UID: uid, Series: key, Troubles: troubles, Hints: n.Hints, CronJob: cronJob.Name}, facts
	w.board.Put(w.members[uid])
}

func (w *Watcher) noteRun(n *event.Notice) {
	key, job := n.Data.SeriesKey(), n.Data.Job
	facts := w.facts[key]
	facts.Results, facts.HasRecurred = n.Data.Series, facts.HasRecurred || facts.LastRun != nil && facts.LastRun.UID != job.UID
	if facts.LastRun == nil || !job.CreatedAt.Before(facts.LastRun.CreatedAt) {
		facts.LastRun = &event.Run{UID: job.UID, Name: job.Name, Outcome: job.Outcome, CreatedAt: job.CreatedAt, StartedAt: job.StartedAt, FinishedAt: job.FinishedAt}
	}
	w.facts[key] = facts
}

// Silence puts these silences in force, in place of the last.
func (w *Watcher) Silence(silences ...config.Silence) {
	w.mark(func() { w.marks.Silences = silences })
}

// Acknowledge does what `jobherald alert ack NAMESPACE/SERIES` does.
func (w *Watcher) Acknowledge(target, by, comment string) {
	w.act(event.VerbAcknowledge, target, by, comment)
}

// Resolve does what `jobherald alert resolve NAMESPACE/SERIES` does.
func (w *Watcher) Resolve(target, by, comment string) { w.act(event.VerbResolve, target, by, comment) }

func (w *Watcher) act(verb event.Verb, target, by, comment string) {
	namespace, series, _ := strings.Cut(target, "/")
	w.mark(func() {
		revision, _ := w.board.Snapshot()
		action := status.Action{Verb: verb, Namespace: namespace, Series: series, Revision: revision, By: by, At: time.Now().UTC(), Comment: comment}
		w.marks.Actions = append(slices.Clip(w.marks.Actions), action)
	})
}

// Save implements [event.Actor].
func (w *Watcher) Save(_ context.Context, asked event.Action) error {
	key, now := asked.Series, time.Now().UTC()
	w.mark(func() {
		if asked.Verb == event.VerbSilence {
			match := config.SilenceMatch{Namespaces: config.Patterns{key.Namespace}, Series: config.Patterns{key.Name}, Kind: key.Kind}
			w.marks.Silences = append(slices.Clip(w.marks.Silences), config.Silence{Match: match, ID: now.String(), By: asked.By, CreatedAt: now, EndsAt: now.Add(asked.For)})
			return
		}
		action := status.Action{Verb: asked.Verb, Namespace: key.Namespace, Series: key.Name, Kind: key.Kind, Revision: asked.Revision, By: asked.By, At: now}
		w.marks.Actions = append(slices.Clip(w.marks.Actions), action)
	})
	return nil
}

func (w *Watcher) mark(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.board.SetMarks(new(w.marks), time.Now())
	w.commit(nil)
}

// Alerts returns the open ones.
func (w *Watcher) Alerts() []*event.AlertDetail {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.board.Alerts()
}

// SeriesKeys implements [event.StatusSource].
func (w *Watcher) SeriesKeys() []event.SeriesKey {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.facts))
}

// Statuses implements [event.StatusSource].
func (w *Watcher) Statuses(keys []event.SeriesKey) (statuses []event.Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		facts := w.facts[key]
		for _, uid := range w.board.Members(key) {
			if _, isRun := w.runs[uid]; isRun {
				facts.Running++
			}
		}
		statuses = append(statuses, w.board.Status(key, facts, time.Now()))
	}
	return statuses
}

// UnfinishedRuns implements [event.StatusSource].
func (w *Watcher) UnfinishedRuns(keys []event.SeriesKey) (runs []event.UnfinishedRun) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		for _, uid := range w.board.Members(key) {
			if data, isRun := w.runs[uid]; isRun {
				runs = append(runs, event.UnfinishedRun{Data: data, IsStuck: w.members[uid].Troubles.Has(event.JobStuck)})
			}
		}
	}
	return runs
}
