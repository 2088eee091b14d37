package series

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// seriesOf returns the series that a run of the CronJob would have.
func seriesOf(c *state.CronJob) event.SeriesKey {
	effective := runAnnotations(c)
	if name := effective.SeriesName(); name != "" {
		return event.SeriesKey{Namespace: c.Namespace, Kind: event.SeriesNamed, Name: name}
	}
	return nameOf(c)
}

// Show tells the board how a CronJob stands. It passes over a UID that is not, and has not been, one of a CronJob.
func (s *Store) Show(uid string, board *status.Board) {
	c := s.get(uid)
	effective := runAnnotations(&c.CronJob)
	switch {
	case c.Name == "":
		board.Leave(uid, status.Forgotten)
	case s.latest[nameOf(&c.CronJob)] != uid: // another has taken over its name and its troubles
		board.Leave(uid, status.Ending{})
	case effective.Ignored():
		board.Remove(uid, status.Ignored)
	case !s.covers(c):
		board.Remove(uid, status.OutOfScope)
	default:
		board.Put(status.Member{UID: uid, Series: seriesOf(&c.CronJob), Troubles: s.troublesOf(c), Hints: effective.Hints(), CronJob: c.Name, IsDeleted: c.isGone()})
		board.Touch(seriesOf(&c.CronJob))
	}
}

// WhyUnreported says why trouble that was seen earlier is no longer this instance's concern. It is zero if it still is.
func (s *Store) WhyUnreported(trouble *event.Event) status.Ending {
	job, owner := cmp.Or(trouble.Data.Job, &event.Job{}), trouble.Data.CronJob
	_, isWatched := s.scope.Kind(state.KindName(job.APIVersion, job.Kind))
	if trouble.Data.Job == nil && owner != nil {
		isWatched = s.scope.IsSchedule(event.SeriesKind(owner.Noun()))
	}
	if !isWatched || !s.scope.Covers(trouble.Data.Namespace(), state.LabelsOf(trouble.Data.Labels())) {
		return status.OutOfScope
	}
	if owner != nil {
		c := s.get(s.latest[event.SeriesKey{Namespace: owner.Namespace, Kind: event.SeriesKind(owner.Noun()), Name: owner.Name}])
		if own := annotations.Merge(c.Annotations, nil); own.Ignored() {
			return status.Ignored
		}
	}
	return status.Ending{}
}

func (s *Store) troublesOf(c cronJob) (troubles status.Troubles) {
	if isStale(c.Runs) && (!c.isGone() || s.isAwaited(c)) {
		troubles = status.TroublesOf(event.CronJobStale)
	}
	if c.isGone() {
		return troubles
	}
	if !c.MissedSince.IsZero() {
		troubles |= status.TroublesOf(event.CronJobMissed)
	}
	// A failure belongs to the series that its run was in, where other work may since have succeeded.
	key, failure := seriesOf(&c.CronJob), cmp.Or(c.LastFailure, &state.FailedRun{})
	isMadeGood := key.Kind == event.SeriesNamed && s.records.saved[key.String()].SucceededAt.After(failure.FinishedAt)
	if c.Failures > 0 && failure.Series == namedIn(key) && !isMadeGood {
		troubles |= status.TroublesOf(event.JobFailed)
	}
	return troubles
}

// namedIn is the value of jobherald/series for a run of the series.
func namedIn(key event.SeriesKey) string {
	if key.Kind != event.SeriesNamed {
		return ""
	}
	return key.Name
}

// Restate describes troubles that a CronJob has had since before its alert could show them. The events are for the alert alone.
func (s *Store) Restate(uid string, lacking status.Troubles, around Surroundings, now time.Time) (notices []event.Notice) {
	c := s.get(uid)
	seen := s.observationOf(c, now)
	seen.Surroundings = around
	if !seen.isReported && !seen.isAwaited {
		return nil
	}
	var restated outcome
	if lacking.Has(event.CronJobStale) {
		why := whyStale(c.Runs, seen)
		why.At = c.Stale.Since.Add(c.Stale.Within)
		restated.findings = append(restated.findings, finding{Condition: why, eventType: event.CronJobStale, key: staleKey(c.Runs, why.At)})
	}
	if lacking.Has(event.CronJobMissed) {
		restated.findings = append(restated.findings, finding{Condition: state.Condition{At: c.MissedSince}, eventType: event.CronJobMissed, key: missedKey(c.MissedSince)})
	}
	notices = s.describeAll(c, restated, now)
	if lacking.Has(event.JobFailed) {
		notices = append(notices, s.restateFailure(c, now))
	}
	return notices
}

// restateFailure has the labels and annotations that a run would have now, since the one that failed may be gone.
func (s *Store) restateFailure(c cronJob, now time.Time) event.Notice {
	key, effective := seriesOf(&c.CronJob), runAnnotations(&c.CronJob)
	failure := cmp.Or(c.LastFailure, &state.FailedRun{Run: event.Run{UID: c.uid, Name: c.Name}})
	uid, run, _ := strings.Cut(failure.UID, ".")
	data := event.Data{
		Cluster: s.cluster, Reason: failure.Reason, Message: failure.Message, CronJob: describeCronJob(c), Series: s.describeSeries(key, s.resultsOf(key, c, now)),
		Job: &event.Job{
			APIVersion: cmp.Or(c.APIVersion, event.JobAPIVersion), Kind: c.RunNoun(),
			Namespace: c.Namespace, Name: failure.Name, UID: uid, Run: run, Labels: c.Template.Labels.Map(), Outcome: event.OutcomeFailed,
			CreatedAt: failure.CreatedAt, StartedAt: failure.StartedAt, FinishedAt: failure.FinishedAt,
		},
		Summary: fmt.Sprintf("%s %s/%s failed", c.RunNoun(), c.Namespace, failure.Name) + diagnose.Because(cmp.Or(failure.Message, failure.Reason)),
		Runbook: effective.RunbookURL(),
	}
	if c.LastFailure == nil {
		data.Summary = fmt.Sprintf("%s %s/%s has had %s since its last success", c.SeriesKind(), c.Namespace, c.Name, plural.Of(c.Failures, "failed run"))
	}
	data.Series.ConsecutiveFailures = max(data.Series.ConsecutiveFailures, c.Failures)
	return event.Notice{Event: event.New(failure.UID+"_verdict", event.JobFailed, cmp.Or(failure.FinishedAt, now), data), Hints: effective.Hints()}
}

// Facts returns what this store knows of a series. members are the UIDs of its unfinished runs and its CronJobs.
func (s *Store) Facts(key event.SeriesKey, members []string, now time.Time) (facts status.Facts) {
	for _, uid := range members {
		if c := s.get(uid); c.Name != "" {
			facts.CronJobs = append(facts.CronJobs, scheduleOf(c, now))
		}
	}
	if s.scope.IsSchedule(key.Kind) {
		if c := s.get(s.latest[key]); len(members) > 0 && c.Name != "" {
			facts.Results, facts.LastRun, facts.Ended = s.describeSeries(key, c.Results), c.LastRun, c.Ended
		}
		facts.HasRecurred = len(members) > 0
		return facts
	}
	if record := s.records.get(key, now); !record.UpdatedAt.IsZero() && !s.scope.Exclude.Match(key.Namespace) {
		facts.Results, facts.LastRun, facts.HasRecurred = s.describeSeries(key, record.Results), record.LastRun, !record.Once
		facts.Ended = record.Ended
	}
	return facts
}

func scheduleOf(c cronJob, now time.Time) status.CronJob {
	facts := status.CronJob{Schedule: describeCronJob(c).Schedule, TimeZone: c.TimeZone, APIVersion: c.APIVersion, Kind: c.Kind, IsDeleted: c.isGone()}
	switch {
	case c.Suspended:
		facts.SuspendedAt = cmp.Or(c.Since, now).UTC().Truncate(time.Second)
	case c.live != nil && !c.isGone():
		facts.NextRunAt = c.live.schedule.Next(c.live.lastDue(), now)
	}
	return facts
}

// RecordedKeys lists the series that are remembered apart from a CronJob.
func (s *Store) RecordedKeys(now time.Time) (keys []event.SeriesKey) {
	for _, kept := range [...]map[string]state.Series{s.records.saved, s.records.unsaved} {
		for _, record := range kept {
			if !isExpired(record, now) && !s.scope.Exclude.Match(record.Namespace) {
				keys = append(keys, keyOf(record))
			}
		}
	}
	return keys
}

func keyOf(record state.Series) event.SeriesKey {
	return event.SeriesKey{Namespace: record.Namespace, Kind: event.SeriesKind(record.Kind), Name: record.Name}
}

// Promises yields, for each CronJob that has been deleted under a promise which still stands, its UID and that promise.
func (s *Store) Promises(yield func(uid string, promise Promise) bool) {
	for uid, record := range s.cronJobs {
		if c := s.get(uid); s.isAwaited(c) && !yield(uid, Promise{seriesOf(&record), c.GoneAt}) {
			return
		}
	}
}

// Promise is that of a deleted CronJob.
type Promise struct {
	Series    event.SeriesKey
	DeletedAt time.Time
}

// Retire ends the promise of a deleted CronJob.
func (s *Store) Retire(uid string) {
	c := s.cronJobs[uid]
	c.Retired = true
	s.cronJobs[uid] = c
}

// MuteOf returns a CronJob's jobherald/mute-until, or zero.
func (s *Store) MuteOf(uid string) time.Time {
	c := s.get(uid)
	if effective := runAnnotations(&c.CronJob); !c.isGone() {
		return effective.Hints().MuteUntil
	}
	return time.Time{}
}
