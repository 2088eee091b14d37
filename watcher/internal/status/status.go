package status

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

// Facts is what the other stores know of a series.
type Facts struct {
	// Results is nil if nothing is remembered of its runs.
	Results *event.Series
	// LastRun is the one that was created last, ended or not.
	LastRun         *event.Run
	Running, Queued int
	Ended           event.RunCounts
	// HasRecurred means that it has had more than one run.
	HasRecurred bool
	CronJobs    []CronJob
}

// Recurs reports whether the series has had more than one run, or is meant to.
func (f *Facts) Recurs(key event.SeriesKey) bool {
	return f.HasRecurred || len(f.CronJobs) > 0 || key.Kind == event.SeriesNamed || key.Kind == event.SeriesScaledJob
}

// CronJob is one of a series' CronJobs.
type CronJob struct {
	Schedule, TimeZone string
	// APIVersion and Kind are those of a workload's schedule.
	APIVersion, Kind string
	// NextRunAt is zero if no run is due, and SuspendedAt unless it is suspended.
	NextRunAt, SuspendedAt time.Time
	IsDeleted              bool
}

// SeriesKeys lists the series that have a member or an alert.
func (b *Board) SeriesKeys() []event.SeriesKey {
	keys := slices.Collect(maps.Keys(b.groups))
	for _, record := range b.records {
		if record.IsOpen() && b.groups[record.Key()] == nil {
			keys = append(keys, record.Key())
		}
	}
	return keys
}

// Alert returns the series' open alert, or nil.
func (b *Board) Alert(key event.SeriesKey) *event.AlertDetail {
	if record := b.records[key.String()]; record != nil && record.IsOpen() {
		return &record.AlertDetail
	}
	return nil
}

// Status says how a series stands. The series is touched again when its next run has passed, and when a silence of it begins or ends.
func (b *Board) Status(key event.SeriesKey, facts Facts, now time.Time) event.Status {
	status := event.Status{
		Cluster: b.cluster, SeriesKey: key, Revision: b.nextRevision(now), Running: facts.Running, Queued: facts.Queued, LastRun: facts.LastRun,
		Recurring: facts.Recurs(key),
	}
	alert := b.Alert(key)
	if alert != nil {
		status.Since, status.Alert, status.Trouble = alert.Since, new(alert.Alert), new(*alert.Conditions[0].Event)
		delete(b.resolved, key)
	} else if action := b.resolved[key]; action != nil {
		status.Resolved = action.Mark()
	}
	if facts.Results == nil && alert != nil { // its record has given way, or CronJobs may not be read
		facts.Results = status.Trouble.Data.Series
	}
	if results := facts.Results; results != nil {
		status.ConsecutiveFailures, status.LastSuccessAt, status.UsualDurationSeconds = results.ConsecutiveFailures, results.LastSuccessAt, results.UsualDurationSeconds
	}
	status.Forgotten = facts.Results == nil && b.groups[key] == nil

	cronJob := mostActive(facts.CronJobs)
	status.Schedule, status.TimeZone, status.NextRunAt = cronJob.Schedule, cronJob.TimeZone, cronJob.NextRunAt
	status.ScheduleAPIVersion, status.ScheduleKind = cronJob.APIVersion, cronJob.Kind
	states := b.States(key, facts)
	status.State = states[0]
	if len(states) > 1 {
		status.Also = states[1:]
	}
	if status.State == event.StateSuspended {
		status.Since = cronJob.SuspendedAt
	}

	var silencesChangeAt time.Time
	status.Silences, silencesChangeAt = b.silencesOf(key, alert, status.Recurring, now)
	delete(b.refreshAt, key)
	if at := clock.EarlierSet(status.NextRunAt, silencesChangeAt); !at.IsZero() {
		b.refreshAt[key] = at
		b.wakeAt(at)
	}
	return status
}

// States returns all that hold for a series, the one that speaks for it first. Unlike Status, it changes nothing.
func (b *Board) States(key event.SeriesKey, facts Facts) (states []event.State) {
	alert, cronJob := b.Alert(key), mostActive(facts.CronJobs)
	add := func(state event.State) {
		if !slices.Contains(states, state) {
			states = append(states, state)
		}
	}
	switch {
	case alert != nil:
		add(alert.State)
		isFlapping := b.records[key.String()].Tally.IsFlapping
		for i := range alert.Conditions {
			c := &alert.Conditions[i]
			if isFlapping && c.Event.Type.CanFlap() {
				add(event.StateFlapping)
			}
			if !c.IsCured {
				add(c.Event.Type.State())
			}
		}
	case facts.Running > 0:
		add(event.StateRunning)
	case facts.Queued > 0:
		add(event.StateQueued)
	}
	switch {
	case cronJob.IsDeleted && key.Kind != event.SeriesNamed:
		add(event.StateDeleted)
	case !cronJob.SuspendedAt.IsZero() && !cronJob.IsDeleted:
		add(event.StateSuspended)
	}
	if len(states) == 0 {
		add(event.AtRest(cmp.Or(facts.Results, &event.Series{}).LastSuccessAt))
	}
	return states
}

// mostActive returns the CronJob that is due next, or else one that is still there.
func mostActive(cronJobs []CronJob) (most CronJob) {
	for i, c := range cronJobs {
		isDueFirst := !c.NextRunAt.IsZero() && c.NextRunAt.Equal(clock.EarlierSet(c.NextRunAt, most.NextRunAt))
		if i == 0 || isDueFirst || most.IsDeleted {
			most = c
		}
	}
	return most
}
