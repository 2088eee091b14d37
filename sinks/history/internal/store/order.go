package store

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// A sort key is a group times groupSize, and for an alert a time in seconds. The database holds it, so a change here needs a migration.
const groupSize = 1 << 40

// The groups of alerts, by how much they need a person. The series without one follow, with a group for each state.
const (
	groupRecurring = iota
	groupOneOff
	groupTakenRecurring
	groupTakenOneOff
	groupWithoutAlert
)

// failureWeight is how much longer an alert seems to have lasted for each failure after its first.
const failureWeight = 10 * time.Minute

// placeOf is how the database holds a state, so a change to [event.States] needs a migration.
func placeOf(state event.State) int { return slices.Index(event.States(), state) }

func bitsOf(states []event.State) (bits int64) {
	for _, state := range states {
		if place := placeOf(state); place >= 0 {
			bits |= 1 << place
		} else if state == AnyTrouble {
			bits |= bitsOf(event.TroubleStates())
		}
	}
	return bits
}

// sortKey does not change with time alone, so an index can hold it.
func (s *Series) sortKey() int64 {
	if !s.State.IsTrouble() {
		return int64(groupWithoutAlert+max(placeOf(s.State), 0)) * groupSize
	}
	group := int64(groupRecurring)
	if s.IsTaken() {
		group = groupTakenRecurring
	}
	if !s.Recurring {
		group++
	}
	seemsSince := seconds(s.Since) - int64(max(s.Failures()-1, 0))*int64(failureWeight.Seconds())
	return group*groupSize + min(max(seemsSince, 0), groupSize-1)
}

// IsTaken reports whether its alert is acknowledged or silenced.
func (s Series) IsTaken() bool {
	return s.Alert != nil && (s.Alert.Acknowledged != nil || s.Alert.Silenced != nil)
}

// Failures counts those of its present trouble. In a series that flaps they are not in a row.
func (s Series) Failures() (count int) {
	for _, run := range s.Latest {
		if s.Has(event.StateFlapping) && run.Outcome == event.OutcomeFailed && !run.EndedAt.Before(s.Since) {
			count++
		}
	}
	return max(count, s.ConsecutiveFailures)
}
