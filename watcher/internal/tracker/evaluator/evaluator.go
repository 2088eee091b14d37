// Package evaluator decides when the rules run, and gathers their input from the roster, the Pods and the series.
// Each change that it is shown returns an Output: the events, and what the rules want read. It does no I/O and reads no clock.
package evaluator

import (
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/roster"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// Options are what an Evaluator goes by for all its life.
type Options struct {
	Cluster  string
	Settings config.Watch
	Scope    *state.Scope
	// ReportsAll means that someone has asked about these very Jobs. Each is reported, even one that finished earlier or is marked to be ignored.
	ReportsAll bool
	// KeepsStatus has it keep the alerts and the status of each series, as a leader does. It then needs Begin.
	KeepsStatus bool
	// AlertsOn reports whether a sink for people wants the event. A job.retrying is otherwise no trouble.
	AlertsOn func(*event.Event) bool
}

// Evaluator is what one leader knows. One goroutine at a time may use it.
type Evaluator struct {
	opts Options

	// These hold the state that is saved. Each leader works out the rest anew.
	roster *roster.Roster
	pods   *pods.Store
	series *series.Store
	board  *status.Board // nil unless it keeps status

	feeds      map[string]rules.Feeds      // by watch
	warnings   map[string]diagnose.Warning // the latest, by the UID of what it is about
	timers     timers
	pending    pendingVerdicts
	requests   requests
	namespaces namespaces
	// surveys and surveyFailedAt go by the same names as Output.Surveys.
	surveys        underWay
	surveyFailedAt map[string]time.Time
	catchUp        catchUp
}

// Output is what follows from one change. Each read that it asks for must be answered, even if the read fails.
type Output struct {
	Events []event.Notice
	// Alerts holds those that have changed without an event. Touched names the series whose status may have changed.
	Alerts  []AlertChange
	Touched []event.SeriesKey
	// CaughtUp is set once, when all that is wrong now is known.
	CaughtUp bool
	// Evicted counts the alerts that have given way at the limit.
	Evicted int
	// Urgent means that the change is worth a commit of its own, even without events.
	Urgent bool
	// Tails are for ObserveTail, LastPrinted for ObserveLastPrinted, Probes for ObserveProbe, and Namespaces for ObserveNamespace.
	Tails, LastPrinted []pods.Log
	Probes             []Probe
	Namespaces         []string
	// Surveys names, as watches, the kinds and namespaces whose runs are to be listed, for BeginSurvey.
	Surveys []string
	// Follow holds, by Job UID, the logs to follow for ObservePrinted from now on. The zero Log means none.
	Follow map[string]pods.Log
}

// AlertChange is an alert as it was after so many of an Output's events.
type AlertChange struct {
	Alert *event.AlertDetail
	After int
}

// InOrder passes on the events and the alerts that have changed, in the order in which they came about.
func (o *Output) InOrder(onEvent func(event.Notice), onAlert func(*event.AlertDetail)) {
	next := 0
	passEvents := func(until int) {
		for ; next < until; next++ {
			onEvent(o.Events[next])
		}
	}
	for _, change := range o.Alerts {
		passEvents(change.After)
		onAlert(change.Alert)
	}
	passEvents(len(o.Events))
}

// New goes on from what was saved, which is the zero State at a first start.
func New(saved state.State, opts Options, now time.Time) *Evaluator {
	own := roster.Rescope(&saved, opts.Scope)
	if opts.ReportsAll {
		for watch := range own.Cursors {
			own.Cursors[watch] = state.Cursor{} // with no earlier scope, nothing is too old to report
		}
	}
	e := &Evaluator{
		opts: opts, roster: roster.New(&own), feeds: map[string]rules.Feeds{}, warnings: map[string]diagnose.Warning{},
		timers: newTimers(), pending: pendingVerdicts{}, requests: newRequests(), namespaces: namespaces{},
		surveys: underWay{}, surveyFailedAt: map[string]time.Time{},
	}
	for watch := range own.Cursors {
		var feeds rules.Feeds
		name, _ := state.SplitWatch(watch)
		if kind, _ := opts.Scope.Kind(name); kind.Schedule == "" {
			feeds = feeds.With(rules.CronJobFeed, rules.Current, now)
		}
		e.feeds[watch] = feeds
	}
	e.pods, e.series = pods.NewStore(own.Pods, &e.opts.Settings), series.NewStore(&own, opts.Cluster, &e.opts.Settings, now)
	for uid, entry := range e.roster.All() {
		if entry.Verdict == nil && entry.Job.Ending != nil { // its verdict was waiting for the cause
			e.pending.set(entry.Job, true)
			e.timers.set(uid, now)
		}
	}
	if len(opts.Scope.Kinds) > 0 {
		e.timers.set(straysTimer, now.Add(strayAfter))
	}
	if opts.KeepsStatus {
		e.newBoard(&own)
	}
	e.catchUp.hasEverBeen = saved.HasCaughtUp
	if saved.Scope == nil {
		e.catchUp.firstStart = now
	}
	return e
}

// Snapshot returns what is to be saved. Later changes leave it alone.
func (e *Evaluator) Snapshot() state.State {
	saved := state.State{Scope: e.opts.Scope, Pods: e.pods.Snapshot()}
	saved.Cursors, saved.Jobs, saved.Finished = e.roster.Snapshot()
	saved.CronJobs, saved.Series = e.series.Snapshot()
	if e.board != nil {
		saved.Revision, saved.Alerts = e.board.Snapshot()
		saved.SuccessWithin, saved.HasCaughtUp = e.opts.Settings.SuccessWithin, e.catchUp.hasEverBeen
	}
	return saved
}

// Cursors returns how far each watch has come.
func (e *Evaluator) Cursors() map[string]state.Cursor { return e.roster.Cursors() }

// Cursor returns how far one has.
func (e *Evaluator) Cursor(watch string) state.Cursor { return e.roster.Cursor(watch) }

// review runs the rules about the Job or CronJob with this UID, as it was last seen.
func (e *Evaluator) review(out *Output, uid string, now time.Time) {
	switch uid {
	case boardTimer:
		e.tickBoard(out, now)
	case namespacesTimer:
		e.lookUpAbandoned(out, now)
	case straysTimer:
		e.forgetStrays(now)
	default:
		e.reviewJob(out, uid, now)
		e.reviewCronJob(out, uid, now)
	}
}
