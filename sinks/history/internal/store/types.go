package store

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Filter chooses runs. An empty field chooses all.
type Filter struct {
	Cluster, Namespace, Series string
	// Name is the Job's.
	Name string
	// Outcomes are alternatives.
	Outcomes []event.Outcome
	// Selector is compared with the labels that the Job had at its first event.
	Selector labels.Selector
	// Since is inclusive and Until is not. They bound a run's creation, or an event's time.
	Since, Until time.Time
}

// EventFilter chooses events. Outcomes is compared with the outcome that the event itself has.
type EventFilter struct {
	Filter
	// Types are alternatives.
	Types []event.Type
}

// Run is one Job.
type Run struct {
	// Data is that of the verdict, or before it that of the latest event, with the latest cause of a retry or of being stuck.
	// Job and Series are never nil.
	event.Data
	// IsStuck is set from job.stuck until the Job moves, is suspended or ends.
	IsStuck  bool
	Withheld Rights
}

// HasEnded reports whether the run's outcome is known.
func (r Run) HasEnded() bool { return r.Job.Outcome != event.OutcomeUnfinished }

// RunDetail is a run with all that is known of it.
type RunDetail struct {
	Run
	// Events are in the order of storing. Of job.progress and of job.retrying, it has only the latest 100.
	Events []Event
	// Deliveries are in the order of Events, and then by sink.
	Deliveries []Delivery
}

// RunMark is a run as a strip or a plot needs it.
type RunMark struct {
	SeriesKey
	UID string
	// JobName and Reason are empty in [Series.Latest]. Reason is that of the cause, or else that of the verdict. It is empty for a scope with a Review.
	JobName, Reason string
	Outcome         event.Outcome
	IsStuck         bool
	// CreatedAt orders runs. StartedAt is the same for a Job that has not started.
	CreatedAt, StartedAt time.Time
	// EndedAt is zero while the outcome is unfinished.
	EndedAt time.Time
}

// Duration is zero for a run that has not ended.
func (m RunMark) Duration() time.Duration { return max(m.EndedAt.Sub(m.StartedAt), 0) }

// CauseCount is the runs that failed for one reason.
type CauseCount struct {
	// Reason is that of the cause, or else that of the verdict. It is "Lost" for a lost run, and may be empty.
	Reason string
	Count  int
	// LatestUID and LatestAt are of the last such run to be created.
	LatestUID string
	LatestAt  time.Time
	// Withheld is set in the one count of all whose Reason may not be shown.
	Withheld Rights
}

// Event is a stored event.
type Event struct {
	event.Event
	// Body is the event as JSON, on one line.
	Body json.RawMessage
	// Cursor is the position just after it. Only EventsAfter sets it.
	Cursor   Cursor
	Withheld Rights
}

// Tail is what EventsAfter found.
type Tail struct {
	Events []Event
	// Next is where to go on. It is never empty, and is past the events that did not fit.
	Next Cursor
	// More means that the next call need not wait for a signal. It can be set while Events is empty.
	More bool
}

// Delivery is what one sink did with one event. A sink whose filters leave the event out has none.
type Delivery struct {
	extension.Record
	Withheld Rights
}

// SeriesKey names a series.
type SeriesKey struct{ Cluster, Namespace, Name string }

// SeriesFilter chooses series. An empty field chooses all.
type SeriesFilter struct {
	Cluster, Namespace, Name string
	// Search is a part of "namespace/name", in either case. No character in it is special.
	Search string
	// States are alternatives.
	States []State
}

// LatestRuns is how many runs a series's strip and figures cover.
const LatestRuns = 40

// Series is the runs that belong together, summed up.
type Series struct {
	SeriesKey
	Kind  event.SeriesKind
	State State
	// Since is when the state began, if it needs attention or is a suspension.
	Since time.Time
	// Summary explains a state that needs attention, and is otherwise empty.
	Summary string
	// SummaryUID is the run that Summary is about, if it is about one.
	SummaryUID string
	// SummaryEvent is the event that Summary comes from. It is nil once that has been pruned.
	SummaryEvent *event.Event
	// Streak counts the runs that have failed since the last success.
	Streak int
	// Running counts the runs that have not ended.
	Running                    int
	LastSuccessAt, LastEventAt time.Time
	Schedule, TimeZone         string
	// NextRunAt is the first time from now that the schedule gives. It is zero if there is none, as for a suspended CronJob.
	NextRunAt time.Time
	// Latest has up to LatestRuns runs, the latest first. The figures below are of these.
	Latest []RunMark
	// Succeeded and Failed give the success rate. A lost run has failed, and an aborted one counts as neither.
	Succeeded, Failed int
	// The percentiles are of the successes. They are zero if Succeeded is.
	P5Duration, MedianDuration, P95Duration time.Duration
	Withheld                                Rights
}

// SuccessRate is from 0 to 1. It is not known before a run has succeeded or failed.
func (s Series) SuccessRate() (rate float64, isKnown bool) {
	if s.Succeeded+s.Failed == 0 {
		return 0, false
	}
	return float64(s.Succeeded) / float64(s.Succeeded+s.Failed), true
}

// State is how a series is doing.
type State string

// The states of a series.
const (
	// StateFailing means that a run has failed or been lost since the last success.
	StateFailing State = "failing"
	// StateStuck means that a run cannot move.
	StateStuck State = "stuck"
	// StateStale means that a CronJob has had no success in the promised time.
	StateStale State = "stale"
	// StateMissed means that a CronJob has missed a run, and has not recovered.
	StateMissed State = "missed"
	// StateFlapping means that its latest runs have failed and succeeded by turns.
	StateFlapping State = "flapping"
	StateRunning  State = "running"
	// StateSuspended means that its CronJob is suspended.
	StateSuspended State = "suspended"
	StateOK        State = "ok"
	// StateUnknown means that no run has succeeded or failed, as when all were aborted.
	StateUnknown State = "unknown"
	// StateDeleted means that its CronJob is gone.
	StateDeleted State = "deleted"
)

// States lists first those that need attention. The database holds a state as its place here, so a change needs a migration.
func States() []State {
	return []State{StateFailing, StateStuck, StateStale, StateMissed, StateFlapping, StateRunning, StateSuspended, StateOK, StateUnknown, StateDeleted}
}

// NeedsAttention reports whether a person should look.
func (s State) NeedsAttention() bool {
	return slices.Contains([]State{StateFailing, StateStuck, StateStale, StateMissed, StateFlapping}, s)
}
