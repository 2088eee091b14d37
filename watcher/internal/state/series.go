package state

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Series is what is remembered of a series that is not a CronJob's own.
type Series struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	Results
	// UpdatedAt is the leader's time at the last change, from which the record expires.
	UpdatedAt time.Time `json:"updatedAt"`
	// Once means that it has had one run, and may never have another, as with most names of Jobs.
	Once   bool       `json:"once,omitempty"`
	JobSet *JobSetRun `json:"jobSet,omitempty"`
}

// Results is how the runs of a series have ended.
type Results struct {
	// Failures counts those since the last success.
	Failures    int        `json:"failures,omitempty"`
	SucceededAt time.Time  `json:"succeededAt,omitzero"`
	Durations   *Durations `json:"durations,omitempty"`
	// LastRun is the one that was created last, of those that have ended.
	LastRun *event.Run `json:"lastRun,omitempty"`
	// Ended counts the verdicts that have been reported. It is saved, so that a change of leader neither resets it nor counts a run twice.
	Ended event.RunCounts `json:"ended,omitzero"`
}

// JobSetRun is the latest JobSet of a name. All its Jobs, over all its restarts, are one run of the series.
type JobSetRun struct {
	UID string `json:"uid"`
	// Before is the series's results without this run.
	Before Results `json:"before,omitzero"`
	// EndedAt is when one of its Jobs last failed or succeeded.
	EndedAt time.Time `json:"endedAt,omitzero"`
	// FailedJob names the last of its Jobs whose failure counted, and FailedAttempt is that Job's restart-attempt label.
	FailedJob     string `json:"failedJob,omitempty"`
	FailedAttempt int    `json:"failedAttempt,omitempty"`
}

// Durations sums up how long the successful runs of a series have taken, in seconds.
type Durations struct {
	// Latest holds the last few dozen, oldest first.
	Latest []uint32 `json:"latest"`
	// ThisWeek began at WeekStart, and LastWeek is the one before it that had a run.
	WeekStart time.Time `json:"weekStart,omitzero"`
	ThisWeek  Quartiles `json:"thisWeek,omitzero"`
	LastWeek  Quartiles `json:"lastWeek,omitzero"`
}

// Quartiles is the least that the lower quartile of Durations.Latest has been in a week, and the most that the upper one has.
type Quartiles struct {
	Lower uint32 `json:"lower"`
	Upper uint32 `json:"upper"`
}
