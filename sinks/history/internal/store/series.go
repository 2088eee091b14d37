package store

import (
	"cmp"
	"slices"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// maxStuck is the most job.stuck events that a series remembers.
	maxStuck = 10

	// A series flaps if its latest verdicts hold so many streaks of failures, until so many in a row agree.
	flapVerdicts, flapStreaks, steadyRuns = 10, 3, 3
)

// facts are what a series's events have said. They are stored as JSON, so the names are part of the schema.
type facts struct {
	Kind event.SeriesKind `json:"kind"`
	// Runs counts all that have been seen. Running and StuckRuns count the rows of runs that are so now.
	Runs      int        `json:"runs,omitempty"`
	Running   int        `json:"running,omitempty"`
	StuckRuns int        `json:"stuckRuns,omitempty"`
	Stuck     []eventRef `json:"stuck,omitempty"`

	Streak        int      `json:"streak,omitempty"`
	StreakAt      int64    `json:"streakAt,omitempty"`
	LastSuccessAt int64    `json:"lastSuccessAt,omitempty"`
	Failure       eventRef `json:"failure,omitzero"`
	FailingSince  int64    `json:"failingSince,omitempty"`

	// CronJobs can share a named series. The one that is worst off speaks for it.
	CronJob       cronJobFacts   `json:"cronJob,omitzero"`
	OtherCronJobs []cronJobFacts `json:"otherCronJobs,omitempty"`
}

// eventRef points to an event, and keeps what must be known of it after it has been pruned.
type eventRef struct {
	Seq     int64  `json:"seq"`
	At      int64  `json:"at"`
	UID     string `json:"uid,omitempty"`
	Summary string `json:"summary"`
}

func refTo(e *event.Event, seq int64) eventRef {
	ref := eventRef{Seq: seq, At: seconds(e.Time), Summary: e.Data.Summary}
	if e.Data.Job != nil {
		ref.UID = uidOf(e)
	}
	return ref
}

// seriesRow is a row of the table series.
type seriesRow struct {
	SeriesKey
	facts
	lastEventAt int64
	latest      []RunMark
}

// apply takes each event once. Those of different Jobs come in any order.
func (s *seriesRow) apply(e *event.Event, seq int64) {
	at := seconds(e.Time)
	tellsOfPresent := at >= s.lastEventAt && e.Type != event.JobDeleted // a deletion can be of a run of long ago
	if s.Kind == "" || tellsOfPresent {
		s.Kind = e.Data.Series.Kind
	}
	s.lastEventAt = max(s.lastEventAt, at)
	s.applyVerdict(e, seq)
	isAfterCronJob := s.CronJob.DeletedAt > 0 && at > s.CronJob.DeletedAt
	if e.Data.CronJob != nil {
		s.applyCronJob(e, seq)
	} else if e.Type == event.JobStarted && isAfterCronJob {
		s.CronJob, s.OtherCronJobs = cronJobFacts{}, nil // other Jobs carry the series on
	}
}

// applyVerdict takes the streak from the events, since the watcher knows of JobSets and of runs before the history began.
func (s *seriesRow) applyVerdict(e *event.Event, seq int64) {
	at, series := seconds(e.Time), e.Data.Series
	s.LastSuccessAt = max(s.LastSuccessAt, seconds(series.LastSuccessAt))
	isFailure := (e.Type == event.JobFailed || e.Type == event.JobLost) && e.Data.Severity != event.SeverityInfo
	switch {
	case e.IsSuccess():
		s.LastSuccessAt = max(s.LastSuccessAt, at)
	case isFailure && at >= s.Failure.At:
		s.Failure = refTo(e, seq)
	}
	decidesStreak := e.Type.IsVerdict() || e.Type == event.CronJobRecovered
	switch {
	case decidesStreak && at >= s.StreakAt:
		s.Streak, s.StreakAt = series.ConsecutiveFailures, at
	case s.StreakAt == 0 && e.Type != event.JobDeleted:
		s.Streak = series.ConsecutiveFailures
	}
	isEarlierInStreak := at > s.LastSuccessAt && at < s.FailingSince
	switch {
	case !s.isFailing():
		s.FailingSince = 0
	case s.FailingSince == 0, isFailure && isEarlierInStreak:
		s.FailingSince = at
	}
}

func (s *seriesRow) isFailing() bool { return s.Streak > 0 || s.Failure.At > s.LastSuccessAt }

// runChanged takes a run before and after an event. A new run was the zero row before.
func (s *seriesRow) runChanged(before, after *runRow, cause eventRef) {
	if before.outcome == "" {
		s.Runs++
	}
	s.count(before, -1)
	s.count(after, +1)
	switch {
	case after.isStuck && !before.isStuck:
		s.Stuck = append(s.Stuck[max(len(s.Stuck)+1-maxStuck, 0):], cause)
	case before.isStuck && !after.isStuck:
		s.Stuck = slices.DeleteFunc(s.Stuck, func(ref eventRef) bool { return ref.UID == after.uid })
	}
	s.latest = append(slices.DeleteFunc(s.latest, func(m RunMark) bool { return m.UID == after.uid }), after.mark())
	slices.SortFunc(s.latest, func(a, b RunMark) int { return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.UID, a.UID)) })
	s.latest = s.latest[:min(len(s.latest), LatestRuns)]
}

// runPruned reports whether that has changed the series.
func (s *seriesRow) runPruned(run *runRow) bool {
	before := len(s.latest)
	s.count(run, -1)
	s.Stuck = slices.DeleteFunc(s.Stuck, func(ref eventRef) bool { return ref.UID == run.uid })
	s.latest = slices.DeleteFunc(s.latest, func(m RunMark) bool { return m.UID == run.uid })
	return run.isRunning() || len(s.latest) != before
}

func (s *seriesRow) count(run *runRow, sign int) {
	if run.isRunning() {
		s.Running += sign
	}
	if run.isStuck {
		s.StuckRuns += sign
	}
}

// state also returns the event that explains a state which needs attention, and since when the state holds.
func (s *seriesRow) state() (state State, why eventRef, since int64) {
	cronJob, flappingSince := &s.CronJob, s.flappingSince()
	switch {
	case cronJob.DeletedAt > 0 && cronJob.Stale.At > 0: // its promise still stands
		return StateStale, cronJob.Stale, cronJob.Stale.At
	case s.StuckRuns > 0 && len(s.Stuck) > 0:
		return StateStuck, s.Stuck[len(s.Stuck)-1], s.Stuck[0].At
	case s.StuckRuns > 0:
		return StateStuck, eventRef{}, 0
	case cronJob.DeletedAt > 0 && s.Running == 0:
		return StateDeleted, eventRef{}, 0
	case s.isFailing() && flappingSince == 0:
		return StateFailing, s.Failure, s.FailingSince
	case cronJob.Stale.At > 0:
		return StateStale, cronJob.Stale, cronJob.Stale.At
	case cronJob.Missed.At > 0:
		return StateMissed, cronJob.Missed, cronJob.Missed.At
	case flappingSince > 0:
		return StateFlapping, s.Failure, flappingSince
	case s.Running > 0:
		return StateRunning, eventRef{}, 0
	case cronJob.SuspendedAt > 0:
		return StateSuspended, eventRef{}, cronJob.SuspendedAt
	case s.LastSuccessAt > 0:
		return StateOK, eventRef{}, 0
	}
	return StateUnknown, eventRef{}, 0
}

// flappingSince is 0 unless it flaps. A JobSet never does, because its Jobs are not runs in a row.
func (s *seriesRow) flappingSince() (since int64) {
	var failed []bool // the latest first
	streaks := 0
	for _, run := range s.latest {
		hasFailed := run.Outcome == event.OutcomeFailed
		counts := hasFailed || run.Outcome == event.OutcomeSucceeded
		if !counts || len(failed) == flapVerdicts {
			continue
		}
		if hasFailed {
			since = seconds(run.EndedAt)
			if len(failed) == 0 || !failed[len(failed)-1] {
				streaks++
			}
		}
		failed = append(failed, hasFailed)
	}
	if s.Kind == event.SeriesJobSet || streaks < flapStreaks {
		return 0
	}
	if hasSteadied := !slices.Contains(failed[:steadyRuns], !failed[0]); hasSteadied {
		return 0
	}
	return since
}
