package evaluator

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/series"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// maxGenerations bounds a walk up the owners, which anyone can make into a circle.
const maxGenerations = 4

// ownerOf returns the tracked run that controls the Job, or nil.
func (e *Evaluator) ownerOf(job *state.Job) *state.Job {
	if job.Owner == nil || len(e.opts.Scope.Kinds) == 0 {
		return nil
	}
	if entry := e.roster.Get(job.Owner.UID); entry != nil && entry.Job.Workload != nil && entry.Job.Namespace == job.Namespace {
		return entry.Job
	}
	return nil
}

// speakerOf returns the furthest tracked ancestor that speaks for the Job, or else the Job.
func (e *Evaluator) speakerOf(job *state.Job) *state.Job {
	for range maxGenerations {
		owner := e.ownerOf(job)
		if job.Parent == nil || owner == nil {
			break
		}
		job = owner
	}
	return job
}

// withParent settles who speaks for a run. Its owner may be seen later or have ended, so without that, what was settled before holds.
func (e *Evaluator) withParent(job *state.Job, isFirstSight bool) *state.Job {
	parent := e.parentOf(job, isFirstSight)
	if parent == job.Parent || parent != nil && job.Parent != nil && *parent == *job.Parent {
		return job
	}
	settled := *job
	settled.Parent = parent
	return &settled
}

func (e *Evaluator) parentOf(job *state.Job, isFirstSight bool) *event.AlertSeries {
	if job.Owner == nil || len(e.opts.Scope.Kinds) == 0 || job.Owner.UID == job.UID {
		return nil
	}
	kind := state.KindName(job.Owner.APIVersion, job.Owner.Kind)
	_, isWatched := e.opts.Scope.Kind(kind)
	if feeds := e.feeds[e.ownerWatchOf(job)]; kind == "" || !isWatched || feeds.Of(rules.JobFeed) == rules.Refused {
		return nil
	}
	switch owner := e.ownerOf(job); {
	case owner == nil && isFirstSight:
		return &event.AlertSeries{Kind: event.SeriesKind(job.Owner.Kind), Name: job.Owner.Name}
	case owner == nil:
		return job.Parent
	case owner.Parent == nil && !e.opts.Scope.Covers(owner.Namespace, owner.Labels):
		return nil
	default:
		key := series.Of(owner, new(e.annotationsOf(owner)))
		return &event.AlertSeries{Kind: key.Kind, Name: key.Name}
	}
}

// awaitsParent reports whether a child's owner may be among what its feed has yet to show.
func (e *Evaluator) awaitsParent(job *state.Job) bool {
	if job.Parent == nil || e.ownerOf(job) != nil {
		return false
	}
	feeds := e.feeds[e.ownerWatchOf(job)]
	return feeds.Of(rules.JobFeed) == rules.Behind
}

func (e *Evaluator) ownerWatchOf(job *state.Job) string {
	return e.roster.WatchOn(state.KindName(job.Owner.APIVersion, job.Owner.Kind), job.Namespace)
}

// childrenOf sums up the runs that a workload speaks for.
func (e *Evaluator) childrenOf(job *state.Job, now time.Time) (children rules.Children) {
	if job.Workload == nil {
		return children
	}
	children.Failure = e.pods.Get(job.UID).Child
	for _, child := range e.roster.ChildrenOf(job) {
		children.MayFail = children.MayFail || child.Verdict == nil
		if isStuck := child.Stuck != nil && child.Stuck.Obstacle != "" && isUnfinished(child); isStuck && children.Stuck == nil {
			children.Stuck = &rules.StuckChild{Stuck: *child.Stuck, Explain: func() diagnose.Explanation { return e.explainStuck(child, now) }}
		}
	}
	for watch, feeds := range e.feeds {
		isAnother := watch != e.roster.WatchOf(job) && state.Sees(watch, job.Namespace)
		children.MayFail = children.MayFail || isAnother && feeds.Of(rules.JobFeed) == rules.Behind
	}
	return children
}

func (e *Evaluator) explainStuck(child *state.TrackedJob, now time.Time) diagnose.Explanation {
	seen := rules.Observation{Sighting: rules.Sighting{Job: child.Job, FromMemory: true}, Now: now}
	e.complete(&seen)
	if e.speakerOf(child.Job).Parent != nil && e.ownerOf(e.speakerOf(child.Job)) != nil { // its owners go round in a circle
		seen.Children = rules.Children{}
	}
	return rules.ExplainStuck(rules.Memory{Reported: child.Reported}, seen)
}

// tellFamily passes on what has been found of a run: to its owner, and for a new one to the children that were seen before it.
func (e *Evaluator) tellFamily(seen *rules.Observation, result *rules.Result) {
	job := seen.Job
	if before := seen.Before; job.Workload != nil && (before == nil || before.Parent != job.Parent || before.Version != job.Version && job.Annotations != nil) {
		for _, child := range e.roster.ChildrenOf(job) {
			e.timers.setIfSooner(child.Job.UID, seen.Now)
		}
	}
	if job.Parent == nil {
		return
	}
	owner := e.ownerOf(job)
	if owner == nil && !e.roster.MayBeAhead(e.ownerWatchOf(job), job.Owner.UID, job.CreatedAt) {
		return
	}
	if seen.Before == nil {
		e.pods.ChildBegan(job)
	}
	for i := range result.Findings {
		if found := &result.Findings[i]; found.IsFailure() {
			e.pods.ChildFailed(job, cmp.Or(found.At, seen.Now), found.Explanation())
		}
	}
	if owner != nil && len(result.Findings) > 0 {
		e.timers.setIfSooner(owner.UID, seen.Now)
	}
}
