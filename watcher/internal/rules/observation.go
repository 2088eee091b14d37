package rules

import (
	"cmp"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/durations"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Sighting is a Job at one moment, and how it came to be seen.
type Sighting struct {
	Job  *state.Job
	Gone bool
	// Listed means that Job comes from a list, and FromMemory that it is as last seen: a Pod or the time has moved on.
	Listed, FromMemory bool
	// Vanished means that the Job went while no one watched, so Job is out of date. Attested is then the ending that its Events give, if any.
	Vanished bool
	Attested *state.Ending
	// NoWait means that no event may wait.
	NoWait bool
	// Successor is the Job whose change has ended the wait of this one's verdict, or nil.
	Successor *state.Job
}

// Observation is the input of the rules: a Job at one moment, and all else that bears on it.
type Observation struct {
	Sighting
	Now time.Time
	// Before is the Job as it was last seen, or nil.
	Before *state.Job
	// Ignored means that its events will be dropped, so that none needs to wait for anything.
	Ignored bool
	// IsAskedAbout means that a command shows this very Job, and someone waits for its verdict.
	IsAskedAbout  bool
	MayWantResult bool
	Annotations   annotations.Effective
	Pods          pods.Summary
	Children      Children
	// AwaitsParent means that its owner has not been seen, and so may turn out not to speak for it.
	AwaitsParent bool
	Series       Series
	Namespace    Namespace
	Feeds        Feeds
	Settings     *config.Watch
	// Warnings holds the latest Kubernetes Event about each object, by the object's UID.
	Warnings map[string]diagnose.Warning

	// ranBefore and stall are of the rounds before the Job was last suspended.
	ranBefore time.Duration
	stall     state.Stall
}

// Series is what the rules need to know of the runs around this one.
type Series struct {
	Usual durations.Usual
	// SiblingEndedAt is when a Job of the same JobSet last ended, or zero.
	SiblingEndedAt time.Time
	// ReplacedFrom is the time from which its CronJob would delete the Job for the next run, or zero.
	ReplacedFrom time.Time
}

// prepare fills in what follows from the rest, before the rules run.
func (s *Observation) prepare(known Memory) {
	if s.Feeds.Of(PodFeed) == Refused {
		s.Pods.Unfinished = nil // they may long have moved on
	}
	s.ranBefore, s.stall = known.RanFor, s.stallOf(known)
}

// ending returns how the Job ended, or nil if it has not.
func (s *Observation) ending() *state.Ending {
	job := s.Job
	switch {
	case s.Vanished:
		return cmp.Or(s.Attested, job.Decided, &state.Ending{Outcome: event.OutcomeUnknown})
	case workload.EndedByItself(job):
		return job.Ending
	case s.isDeleted() && s.isWorkload() && job.Workload.IsUnclear:
		return unclearEnding(job)
	case s.isDeleted():
		// Waiting would not help: a Job that is being deleted may never finish, or fail for its lost Pods.
		return &state.Ending{Condition: state.Condition{At: cmp.Or(job.DeletedAt, s.Now)}, Outcome: event.OutcomeAborted}
	}
	return nil
}

// isOver reports whether the Job has ended, though its verdict may be still to come.
func (s *Observation) isOver(known Memory) bool { return known.Verdict != nil || s.ending() != nil }

// isDeleted reports whether the Job is gone, or is being deleted.
func (s *Observation) isDeleted() bool { return s.Gone || !s.Job.DeletedAt.IsZero() }

// isRunning reports whether the Job has a start time, and is not suspended.
func (s *Observation) isRunning() bool { return !s.Job.StartedAt.IsZero() && !s.Job.IsPaused() }

// mayWait reports whether an event may wait for more to be known.
func (s *Observation) mayWait() bool { return !s.Ignored && !s.NoWait }

// seesPods reports whether a watch will show the Job's Pods. A foreign controller may have none here.
func (s *Observation) seesPods() bool { return !s.Job.Foreign && s.Feeds.Of(PodFeed) != Refused }

// isTimeFor is false for an ignored Job, so that a lasting condition is still reported once the Job stops being ignored.
func (s *Observation) isTimeFor(due time.Time) bool {
	return !s.Ignored && s.Feeds.HasPassed(due, s.Now)
}

func (s *Observation) waitFor(due time.Time) outcome {
	if s.Ignored && s.FromMemory {
		return outcome{} // only a change to the Job can end that
	}
	return outcome{recheckAt: s.Feeds.Timer(due)}
}
