package detect

import (
	"maps"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

// A deleted CronJob's Jobs go after it, and its annotations must outlast them.
const cronJobAfterlife = time.Hour

// CronJob is a CronJob as it was last seen, and how its runs have gone.
type CronJob struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name,omitempty"`
	// Wishes are its own annotations, which its Jobs do not inherit.
	*Wishes
	Timetable
	Generation int64 `json:"generation,omitempty"`
	// GoneAt is also set for one that only its runs have shown, so that it does not stay for ever.
	GoneAt time.Time `json:"goneAt,omitzero"`
	Runs

	// present is nil until this leader has seen the CronJob.
	present *present
}

// Timetable is what decides when a CronJob is due.
type Timetable struct {
	Schedule  string `json:"schedule,omitempty"`
	TimeZone  string `json:"timeZone,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
}

// Runs is what the watcher has worked out about a CronJob.
type Runs struct {
	// Since is when its timetable was first seen as it is. No earlier run can be called missed.
	Since       time.Time `json:"since,omitzero"`
	Failures    int       `json:"failures,omitempty"`
	SucceededAt time.Time `json:"succeededAt,omitzero"`
	// MissedAt is the first of the runs that it has missed since one last started or succeeded.
	MissedAt time.Time `json:"missedAt,omitzero"`
	// Ailing means that a failure or a miss has been reported since the last success.
	Ailing bool `json:"ailing,omitempty"`
}

// present is the part of a CronJob that need not be saved, because each leader starts with a list.
type present struct {
	uid string
	// labels and wishes are those that a run would have, over the CronJob's own.
	labels                 map[string]string
	wishes                 *Wishes
	createdAt, scheduledAt time.Time
	// blocker names an active run that the concurrency policy lets keep the next from starting.
	blocker          string
	startingDeadline *int64
	slots            slots
}

// TrimCronJob cuts a CronJob down.
func TrimCronJob(in *batchv1.CronJob) CronJob {
	spec, template := &in.Spec, &in.Spec.JobTemplate
	labels := map[string]string{}
	maps.Copy(labels, in.Labels)
	maps.Copy(labels, template.Labels)
	cronJob := CronJob{
		Namespace: in.Namespace, Name: in.Name, Wishes: readWishes(in.Annotations), Generation: in.Generation,
		Timetable: Timetable{Schedule: scrub.Head(spec.Schedule, maxMessageBytes), Suspended: spec.Suspend != nil && *spec.Suspend || in.DeletionTimestamp != nil},
		Runs:      Runs{SucceededAt: timeOf(in.Status.LastSuccessfulTime)},
		present: &present{
			uid:       string(in.UID),
			labels:    new(Job).pickAll(labels, new(maxMetadataBytes)),
			wishes:    readWishes(template.Annotations, template.Spec.Template.Annotations, in.Annotations),
			createdAt: timeOf(&in.CreationTimestamp), scheduledAt: timeOf(in.Status.LastScheduleTime), startingDeadline: spec.StartingDeadlineSeconds,
		},
	}
	if spec.TimeZone != nil {
		cronJob.TimeZone = scrub.Head(*spec.TimeZone, maxNameBytes)
	}
	if spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(in.Status.Active) > 0 {
		cronJob.present.blocker = scrub.Head(in.Status.Active[0].Name, maxNameBytes)
	}
	return cronJob
}

// ObserveCronJob takes a CronJob's present state, with GoneAt set if it has been deleted.
// It reports whether the change is worth a commit of its own.
func (k *Known) ObserveCronJob(seen CronJob, now time.Time) (urgent bool) {
	uid := seen.present.uid
	before := k.CronJobs[uid]
	succeededAt := later(seen.SucceededAt, before.SucceededAt)
	seen.Runs, seen.SucceededAt = before.Runs, succeededAt
	// Edits that were not seen one by one may have suspended it for a while.
	if urgent = seen.Timetable != before.Timetable || seen.Generation > before.Generation+1; urgent {
		seen.Since = now
	}
	if before.present != nil && seen.over(nil) != before.over(nil) {
		k.wakeRuns(uid, now)
	}
	if urgent || !seen.present.scheduledAt.Before(seen.MissedAt) {
		seen.MissedAt = time.Time{}
	}
	if before.present != nil && seen.Timetable == before.Timetable {
		seen.present.slots = before.present.slots
	} else {
		seen.present.slots = parseSlots(seen.Timetable, k.settings.TimeZone, now)
	}
	k.CronJobs[uid] = seen
	k.timers.set(uid, now)
	return urgent
}

func (k *Known) wakeRuns(cronJobUID string, now time.Time) {
	for uid, entry := range k.Roster {
		if entry.Job.Owner != nil && entry.Job.Owner.UID == cronJobUID {
			k.timers.set(uid, now)
		}
	}
}

// ListedCronJobs takes all the CronJobs that the watch on namespace sees.
func (k *Known) ListedCronJobs(namespace string, listed []CronJob, now time.Time) (urgent bool) {
	isListed := map[string]bool{}
	for _, cronJob := range listed {
		isListed[cronJob.present.uid] = true
		urgent = k.ObserveCronJob(cronJob, now) || urgent
	}
	for uid, cronJob := range k.CronJobs {
		if !isListed[uid] && cronJob.GoneAt.IsZero() && watches(namespace, cronJob.Namespace) {
			cronJob.GoneAt = now
			k.CronJobs[uid] = cronJob
			k.timers.set(uid, now)
		}
	}
	return urgent
}

// cronJobOf returns what is known of a run's CronJob, which may be nothing, and whether the Job is a run.
// An owner reference is its author's word, and must not reach into another namespace.
func (k *Known) cronJobOf(job *Job) (cronJob CronJob, isRun bool) {
	owner := job.Owner
	if owner == nil || !IsCronJob(owner.APIVersion, owner.Kind) {
		return CronJob{}, false
	}
	cronJob, isKnown := k.CronJobs[owner.UID]
	if !isKnown || cronJob.Namespace != job.Namespace {
		return CronJob{Namespace: job.Namespace}, !isKnown
	}
	return cronJob, true
}

// ReportsCronJob says whether the CronJob is there, and its runs would be reported.
func (k *Known) ReportsCronJob(cronJob CronJob) bool {
	if cronJob.present == nil || !cronJob.GoneAt.IsZero() {
		return false
	}
	wishes := cronJob.present.wishes.over(nil)
	return k.Scope.covers(cronJob.Namespace, cronJob.present.labels) && !wishes.ignores()
}

// ScheduleProblem says why no run of a reported CronJob can ever be due, or is empty.
func (k *Known) ScheduleProblem(seen CronJob) string {
	if cronJob := k.CronJobs[seen.present.uid]; k.ReportsCronJob(cronJob) && !cronJob.Suspended {
		return cronJob.present.slots.problem
	}
	return ""
}

// reviewCronJob runs the rule for misses, and forgets a CronJob that is long gone.
func (k *Known) reviewCronJob(uid string, now time.Time) []Notice {
	cronJob, found := k.CronJobs[uid]
	feeds := k.feeds[k.watchOf(cronJob.Namespace)]
	switch end := cronJob.GoneAt.Add(cronJobAfterlife); {
	case !found:
	case !cronJob.GoneAt.IsZero() && now.Before(end):
		k.timers.set(uid, end)
	case !cronJob.GoneAt.IsZero():
		delete(k.CronJobs, uid)
	case k.ReportsCronJob(cronJob) && feeds.states[CronJobs] == Current:
		var result outcome
		cronJob.Runs, result = missed(cronJob, k.warnings[uid], k.settings.MissedAfter, feeds, now)
		k.CronJobs[uid] = cronJob
		if k.timers.set(uid, result.again); len(result.findings) > 0 {
			return []Notice{k.describeMiss(uid, cronJob, result.findings[0])}
		}
	}
	return nil
}
