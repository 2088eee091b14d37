package series

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Survey counts the runs that ended before their CronJob was reported, from a list of the Jobs that still exist.
type Survey struct {
	store *Store
	of    map[string]*surveyed // by the CronJob's UID
}

type surveyed struct {
	failures []surveyedFailure
	lastRun  *event.Run
	// succeededAt and successVersion are of the latest success.
	succeededAt    time.Time
	successVersion string
}

type surveyedFailure struct {
	*state.FailedRun
	version string
}

// NeedsSurvey reports whether the CronJob may have runs that have not been counted.
func (s *Store) NeedsSurvey(uid string) bool {
	c := s.get(uid)
	return !c.Surveyed && s.isReported(c)
}

// BeginSurvey is for the CronJobs whose runs a watch shows, and that need it now.
func (s *Store) BeginSurvey(watch string) *Survey {
	survey := &Survey{store: s, of: map[string]*surveyed{}}
	for uid := range s.CronJobsOf(watch) {
		if s.NeedsSurvey(uid) {
			survey.of[uid] = &surveyed{}
		}
	}
	return survey
}

// Wants reports whether the Job is a finished run of one of those CronJobs.
func (v *Survey) Wants(job *state.Job) bool {
	return job.Ending != nil && v.of[v.store.OwnerUID(job)] != nil && v.store.IsCronJobRun(job) && !workload.IsOldNews(job)
}

// Add takes a Job that the survey wants, and that is in this series.
func (v *Survey) Add(job *state.Job, key event.SeriesKey) {
	runs, run := v.of[v.store.OwnerUID(job)], RunOf(job, job.Ending)
	runs.lastRun = LaterRun(runs.lastRun, run)
	switch {
	case job.Ending.Outcome == event.OutcomeFailed:
		runs.failures = append(runs.failures, surveyedFailure{failedRun(job, job.Ending.Condition, key), job.Version})
	case job.Ending.Outcome == event.OutcomeSucceeded && runs.isBefore(run.FinishedAt, job.Version):
		runs.succeededAt, runs.successVersion = run.FinishedAt, job.Version
	}
}

// isBefore reports whether the latest success came before an ending. Within one second, the versions tell.
func (r *surveyed) isBefore(at time.Time, version string) bool {
	if !at.Equal(r.succeededAt) {
		return at.After(r.succeededAt)
	}
	order, err := resourceversion.CompareResourceVersion(version, r.successVersion)
	return err == nil && order > 0
}

// Finish adds what was found to the CronJobs, and returns their UIDs. isToCome is true of a Job whose verdict the watch has yet to give.
func (v *Survey) Finish(isToCome func(uid, version string) bool, now time.Time) (uids []string) {
	s := v.store
	for _, uid := range slices.Sorted(maps.Keys(v.of)) {
		c, runs := s.get(uid), v.of[uid]
		if !s.NeedsSurvey(uid) {
			continue
		}
		if c.SucceededAt.After(runs.succeededAt) {
			runs.succeededAt, runs.successVersion = c.SucceededAt, ""
		}
		c.Surveyed, c.SucceededAt, c.LastRun = true, runs.succeededAt, LaterRun(c.LastRun, runs.lastRun)
		runs.failures = slices.DeleteFunc(runs.failures, func(f surveyedFailure) bool {
			return !runs.isBefore(f.FinishedAt, f.version) || isToCome(f.UID, f.version)
		})
		if c.LastFailure != nil && c.SucceededAt.After(c.LastFailure.FinishedAt) {
			c.Failures, c.LastFailure = 0, nil
		}
		for _, failure := range runs.failures {
			if c.LastFailure == nil || failure.FinishedAt.After(c.LastFailure.FinishedAt) {
				c.LastFailure = failure.FailedRun
			}
		}
		// Those that it has counted may be among them, or be gone.
		c.Failures = max(c.Failures, len(runs.failures))
		c.Unhealthy = c.Failures > 0 || isStale(c.Runs) || !c.MissedSince.IsZero()
		s.cronJobs[uid], uids = c.CronJob, append(uids, uid)
		s.surveyNamedSeries(c, now)
	}
	return uids
}

// surveyNamedSeries gives a CronJob's results to the series that its annotation names.
func (s *Store) surveyNamedSeries(c cronJob, now time.Time) {
	key := seriesOf(&c.CronJob)
	if key.Kind != event.SeriesNamed || c.LastRun == nil {
		return
	}
	record := s.records.get(key, now)
	if record.LastRun != nil && c.SucceededAt.After(record.LastRun.FinishedAt) {
		record.Failures = 0
	}
	record.SucceededAt, record.LastRun = clock.Later(record.SucceededAt, c.SucceededAt), LaterRun(record.LastRun, c.LastRun)
	if c.LastFailure != nil && !record.SucceededAt.After(c.LastFailure.FinishedAt) {
		record.Failures = max(record.Failures, c.Failures)
	}
	s.records.put(key, record, now)
}

// RunOf takes nil for a Job that has not ended.
func RunOf(job *state.Job, ending *state.Ending) *event.Run {
	run := &event.Run{UID: job.RunUID(), Name: job.Name, Outcome: event.OutcomeUnfinished, CreatedAt: job.CreatedAt, StartedAt: job.StartedAt}
	if ending != nil {
		run.Outcome, run.FinishedAt = ending.Outcome, ending.At.UTC().Truncate(time.Second)
	}
	return run
}

// LaterRun returns the one that was created last, or else b. Either may be nil.
func LaterRun(a, b *event.Run) *event.Run {
	if b == nil || a != nil && a.CreatedAt.After(b.CreatedAt) {
		return a
	}
	return b
}

func failedRun(job *state.Job, why state.Condition, key event.SeriesKey) *state.FailedRun {
	return &state.FailedRun{Run: *RunOf(job, &state.Ending{Condition: why, Outcome: event.OutcomeFailed}), Reason: why.Reason, Message: why.Message, Series: namedIn(key)}
}
