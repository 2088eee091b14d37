package evaluator

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// SeriesKeys lists the series that have a status.
func (e *Evaluator) SeriesKeys(now time.Time) []event.SeriesKey {
	isListed := func(key event.SeriesKey) bool { return len(e.board.Members(key)) > 0 || e.board.Alert(key) != nil }
	return append(e.board.SeriesKeys(), slices.DeleteFunc(e.series.RecordedKeys(now), isListed)...)
}

// Status says how a series stands. It may move NextTick.
func (e *Evaluator) Status(key event.SeriesKey, now time.Time) event.Status {
	defer func() { e.timers.setIfSooner(boardTimer, e.board.NextTick()) }()
	facts, _ := e.factsOf(key, now)
	return e.board.Status(key, facts, now)
}

// Recurring is what the metrics show of a series that recurs.
type Recurring struct {
	event.SeriesKey
	State event.State
	Ended event.RunCounts
	// LastEnded is the latest of its runs that have ended, or nil.
	LastEnded *event.Run
}

// Recurring returns none until the feeds have caught up: before that, a count may be lower than the last leader's.
func (e *Evaluator) Recurring(now time.Time) (all []Recurring) {
	if !e.catchUp.isDone {
		return nil
	}
	for _, key := range e.SeriesKeys(now) {
		if facts, lastEnded := e.factsOf(key, now); facts.Recurs(key) {
			all = append(all, Recurring{key, e.board.States(key, facts)[0], facts.Ended, lastEnded})
		}
	}
	return all
}

// factsOf also returns the latest run that has ended, whose place in the facts an unfinished one takes.
func (e *Evaluator) factsOf(key event.SeriesKey, now time.Time) (facts status.Facts, lastEnded *event.Run) {
	members := e.board.Members(key)
	facts = e.series.Facts(key, members, now)
	lastEnded = facts.LastRun
	var newest *state.Job
	for _, uid := range members {
		entry := e.roster.Get(uid)
		switch {
		case entry == nil:
			continue
		case entry.Started && !entry.Job.IsPaused():
			facts.Running++
		default:
			facts.Queued++
		}
		if newest == nil || entry.Job.CreatedAt.After(newest.CreatedAt) {
			newest = entry.Job
		}
	}
	if newest != nil {
		isSameRun := workload.IsJobSetChild(newest) // a JobSet's Jobs are
		facts.HasRecurred = facts.HasRecurred || facts.LastRun != nil && !isSameRun
		facts.LastRun = series.LaterRun(facts.LastRun, series.RunOf(newest, nil))
	}
	return facts, lastEnded
}

// UnfinishedRuns returns those of a series.
func (e *Evaluator) UnfinishedRuns(key event.SeriesKey, now time.Time) (runs []event.UnfinishedRun) {
	for _, uid := range e.board.Members(key) {
		if entry := e.roster.Get(uid); entry != nil {
			seen := rules.Observation{Sighting: rules.Sighting{Job: entry.Job}, Pods: e.pods.Get(entry.Job.PodKey()), Now: now}
			found := rules.Finding{Type: event.JobStarted}
			if !entry.Started || entry.Job.IsPaused() {
				found.Type = event.JobSuspended
			}
			described := rules.Describe(e.opts.Cluster, found, &seen, e.series.StandingOf(key, entry.Job, now))
			isStuck := entry.NotStarted || entry.Stuck != nil && entry.Stuck.Obstacle != ""
			runs = append(runs, event.UnfinishedRun{Data: described.Data, IsStuck: isStuck, IsQueued: found.Type == event.JobSuspended})
		}
	}
	return runs
}

// OverviewOf sums up a saved state.
func OverviewOf(saved state.State) status.Overview {
	overview := status.Overview{Revision: saved.Revision, IsSaved: saved.HasCaughtUp, Promises: map[event.SeriesKey]time.Time{}, Mutes: map[event.SeriesKey]time.Time{}}
	if saved.Scope == nil {
		return overview
	}
	now := time.UnixMicro(saved.Revision)
	e := New(saved, Options{Scope: saved.Scope, Settings: config.Watch{SuccessWithin: saved.SuccessWithin}, KeepsStatus: true}, now)
	overview.Alerts, overview.Series = e.board.Alerts(), e.SeriesKeys(now)
	for _, promise := range e.series.Promises {
		overview.Promises[promise.Series] = promise.DeletedAt
	}
	mute := func(key event.SeriesKey, until time.Time) {
		if !until.IsZero() {
			overview.Mutes[key] = clock.Later(overview.Mutes[key], until)
		}
	}
	for _, key := range overview.Series {
		for _, uid := range e.board.Members(key) {
			mute(key, e.series.MuteOf(uid))
			if entry := e.roster.Get(uid); entry != nil {
				mute(key, new(e.annotationsOf(entry.Job)).Hints().MuteUntil)
			}
		}
	}
	for _, alert := range overview.Alerts {
		for i := range alert.Conditions {
			mute(alert.Key(), alert.Conditions[i].Hints.MuteUntil)
		}
	}
	return overview
}
