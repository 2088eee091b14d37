package store

import (
	"cmp"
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
	// Cause is a run's [event.Data.ShortCause], in either case, "Lost", or "Unexplained" for a failure that has none. With AnyExitCode, a reason alone stands for all its exit codes. Events do not go by it.
	Cause       string
	AnyExitCode bool
	// Since is inclusive and Until is not. They choose the runs that were there, unfinished, at some time between them, or bound an event's time.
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
	// Pace is fast or slow for a success that the watcher has called so, or that was far from Usual.
	Pace event.Anomaly
	// Usual is the median duration of the successes before a success. It is nil without enough of them.
	Usual    *time.Duration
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
	// JobName is empty in [Series.Latest].
	JobName string
	Outcome event.Outcome
	// IsStuck and IsUnrecorded are as in [Run].
	IsStuck, IsUnrecorded bool
	// Pace is as in [Run], and is set only in [Series.Latest].
	Pace event.Anomaly
	// CreatedAt orders runs. StartedAt is the same for a Job that has not started.
	CreatedAt, StartedAt time.Time
	// EndedAt is zero while the outcome is unfinished.
	EndedAt time.Time
}

// Duration is zero for a run that has not ended.
func (m RunMark) Duration() time.Duration { return max(m.EndedAt.Sub(m.StartedAt), 0) }

// CauseCount is the runs that failed for one reason.
type CauseCount struct {
	// Cause is as in [Filter], and empty if it is withheld.
	Cause string
	Count int
	// LatestAt is when the last such run ended.
	LatestAt time.Time
	// Withheld is set in the one count of all whose Cause may not be shown.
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
	// LastSent is set by [Reader.AddLastSent].
	LastSent *Sent
	Withheld Rights
}

// Sent is trouble that a sink has delivered.
type Sent struct {
	Event Event
	At    time.Time
	// To is as in a record.
	To string
}

// SeriesKey names a series.
type SeriesKey struct {
	Cluster, Namespace, Name string
	Kind                     event.SeriesKind
}

// Compare goes by namespace, name, cluster and kind, as the database does.
func (k SeriesKey) Compare(other SeriesKey) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name), cmp.Compare(k.Cluster, other.Cluster), cmp.Compare(k.Kind, other.Kind))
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
	// States are alternatives, and may have AnyTrouble. Each is compared with all that hold for a series.
	States []event.State
	// NoOneOffs leaves out what [Reader.OneOffs] gives.
	NoOneOffs bool
}

// AnyTrouble stands in a filter for each state that is trouble.
const AnyTrouble event.State = "trouble"

// SeriesCounts are those of one filter.
type SeriesCounts struct {
	// All and ByState pass over the filter's States. A series counts in each state that holds for it, and in AnyTrouble.
	All     int
	ByState map[event.State]int
	// Matching are those that fit the whole filter. Alerts are those of them in trouble, and Taken those that are also acknowledged or silenced.
	Matching, Alerts, Taken int
	// OneOffs are those of the Alerts that do not recur.
	OneOffs int
}

// OneOffs are the alerts of a namespace's work that does not recur.
type OneOffs struct {
	Namespace
	Count, Taken int
	// First has the first few, in the order of [Reader.SeriesList].
	First []Series
}

// LatestRuns is how many runs a series's strip and figures cover.
const LatestRuns = 40

// Series is the watcher's status of a series, with its past runs summed up.
type Series struct {
	// Status is as it was given. For a series that is Forgotten, it has the last success and the last run that the history knows.
	event.Status
	// Install is the "namespace/name" of the instance that gave the status. It may be empty.
	Install string
	// LastEventAt is zero for a series of which the history has had no event.
	LastEventAt time.Time
	// Latest has up to LatestRuns runs, the latest first. The figures below are of these.
	Latest []RunMark
	// Succeeded and Failed give the success rate. A lost run has failed, and an aborted one counts as neither.
	Succeeded, Failed int
	// The percentiles are of the successes. They are zero if Succeeded is.
	MedianDuration, P95Duration time.Duration
	Withheld                    Rights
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
	if s.Trouble == nil {
		return ""
	}
	return s.Trouble.RunUID()
}

// SuccessRate is from 0 to 1. It is not known before a run has succeeded or failed.
func (s Series) SuccessRate() (rate float64, isKnown bool) {
	if s.Succeeded+s.Failed == 0 {
		return 0, false
	}
	return float64(s.Succeeded) / float64(s.Succeeded+s.Failed), true
}
