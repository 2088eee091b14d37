package series

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/config/schedule"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// cronJob joins what is stored of a CronJob to what this leader has seen of it.
type cronJob struct {
	state.CronJob
	uid string
	// live is nil until this leader has seen the CronJob.
	live *liveCronJob
}

type liveCronJob struct {
	workload.LiveCronJob
	schedule schedule.Schedule
	// scheduleProblem says why no run can ever be due, or is empty.
	scheduleProblem string
}

// lastDue is when the latest run that has started was due, or else the CronJob's creation.
func (l *liveCronJob) lastDue() time.Time { return cmp.Or(l.ScheduledAt, l.CreatedAt) }

func (c *cronJob) isGone() bool { return !c.GoneAt.IsZero() }

// existedAt is its own creation, or else its deletion. CreatedAt may be that of an earlier CronJob of its name.
func (c *cronJob) existedAt() time.Time {
	if c.live == nil {
		return c.GoneAt
	}
	return c.live.CreatedAt
}

// runAnnotations are those that a run of the CronJob would have.
func runAnnotations(c *state.CronJob) annotations.Effective {
	if c.Template == nil {
		return annotations.Effective{}
	}
	return annotations.Merge(c.Template.Annotations, nil)
}

// get returns an empty CronJob for a UID that is unknown.
func (s *Store) get(uid string) cronJob { return cronJob{s.cronJobs[uid], uid, s.live[uid]} }

// covers says whether the events about a CronJob are sent, also once it is gone.
func (s *Store) covers(c cronJob) bool {
	effective := runAnnotations(&c.CronJob)
	return c.Template != nil && s.scope.Covers(c.Namespace, c.Template.Labels) && !effective.Ignored()
}

// isReported says whether the CronJob is there, and its runs would be reported.
func (s *Store) isReported(c cronJob) bool { return c.live != nil && !c.isGone() && s.covers(c) }

// Changes is what follows from news of CronJobs.
type Changes struct {
	Events []event.Notice
	// Review holds the UIDs of the CronJobs for which Review is due, and Reannotated of those whose runs now have other annotations.
	Review, Reannotated []string
	// Urgent means that the change is worth a commit of its own.
	Urgent bool
}

// ObserveCronJob takes a CronJob's present state, with GoneAt set if it has been deleted.
func (s *Store) ObserveCronJob(seen workload.CronJob, now time.Time) (changes Changes) {
	_, isKnown := s.cronJobs[seen.Live.UID]
	s.observe(&changes, seen, now)
	if c := s.get(seen.Live.UID); !isKnown && s.covers(c) { // the watch will show all its runs
		c.Surveyed = true
		s.cronJobs[c.uid] = c.CronJob
	}
	return changes
}

// ObserveCronJobList takes all the CronJobs that a watch sees.
func (s *Store) ObserveCronJobList(watch string, listed []workload.CronJob, now time.Time) (changes Changes) {
	isListed := map[string]bool{}
	for i := range listed {
		isListed[listed[i].Live.UID] = true
	}
	for _, uid := range slices.Sorted(s.CronJobsOf(watch)) {
		if !isListed[uid] {
			s.markGone(&changes, uid, now)
		}
	}
	for _, seen := range listed {
		s.observe(&changes, seen, now)
	}
	return changes
}

// CronJobs yields the UIDs of the schedules of all kinds.
func (s *Store) CronJobs() iter.Seq[string] { return maps.Keys(s.cronJobs) }

// CronJobsOf yields the UIDs of the CronJobs whose runs a watch shows, also of those that have gone.
func (s *Store) CronJobsOf(watch string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for uid, c := range s.cronJobs {
			if state.Shows(watch, c.RunKind, c.Namespace) && !yield(uid) {
				return
			}
		}
	}
}

func (s *Store) observe(changes *Changes, seen workload.CronJob, now time.Time) {
	before, next := s.get(seen.Live.UID), cronJob{seen.CronJob, seen.Live.UID, &liveCronJob{LiveCronJob: seen.Live}}
	runs := before.Runs
	if before.Name == "" {
		runs = s.takeName(changes, next, runs, now)
	}
	knownSince := seen.Live.CreatedAt
	if seen.RunKind != "" && now.Sub(knownSince) > successCatchUp { // its status has no last success, and the runs that had one may be gone
		knownSince = now.UTC().Truncate(time.Second)
	}
	runs.CreatedAt, runs.SucceededAt = cmp.Or(runs.CreatedAt, knownSince), clock.Later(seen.SucceededAt, runs.SucceededAt)
	// Edits that were not seen one by one may have suspended it for a while.
	isRescheduled := seen.ScheduleSpec != before.ScheduleSpec || seen.Generation > before.Generation+1
	if isRescheduled {
		runs.Since = now
	}
	if isRescheduled || !seen.Live.ScheduledAt.Before(runs.MissedAt) {
		runs.MissedAt = time.Time{}
	}
	next.Runs = runs
	next.Surveyed = next.Surveyed && s.covers(next)

	// A record that keeps its pointers spares the ledger the write of a shard.
	if annotations.Merge(next.Annotations, nil) == annotations.Merge(before.Annotations, nil) {
		next.Annotations = before.Annotations
	} else if before.live != nil {
		changes.Reannotated = append(changes.Reannotated, next.uid)
	}
	if isSameTemplate(&before.CronJob, &next.CronJob) {
		next.Template = before.Template
	}
	if before.live != nil && next.ScheduleSpec == before.ScheduleSpec {
		next.live.schedule, next.live.scheduleProblem = before.live.schedule, before.live.scheduleProblem
	} else {
		next.live.schedule, next.live.scheduleProblem = parseSchedule(next.ScheduleSpec, s.settings.TimeZone, now)
	}
	s.live[next.uid] = next.live
	changes.Urgent = changes.Urgent || isRescheduled || next.Template != before.Template || next.Fault != before.Fault
	s.update(changes, before, next, now)
}

func isSameTemplate(before, next *state.CronJob) bool {
	return before.Template != nil && next.Template.Labels == before.Template.Labels && runAnnotations(next) == runAnnotations(before)
}

// update stores a CronJob, and reports what has been done to it.
func (s *Store) update(changes *Changes, before, next cronJob, now time.Time) {
	s.cronJobs[next.uid] = next.CronJob
	changes.Review = append(changes.Review, next.uid)
	if s.covers(next) {
		changes.Events = append(changes.Events, s.describeAll(next, lifecycle(&before.CronJob, &next.CronJob), now)...)
	}
}
