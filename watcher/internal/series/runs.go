package series

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/durations"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// claimOf returns the CronJob that a run claims, with the key of that one's own series. Where only a label names it, its UID is that of the latest of the name, or else made from the name.
func (s *Store) claimOf(job *state.Job) (claim event.Owner, key event.SeriesKey, isClaimed bool) {
	schedule := workload.ScheduleOf(job)
	if schedule == nil {
		return claim, key, false
	}
	claim, key = *schedule, event.SeriesKey{Namespace: job.Namespace, Kind: event.SeriesKind(schedule.Kind), Name: schedule.Name}
	if claim.UID == "" {
		claim.UID = cmp.Or(s.latest[key], fmt.Sprintf("%.16x", sha256.Sum256([]byte(key.String()))))
	}
	return claim, key, true
}

// OwnerUID returns that of the CronJob which a run claims, or else the empty string.
func (s *Store) OwnerUID(job *state.Job) string {
	claim, _, _ := s.claimOf(job)
	return claim.UID
}

// ownerOf returns what is known of a run's CronJob, which may be nothing, and whether the Job is a run.
// An owner reference is its author's word, and must not reach into another namespace.
func (s *Store) ownerOf(job *state.Job) (owner state.CronJob, isRun bool) {
	claim, _, isClaimed := s.claimOf(job)
	if !isClaimed {
		return state.CronJob{}, false
	}
	owner, isKnown := s.cronJobs[claim.UID]
	if isKnown && owner.Namespace == job.Namespace && owner.RunKind == job.Kind() {
		return owner, true
	}
	owner = state.CronJob{Namespace: job.Namespace}
	if job.Workload != nil {
		owner.ScheduleKind = state.ScheduleKind{APIVersion: claim.APIVersion, Kind: claim.Kind, RunKind: job.Kind()}
	}
	return owner, !isKnown
}

// cronJobFor returns the CronJob that a run counts for: its owner, or one that has since taken the owner's name.
func (s *Store) cronJobFor(job *state.Job) (c cronJob, isRun bool) {
	owner, isRun := s.ownerOf(job)
	if !isRun {
		return cronJob{}, false
	}
	claim, key, _ := s.claimOf(job)
	if uid, found := s.latest[key]; found {
		return s.get(uid), true
	}
	return cronJob{owner, claim.UID, s.live[claim.UID]}, true
}

// IsCronJobRun reports whether the Job is a run of a CronJob in its own namespace.
func (s *Store) IsCronJobRun(job *state.Job) bool {
	_, isRun := s.ownerOf(job)
	return isRun
}

// AnnotationsOf returns the Job's annotations, with the gaps filled from its CronJob's.
func (s *Store) AnnotationsOf(job *state.Job) annotations.Effective {
	owner, _ := s.ownerOf(job)
	return annotations.Merge(job.Annotations, owner.Annotations)
}

// Attribute is for a Job of which little more than the name is known. It returns it as a run of the CronJob that it is named after, if there is one.
func (s *Store) Attribute(job *state.Job) *state.Job {
	owner, scheduledAt := workload.OwnerByName(job)
	if owner == nil {
		return job
	}
	owner.UID = s.latest[event.SeriesKey{Namespace: job.Namespace, Kind: event.SeriesCronJob, Name: owner.Name}]
	if owner.UID == "" {
		return job
	}
	run := *job
	run.Owner, run.ScheduledAt = owner, scheduledAt
	if template := s.cronJobs[owner.UID].Template; template != nil {
		run.Labels, run.Annotations = template.Labels, template.Annotations
	}
	return &run
}

// Around returns what the rules about a run of series id need to know of the other runs.
func (s *Store) Around(id event.SeriesKey, job *state.Job, now time.Time) (around rules.Series) {
	if s.settings.LearnDurations {
		c, _ := s.cronJobFor(job)
		around.Usual = durations.UsualOf(s.resultsOf(id, c, now).Durations)
	}
	if workload.IsJobSetChild(job) {
		around.SiblingEndedAt = jobSetRunOf(s.records.get(id, now), job).EndedAt
	}
	if s.IsCronJobRun(job) {
		around.ReplacedFrom = replacedFrom(s.get(s.OwnerUID(job)), job)
	}
	return around
}

// resultsOf returns how the runs of a series have ended. c is the CronJob that they count for, if any.
func (s *Store) resultsOf(id event.SeriesKey, c cronJob, now time.Time) state.Results {
	if s.scope.IsSchedule(id.Kind) {
		return c.Results
	}
	return s.records.get(id, now).Results
}

// StandingOf returns how the series of a run stands.
func (s *Store) StandingOf(id event.SeriesKey, job *state.Job, now time.Time) rules.Standing {
	c, isRun := s.cronJobFor(job)
	if job.Parent != nil {
		c = s.get(s.latest[id])
	}
	standing := rules.Standing{Series: s.describeSeries(id, s.resultsOf(id, c, now))}
	if isRun {
		standing.CronJob = s.describeRun(c, job)
	}
	return standing
}

// Counted is what one finding about a run has done to its series.
type Counted struct {
	rules.Standing
	// FollowUps are the events about the CronJob that follow the run's own.
	FollowUps []event.Notice
}

// Count adds to series id what the rules have found of one of its runs, and returns a Counted for each finding.
// If that bears on a CronJob, review is its UID, and Review is due for it.
func (s *Store) Count(id event.SeriesKey, run *rules.Observation, result *rules.Result) (counted []Counted, review string) {
	job := run.Job
	c, isRun := s.cronJobFor(job)
	for i := range result.Findings {
		found := &result.Findings[i]
		var followUp outcome
		if isRun && bearsOnCronJob(c.Runs, found) {
			c, followUp = s.countForCronJob(c, id, found, run)
			review = c.uid
		}
		results := c.Results
		if !s.scope.IsSchedule(id.Kind) {
			results = s.countInRecord(id, found, job, run.Now)
		}
		one := Counted{Standing: rules.Standing{Series: s.describeSeries(id, results)}}
		if isRun {
			one.CronJob = s.describeRun(c, job)
		}
		for _, followed := range followUp.findings {
			one.FollowUps = append(one.FollowUps, s.describeAfterRun(c, followed, run, s.describeSeries(id, results)))
		}
		counted = append(counted, one)
	}
	if result.Ending == nil {
		return counted, review
	}
	// An ending is noted at once, because its verdict may wait, and come after the events of the runs that it bears on.
	if workload.IsJobSetChild(job) {
		s.noteJobSetEnding(id, run)
	}
	if isSkipping(c.Runs) && !job.Manual {
		c.Skipping.FreeAt = clock.Later(c.Skipping.FreeAt, cmp.Or(result.Ending.At, run.Now))
		s.cronJobs[c.uid] = c.CronJob
	}
	return counted, review
}

// countForCronJob runs the rules that follow from a run's finding, and stores the CronJob.
func (s *Store) countForCronJob(c cronJob, id event.SeriesKey, found *rules.Finding, run *rules.Observation) (_ cronJob, result outcome) {
	if c.Name == "" { // only its runs show it
		c.GoneAt = run.Now
	}
	seen := s.observationOf(c, run.Now)
	// A run of a series that an annotation names teaches that series, and not its CronJob.
	seen.run, seen.found, seen.learnsDuration = run.Job, found, s.settings.LearnDurations && id.Kind != event.SeriesNamed
	seen.series = id
	c.Runs, result = apply(runRules, c.Runs, seen)
	if found.Type.IsVerdict() {
		c.Results = withEnded(c.Results, run.Job, found)
	}
	s.cronJobs[c.uid] = c.CronJob
	return c, result
}

// countInRecord adds a finding to a series that is not a CronJob's own, and returns the results with it.
func (s *Store) countInRecord(id event.SeriesKey, found *rules.Finding, job *state.Job, now time.Time) state.Results {
	record := s.records.get(id, now)
	if !found.IsFailure() && !found.IsSuccess() {
		if isKnownToRecur := !record.UpdatedAt.IsZero() || !isOnlyRun(id, record, job); found.Type.IsVerdict() && isKnownToRecur {
			record.Results = withEnded(record.Results, job, found)
			s.records.put(id, record, now)
		}
		return record.Results
	}
	record.Once = isOnlyRun(id, record, job)
	if workload.IsJobSetChild(job) {
		record = withJobSetVerdict(record, found, job, now)
	} else {
		record.Results = withVerdict(record.Results, found, s.settings.LearnDurations, now)
		if job.Workload != nil { // its kind has come to be watched
			record.JobSet = nil
		}
	}
	record.Results = withEnded(record.Results, job, found)
	s.records.put(id, record, now)
	return record.Results
}

// withEnded notes a run's verdict, whichever it is.
func withEnded(results state.Results, job *state.Job, found *rules.Finding) state.Results {
	run := RunOf(job, found.Verdict())
	results.LastRun, results.Ended = LaterRun(results.LastRun, run), results.Ended.With(run.Outcome)
	return results
}

// withVerdict adds a run's success or failure to results.
// Any other verdict says nothing of the work, and leaves them alone.
func withVerdict(results state.Results, found *rules.Finding, learnsDuration bool, now time.Time) state.Results {
	switch {
	case found.IsFailure():
		results.Failures++
	case found.IsSuccess():
		endedAt := cmp.Or(found.At, now.UTC().Truncate(time.Second))
		results.Failures, results.SucceededAt = 0, clock.Later(results.SucceededAt, endedAt)
		if !learnsDuration {
			results.Durations = nil
		} else if found.RanFor != nil {
			results.Durations = durations.Add(results.Durations, *found.RanFor, endedAt)
		}
	}
	return results
}
