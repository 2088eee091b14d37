package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// maxCronJobs is the most CronJobs that a series remembers. The healthiest are left out.
	maxCronJobs = 20
	// recoverySlack allows for a recovery that is dated before the miss that it ends, as when a success is noticed late.
	recoverySlack = int64(10 * time.Minute / time.Second)
)

type cronJobFacts struct {
	UID         string   `json:"uid"`
	Name        string   `json:"name,omitempty"`
	SeenAt      int64    `json:"seenAt"`
	Schedule    string   `json:"schedule,omitempty"`
	TimeZone    string   `json:"timeZone,omitempty"`
	ScheduledAt int64    `json:"scheduledAt,omitempty"`
	Missed      eventRef `json:"missed,omitzero"`
	Stale       eventRef `json:"stale,omitzero"`
	RecoveredAt int64    `json:"recoveredAt,omitempty"`
	SuspendedAt int64    `json:"suspendedAt,omitempty"`
	ResumedAt   int64    `json:"resumedAt,omitempty"`
	DeletedAt   int64    `json:"deletedAt,omitempty"`
}

// applyCronJob keeps the CronJobs apart, so that the recovery or deletion of one does not hide that another is stale.
func (s *seriesRow) applyCronJob(e *event.Event, seq int64) {
	all := append([]cronJobFacts{s.CronJob}, s.OtherCronJobs...)
	var own cronJobFacts
	if i := slices.IndexFunc(all, func(c cronJobFacts) bool { return c.Name == e.Data.CronJob.Name || c.Name == "" }); i >= 0 {
		own = all[i]
		all = slices.Delete(all, i, i+1)
	} else if e.Type == event.JobDeleted || e.Data.CronJob.Deleted {
		return // a late event must not bring back a CronJob that is gone
	}
	own.describe(e)
	own.apply(e, seq)
	all = slices.Insert(all, 0, own)

	isDeleted := func(c cronJobFacts) bool { return c.DeletedAt > 0 }
	if others := slices.DeleteFunc(slices.Clone(all), isDeleted); len(others) > 0 {
		all = others
	}
	slices.SortStableFunc(all, func(a, b cronJobFacts) int { return cmp.Compare(a.health(), b.health()) })
	s.CronJob, s.OtherCronJobs = all[0], all[1:min(len(all), maxCronJobs)]
}

// health is lowest for the worst.
func (c *cronJobFacts) health() int {
	return slices.Index([]bool{c.Stale.At > 0, c.Missed.At > 0, c.SuspendedAt == 0, true}, true)
}

// describe passes over job.deleted, which can be about a run of long ago.
func (c *cronJobFacts) describe(e *event.Event) {
	at, cronJob := seconds(e.Time), e.Data.CronJob
	mayBeOld := e.Type == event.JobDeleted && c.UID != ""
	if at < c.SeenAt || mayBeOld {
		return
	}
	if cronJob.UID != c.UID { // made anew under the name
		c.SuspendedAt, c.DeletedAt = 0, 0
	}
	c.UID, c.Name, c.SeenAt, c.ScheduledAt = cronJob.UID, cronJob.Name, at, max(c.ScheduledAt, seconds(cronJob.ScheduledAt))
	if cronJob.Schedule != "" {
		c.Schedule, c.TimeZone = cronJob.Schedule, cronJob.TimeZone
	}
}

func (c *cronJobFacts) apply(e *event.Event, seq int64) {
	at := seconds(e.Time)
	switch e.Type {
	case event.CronJobMissed:
		if e.Data.Severity != event.SeverityInfo {
			c.raise(&c.Missed, refTo(e, seq))
		}
	case event.CronJobStale:
		c.raise(&c.Stale, refTo(e, seq))
	case event.CronJobRecovered:
		c.RecoveredAt = max(c.RecoveredAt, at)
		for _, open := range []*eventRef{&c.Missed, &c.Stale} {
			if open.At <= at+recoverySlack {
				*open = eventRef{}
			}
		}
	case event.CronJobSuspended:
		if at >= c.ResumedAt {
			c.SuspendedAt = max(c.SuspendedAt, at)
		}
	case event.CronJobResumed:
		c.ResumedAt = max(c.ResumedAt, at)
		if at >= c.SuspendedAt {
			c.SuspendedAt = 0
		}
	case event.CronJobDeleted:
		if e.Data.CronJob.UID == c.UID {
			c.DeletedAt = at
		}
	}
}

func (c *cronJobFacts) raise(open *eventRef, by eventRef) {
	hasRecoveredSince := by.At+recoverySlack < c.RecoveredAt
	if !hasRecoveredSince && by.At >= open.At {
		*open = by
	}
}
