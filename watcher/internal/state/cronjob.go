package state

import (
	"cmp"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// CronJob is a CronJob, or the schedule of another kind, as it was last seen, and how its runs have gone.
type CronJob struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name,omitempty"`
	ScheduleKind
	// Fault says which expression has failed on it, and why.
	Fault string `json:"fault,omitempty"`
	// Annotations are its own, which its Jobs do not inherit.
	*Annotations
	ScheduleSpec
	Generation int64 `json:"generation,omitempty"`
	// GoneAt is also set for one that only its runs have shown, so that it does not stay for ever.
	GoneAt time.Time `json:"goneAt,omitzero"`
	Runs
	// Template is nil until a watch has shown it, as for one that only its runs have.
	Template *RunTemplate `json:"template,omitempty"`
}

// ScheduleKind is zero for a CronJob.
type ScheduleKind struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	// RunKind is the Name of its runs' Kind.
	RunKind string `json:"runKind,omitempty"`
}

// SeriesKind is that of the schedule's own series.
func (k ScheduleKind) SeriesKind() event.SeriesKind {
	return cmp.Or(event.SeriesKind(k.Kind), event.SeriesCronJob)
}

// RunNoun is the kind of its runs, without the group.
func (k ScheduleKind) RunNoun() string {
	noun, _, _ := strings.Cut(k.RunKind, ".")
	return cmp.Or(noun, event.JobKind)
}

// RunTemplate is the labels and annotations that a run would have, over the CronJob's own.
// They route the events about a CronJob, also once it is gone.
type RunTemplate struct {
	Labels Labels `json:"labels,omitempty"`
	*Annotations
}

// ScheduleSpec is what decides when a CronJob is due.
type ScheduleSpec struct {
	Schedule  string `json:"schedule,omitempty"`
	TimeZone  string `json:"timeZone,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
}

// Runs is what the watcher has worked out about a CronJob. One that is created again under its name takes it over.
type Runs struct {
	// CreatedAt is when the first CronJob of the name was created. For an older schedule of another kind, it is when that was first seen.
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// Since is when its schedule was first seen as it is. No earlier run can be called missed.
	Since time.Time `json:"since,omitzero"`
	Results
	// Replaced counts the runs in a row that were deleted for the next.
	Replaced int `json:"replaced,omitempty"`
	// MissedAt is the first of the runs that it has missed since one last started or succeeded.
	MissedAt time.Time `json:"missedAt,omitzero"`
	// MissedSince is the first run that it has missed since it last recovered, or kept its schedule.
	MissedSince time.Time `json:"missedSince,omitzero"`
	// LastFailure is set while Failures is above 0, unless format 3 counted those and their Jobs are gone.
	LastFailure *FailedRun `json:"lastFailure,omitempty"`
	// Surveyed means that the runs from before it was reported have been counted.
	Surveyed bool `json:"surveyed,omitempty"`
	// Retired means that its promise has ended after its deletion, by a person's resolve or with its namespace.
	Retired bool `json:"retired,omitempty"`
	// Unhealthy means that a failure, a miss or staleness has been reported, and no recovery since.
	Unhealthy bool     `json:"ailing,omitempty"`
	Stale     Stale    `json:"stale,omitzero"`
	Skipping  Skipping `json:"skipping,omitzero"`
	// Relaxed counts the times that staleness has ended because the promise was lengthened or removed.
	Relaxed int `json:"relaxed,omitempty"`
}

// FailedRun is what it takes to tell of a failure again.
type FailedRun struct {
	event.Run
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Series is the name that jobherald/series gave the run, if any.
	Series string `json:"series,omitempty"`
}

// Stale is set from a cronjob.stale until that is over.
type Stale struct {
	// Since is the last success before it, or else the creation.
	Since time.Time `json:"since"`
	// Within is the promise that was broken, and 0 if the runs were replaced.
	Within time.Duration `json:"within,omitempty"`
}

// Skipping is set from a run that was missed because the one before was still active, until the runs are on time again.
type Skipping struct {
	// DueAt is when the latest run that has started was due, and OnTime says whether it started then.
	DueAt  time.Time `json:"slot"`
	OnTime bool      `json:"onTime,omitempty"`
	// FreeAt is when a run last ended.
	FreeAt time.Time `json:"freeAt,omitzero"`
}
