package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// State is what one sink remembers of one series. It and all that it holds are part of the saved state's format.
type State struct {
	// Name is "namespace/series". It is saved as the state's key.
	Name string `json:"-"`
	// Troubles has at most one of each event type, or one for each CronJob of the types that are about no Job.
	Troubles []Trouble `json:"troubles,omitempty"`
	// Told is nil unless the sink has an alert open.
	Told *Told `json:"told,omitempty"`
	// Ending is set while an alert with no trouble left waits for its end.
	Ending *Ending `json:"ending,omitempty"`
	// LastTold holds the time of the event that last told of each type, for repeatAfter.
	LastTold map[event.Type]time.Time `json:"lastTold,omitempty"`
	Tally    Tally                    `json:"history,omitzero"`
	// ExpiresAt is when the state is forgotten. It is zero if there is nothing to remember.
	ExpiresAt time.Time `json:"expiresAt"`
}

// Trouble is one thing that is wrong with a series. It lasts while it has Runs or a LeftAt.
type Trouble struct {
	// Event is the latest of its type.
	Event *event.Event `json:"event"`
	Hints event.Hints  `json:"hints,omitzero"`
	Since time.Time    `json:"since"`
	// Runs holds the UIDs of the unfinished Jobs that have it.
	Runs []string `json:"runs,omitempty"`
	// LeftAt is when a run last ended with it, or it arose without a run. Only a later run can then end it.
	LeftAt time.Time `json:"leftAt,omitzero"`
	// IsTold means that it keeps the sink's alert open.
	IsTold bool `json:"isTold,omitempty"`
	// DueAt is when Event is to be told, silences aside. It is zero if there is nothing to tell.
	DueAt       time.Time `json:"dueAt,omitzero"`
	IsMinor     bool      `json:"isMinor,omitempty"`
	WasSilenced bool      `json:"wasSilenced,omitempty"`
}

// Told is an alert as the sink knows it. Its fields mean what those of a [alert.Notification] do.
type Told struct {
	Key      string         `json:"key"`
	OpenID   string         `json:"openID"`
	Since    time.Time      `json:"since"`
	Severity event.Severity `json:"severity,omitempty"`
	Was      string         `json:"was,omitempty"`
	Audience string         `json:"audience,omitempty"`
	// At is when it was last mentioned. It is zero for a migrated one, whose CronJob may be long gone and needs no reminders.
	At time.Time `json:"at"`
	// NeedsRecovery means that it has told of a run that failed or did not happen.
	NeedsRecovery bool `json:"needsRecovery,omitempty"`
	// IsFlapping means that it has told of flapping.
	IsFlapping bool `json:"isFlapping,omitempty"`
}

// Ending is the event that ends an alert at a time, unless trouble comes first.
type Ending struct {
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
	// Successes counts those since the last failure, the first of which was at RecoveredAt.
	Successes   int       `json:"successes,omitempty"`
	RecoveredAt time.Time `json:"recoveredAt,omitzero"`
	// ResolvedAt is when the sink was last told of a recovery.
	ResolvedAt time.Time `json:"resolvedAt,omitzero"`
	IsFlapping bool      `json:"isFlapping,omitempty"`
	// HasFlapped means that it was called steady once already.
	HasFlapped bool `json:"hasFlapped,omitempty"`
}

// clone shares only what is never changed: the events, and Ending.
func (s State) clone() State {
	s.Troubles, s.LastTold = slices.Clone(s.Troubles), maps.Clone(s.LastTold)
	for i := range s.Troubles {
		s.Troubles[i].Runs = slices.Clone(s.Troubles[i].Runs)
	}
	if s.Told != nil {
		s.Told = new(*s.Told)
	}
	return s
}

func (s State) isIdle() bool { return len(s.Troubles) == 0 && s.Told == nil }

func (s State) isToldAsFlapping() bool { return s.Told != nil && s.Told.IsFlapping }

// worst returns the most severe of the troubles that fit, and of those the latest. It is nil if none fits.
func (s State) worst(fits func(*Trouble) bool) (worst *Trouble) {
	for i := range s.Troubles {
		if t := &s.Troubles[i]; fits(t) && t.isWorseThan(worst) {
			worst = t
		}
	}
	return worst
}

// isWorseThan takes nil for no trouble.
func (t *Trouble) isWorseThan(other *Trouble) bool {
	if other == nil {
		return true
	}
	isError, otherIsError := t.Event.Data.Severity == event.SeverityError, other.Event.Data.Severity == event.SeverityError
	if isError != otherIsError {
		return isError
	}
	return !t.Event.Time.Before(other.Event.Time)
}

func isTold(t *Trouble) bool { return t.IsTold }
