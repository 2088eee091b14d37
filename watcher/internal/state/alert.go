package state

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Alert is the alert of one series. Without conditions, it is what must be remembered for the next one.
type Alert struct {
	event.AlertDetail
	// Dismissed holds the troubles that a run or a CronJob still has, though their condition has ended, as by a person's resolve.
	Dismissed []event.Type `json:"dismissed,omitempty"`
	// StaleAgainAt is when staleness that a person has resolved counts again, unless a run has succeeded by then.
	StaleAgainAt time.Time `json:"staleAgainAt,omitzero"`
	Tally        Tally     `json:"tally,omitzero"`
	// Steady is set while a series that flaps waits to be called steady.
	Steady *Steady `json:"steady,omitempty"`
	// Aborts counts the runs in a row that were deleted before they ended, the last of them at AbortedAt.
	Aborts    int       `json:"aborts,omitempty"`
	AbortedAt time.Time `json:"abortedAt,omitzero"`
	// ForgetAt is when Tally and Aborts no longer matter.
	ForgetAt time.Time `json:"forgetAt,omitzero"`
	// JoinedTo is set on an alert from format 3 whose later runs belong to another series. A success there ends it too.
	JoinedTo event.SeriesKey `json:"joinedTo,omitzero"`
	// Size is what it takes of the limit. Each leader works it out anew.
	Size int `json:"-"`
}

// Steady is the success that ends flapping at a time, unless a failure comes first.
type Steady struct {
	Event *event.Event `json:"event"`
	Hints event.Hints  `json:"hints,omitzero"`
	At    time.Time    `json:"at"`
}

// Tally counts a series' runs since it was last steady.
type Tally struct {
	Since    time.Time `json:"since,omitzero"`
	Runs     int       `json:"runs,omitempty"`
	Failures int       `json:"failures,omitempty"`
	// Streaks counts the failures that were the first or followed a success.
	Streaks int `json:"streaks,omitempty"`
	// Successes counts those since the last failure, the first of which was at SucceededAt.
	Successes   int       `json:"successes,omitempty"`
	SucceededAt time.Time `json:"succeededAt,omitzero"`
	// RecoveredAt is when a failure or a miss last stopped being a condition.
	RecoveredAt time.Time `json:"recoveredAt,omitzero"`
	IsFlapping  bool      `json:"flapping,omitempty"`
	// HasFlapped means that it was called steady once already.
	HasFlapped bool `json:"hasFlapped,omitempty"`
}
