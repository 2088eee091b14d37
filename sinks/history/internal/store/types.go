package store

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Filter chooses runs. An empty field chooses all.
type Filter struct {
	Cluster, Namespace, Series string
	// Kind is the series'.
	Kind event.SeriesKind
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
	IsStuck bool
	// IsUnrecorded is set if the watcher no longer follows it, and its outcome is not known. It has not been lost.
	IsUnrecorded bool
	Withheld     Rights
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
	// IsStuck and IsUnrecorded are as in [Run].
	IsStuck, IsUnrecorded bool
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
type SeriesKey struct {
	Cluster, Namespace, Name string
	Kind                     event.SeriesKind
}

func (k SeriesKey) inCluster() event.SeriesKey {
	return event.SeriesKey{Namespace: k.Namespace, Kind: k.Kind, Name: k.Name}
}

// SeriesFilter chooses series. An empty field chooses all.
type SeriesFilter struct {
	Cluster, Namespace, Name string
	Kind                     event.SeriesKind
	// Search is a part of "namespace/name", in either case. No character in it is special.
	Search string
	// States are alternatives.
	States []event.State
}

// LatestRuns is how many runs a series's strip and figures cover.
const LatestRuns = 40

// Series is the watcher's status of a series, with its past runs summed up.
type Series struct {
	// Status is as it was given. For a series that is Forgotten, it has the last success and the last run that the history knows.
	event.Status
	// LastEventAt is zero for a series of which the history has had no event.
	LastEventAt time.Time
	// Latest has up to LatestRuns runs, the latest first. The figures below are of these.
	Latest []RunMark
	// Succeeded and Failed give the success rate. A lost run has failed, and an aborted one counts as neither.
	Succeeded, Failed int
	// The percentiles are of the successes. They are zero if Succeeded is.
	P5Duration, MedianDuration, P95Duration time.Duration
	Withheld                                Rights
}

// Key names it.
func (s Series) Key() SeriesKey { return SeriesKey{s.Cluster, s.Namespace, s.Name, s.Kind} }

// Summary is that of its alert, or empty.
func (s Series) Summary() string {
	if s.Alert == nil {
		return ""
	}
	return s.Alert.Summary
}

// TroubleUID is the run that Summary is about, if it is about one. The history need not have that run.
func (s Series) TroubleUID() string {
	if s.Trouble == nil || s.Trouble.Data.Job == nil {
		return ""
	}
	return s.Trouble.Data.Job.UID
}

// SuccessRate is from 0 to 1. It is not known before a run has succeeded or failed.
func (s Series) SuccessRate() (rate float64, isKnown bool) {
	if s.Succeeded+s.Failed == 0 {
		return 0, false
	}
	return float64(s.Succeeded) / float64(s.Succeeded+s.Failed), true
}
