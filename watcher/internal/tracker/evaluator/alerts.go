package evaluator

import (
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// The timers that are about no one object go by these names.
const boardTimer, namespacesTimer, straysTimer = "alerts", "namespaces", "strays"

// maxCatchUp is how long the sinks wait, once the feeds have caught up, for the reads that may show more trouble.
const maxCatchUp = 5 * time.Second

// catchUp is how far a term has come.
type catchUp struct {
	// firstStart is when this leader began, if none came before it.
	firstStart time.Time
	// feedsAt is when the feeds had caught up, and isDone means that the sinks have been told so.
	feedsAt time.Time
	isDone  bool
	// hasEverBeen means that it has been done in this term or an earlier one.
	hasEverBeen bool
}

// newBoard shows it the members that were saved.
func (e *Evaluator) newBoard(saved *state.State) {
	e.board = status.New(saved, e.opts.Cluster)
	for uid := range e.series.CronJobs() {
		e.series.Show(uid, e.board)
	}
	for _, entry := range e.roster.All() {
		e.showRun(entry.Job, &entry.Reported, new(e.annotationsOf(entry.Job)))
	}
}

// Begin starts a term that keeps status, after SetMarks. migrated holds, in order, the events of the alerts that an earlier format kept for each sink.
func (e *Evaluator) Begin(migrated []event.Notice, now time.Time) (out Output) {
	if !e.catchUp.hasEverBeen { // otherwise they are events that it has seen itself
		e.inherit(migrated, now)
	}
	e.board.Rescope(e.series.WhyUnreported)
	e.commit(&out, nil, now)
	return out
}

func (e *Evaluator) inherit(migrated []event.Notice, now time.Time) {
	hasFailed := map[string]bool{} // by the name of the alert in format 3, which lacked the kind
	for i := range migrated {
		n := &migrated[i]
		if n.Type == event.JobFailed {
			hasFailed[n.Data.Namespace()+"/"+n.Data.SeriesName()] = true
		}
		e.board.Inherit(n, now)
		e.board.Commit(now)
	}
	// A streak lacks the labels and annotations that may have kept its failure from a sink, so it must page nobody anew.
	for _, streak := range e.series.Streaks() {
		if !e.opts.AlertsOn(&streak.Event) || hasFailed[streak.Subject] {
			e.board.InheritStreak(&streak, now)
			e.board.Commit(now)
		}
	}
}

// SetMarks puts the silences, acknowledgements and resolves in force.
func (e *Evaluator) SetMarks(marks *status.Marks, now time.Time) (out Output) {
	if changed := e.board.SetMarks(marks, now); len(changed) > 0 {
		for _, key := range e.SeriesKeys(now) {
			if slices.ContainsFunc(changed, func(silence *config.Silence) bool { return silence.Match.Names(key) }) {
				e.board.Touch(key)
			}
		}
	}
	e.retire(&out, now, func(promise series.Promise) bool {
		return slices.ContainsFunc(marks.Actions, func(action status.Action) bool { return action.Retires(promise.Series, promise.DeletedAt) })
	})
	e.commit(&out, nil, now)
	return out
}

// retire ends the promises of deleted CronJobs for which isOver is true.
func (e *Evaluator) retire(out *Output, now time.Time, isOver func(series.Promise) bool) {
	for uid, promise := range e.series.Promises {
		if isOver(promise) {
			e.series.Retire(uid)
			e.series.Show(uid, e.board)
			e.timers.set(uid, now)
			out.Urgent = true
		}
	}
}

// showRun tells the board how a Job stands, which may have ended.
func (e *Evaluator) showRun(job *state.Job, known *state.Reported, effective *annotations.Effective) {
	key := series.Of(job, effective)
	before, hasCondition := e.board.SeriesOfRun(job.UID)
	isAnnotated := key.Kind == event.SeriesNamed || before.Kind == event.SeriesNamed
	switch {
	case job.Parent != nil:
		e.board.Leave(job.UID, status.SeriesChanged(key))
	case effective.Ignored():
		e.board.Remove(job.UID, status.Ignored)
	case !e.opts.Scope.Covers(job.Namespace, job.Labels):
		e.board.Remove(job.UID, status.OutOfScope)
	case known.Verdict == nil:
		e.board.Put(status.Member{UID: job.UID, Series: key, Troubles: status.TroublesOf(rules.Troubles(known)...), Hints: effective.Hints()})
	case hasCondition && before != key && isAnnotated: // a finished Job that merely loses its owner has failed all the same
		e.board.Remove(job.UID, status.SeriesChanged(key))
	default:
		e.board.Leave(job.UID, status.Ending{})
		e.board.SetHints(job.UID, effective.Hints())
	}
}

// showFinished is for a change to a Job that has had its verdict.
func (e *Evaluator) showFinished(job *state.Job) {
	if _, hasCondition := e.board.SeriesOfRun(job.UID); hasCondition && e.roster.Get(job.UID) == nil {
		e.showRun(job, &alreadyReported(job).Reported, new(e.annotationsOf(job)))
	}
}

// take shows the board the events of one change.
func (e *Evaluator) take(notices []event.Notice, now time.Time) {
	for i := range notices {
		n := &notices[i]
		if n.IsOfChild() {
			continue
		}
		n.Silenced = e.board.SilenceOf(&n.Event, n.Hints, now)
		if n.Type != event.JobRetrying || e.opts.AlertsOn(&n.Event) {
			e.board.Take(n, now)
		}
	}
}

// alertOnJob brings the alerts up to date with what the rules have found of a Job. Its events begin at out.Events[first].
func (e *Evaluator) alertOnJob(out *Output, first int, seen *rules.Observation, known rules.Memory, cronJobUID string) {
	job, now := seen.Job, seen.Now
	if known.Verdict == nil {
		e.showRun(job, &known.Reported, &seen.Annotations)
	}
	e.take(out.Events[first:], now)
	if known.Verdict != nil {
		e.showRun(job, &known.Reported, &seen.Annotations)
	}
	if cronJobUID != "" {
		e.series.Show(cronJobUID, e.board)
	}
	lacking := e.board.Lacks(job.UID) &^ status.TroublesOf(event.JobRetrying)
	if lacking != 0 && !seen.Ignored && seen.Feeds.AreCaughtUp(now) {
		e.restateJob(out, seen, known, lacking)
	}
	e.commit(out, out.Events[first:], now)
}

func (e *Evaluator) restateJob(out *Output, seen *rules.Observation, known rules.Memory, lacking status.Troubles) {
	job, result := seen.Job, rules.Restate(known, *seen)
	for _, found := range result.Findings {
		if lacking.Has(found.Type) {
			e.board.Restate(new(rules.Describe(e.opts.Cluster, found, seen, e.series.StandingOf(series.Of(job, &seen.Annotations), job, seen.Now))))
		}
	}
	if result.Needs.Namespace {
		e.namespaces.ask(out, job.Namespace, job.UID)
	}
	e.timers.setIfSooner(job.UID, result.RecheckAt)
}

// alertOnCronJob does the same after the rules about a CronJob have run. watch is on its runs in its own namespace.
func (e *Evaluator) alertOnCronJob(out *Output, first int, uid, watch string, around series.Surroundings, now time.Time) {
	_, namespace := state.SplitWatch(watch)
	e.series.Show(uid, e.board)
	e.take(out.Events[first:], now)
	switch lacking := e.board.Lacks(uid); {
	case lacking == 0 && !e.series.NeedsSurvey(uid), around.Feeds.Of(rules.CronJobFeed) != rules.Current:
	case !around.Feeds.AreCaughtUp(now):
		e.timers.setIfSooner(uid, around.Feeds.Timer(now))
	case e.series.NeedsSurvey(uid) && e.askForSurvey(out, watch, now):
	case lacking == 0:
	case !around.Namespace.IsKnownAt(now):
		e.namespaces.ask(out, namespace, uid)
	case !around.Namespace.IsDeleted:
		for _, restated := range e.series.Restate(uid, lacking, around, now) {
			e.board.Restate(&restated)
		}
	}
	e.commit(out, out.Events[first:], now)
}

// commit settles the board, and puts out what has changed. notices are the events that it has been shown.
func (e *Evaluator) commit(out *Output, notices []event.Notice, now time.Time) {
	changes := e.board.Commit(now)
	out.Touched, out.Evicted = append(out.Touched, changes.Touched...), out.Evicted+changes.Evicted
	hasChanged := len(changes.Alerts) > 0
	for _, alert := range changes.Alerts {
		if e.catchUp.isDone || alert.End != nil { // the others are told together, once that is done
			out.Alerts = append(out.Alerts, AlertChange{alert, len(out.Events)})
		}
	}
	for i := range notices {
		n := &notices[i]
		hasChanged = hasChanged || n.Alert != nil
		// Kubernetes gives times in whole seconds.
		if isOld := n.IsTrouble() && n.Time.Before(e.catchUp.firstStart.Truncate(time.Second)); isOld && !e.catchUp.isDone {
			n.Alert = nil
		}
		isDeletion := n.Type == event.JobDeleted || n.Type == event.CronJobDeleted
		if key := n.Data.SeriesKey(); isDeletion && e.board.Alert(key) != nil && !e.namespaces[key.Namespace].IsKnownAt(now) {
			e.namespaces.ask(out, key.Namespace, "")
		}
	}
	for _, uid := range changes.Review {
		e.timers.setIfSooner(uid, now)
	}
	if hasChanged {
		out.Urgent = true
		e.timers.setIfSooner(namespacesTimer, now.Add(namespaceInterval))
	}
	if e.catchUp.isDone {
		e.timers.set(boardTimer, e.board.NextTick())
	}
}

// tickBoard does what time alone changes. Like all that comes from memory, that waits until the feeds have caught up.
func (e *Evaluator) tickBoard(out *Output, now time.Time) {
	if e.catchUp.isDone {
		e.board.Tick(now)
		e.commit(out, nil, now)
	}
}

// checkCatchUp hands out every open alert, once all that is wrong now has had the time to show.
func (e *Evaluator) checkCatchUp(out *Output, now time.Time) {
	if e.board == nil || e.catchUp.isDone || len(e.timers.allJobsAt) > 0 {
		return
	}
	for watch := range e.roster.Cursors() {
		_, namespace := state.SplitWatch(watch)
		feeds, ofJobs := e.feeds[watch], e.feeds[namespace] // without Jobs, the Pods are not watched either
		if !feeds.AreCaughtUp(now) && feeds.Of(rules.JobFeed) != rules.Refused && ofJobs.Of(rules.JobFeed) != rules.Refused {
			return
		}
	}
	if e.catchUp.feedsAt.IsZero() {
		e.catchUp.feedsAt = now
		e.lookUpAbandoned(out, now)
	}
	isLookingUp := slices.ContainsFunc(slices.Collect(maps.Values(e.namespaces)), func(n namespaceLookup) bool { return len(n.waiting) > 0 })
	if deadline := e.catchUp.feedsAt.Add(maxCatchUp); now.Before(deadline) && (isLookingUp || len(e.surveys) > 0) {
		e.timers.set(boardTimer, deadline)
		return
	}
	e.board.Tick(now)
	e.commit(out, nil, now)
	e.catchUp.isDone, e.catchUp.hasEverBeen, out.CaughtUp, out.Urgent = true, true, true, true
	e.timers.set(boardTimer, e.board.NextTick())
}

// Alerts returns the open ones, the oldest first.
func (e *Evaluator) Alerts() []*event.AlertDetail { return e.board.Alerts() }
