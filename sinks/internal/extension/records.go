package extension

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Recorder is a sink that keeps a history, with what the other sinks do with each event.
type Recorder interface {
	// Record makes one attempt. After an error the records come again.
	Record(ctx context.Context, records []Record) error
}

// StatusKeeper is a sink that stores the latest status of each series.
type StatusKeeper interface {
	// WriteStatuses makes one attempt, and returns the series for which it has a higher revision.
	// While nothing changes it is called with none every few seconds, so that it can return ErrStatusesLost.
	WriteStatuses(ctx context.Context, leader Leader, statuses []event.Status) (refused []event.SeriesKey, err error)
	// Reconcile puts right what the sink holds and the source lacks. It begins once all statuses have been written,
	// and may run beside further writes until ctx ends. The series that it passes to touch are written again.
	Reconcile(ctx context.Context, leader Leader, source event.StatusSource, touch func([]event.SeriesKey))
}

// ErrStatusesLost means that a StatusKeeper no longer has what it was given, and needs all statuses again.
var ErrStatusesLost = errors.New("the statuses that were written are gone")

// SeriesInChunks yields the source's keys a few at a time, which keeps each answer about them small, and the watcher's lock free.
func SeriesInChunks(source event.StatusSource) iter.Seq[[]event.SeriesKey] {
	return slices.Chunk(source.SeriesKeys(), 250)
}

// Record says how far one sink has come with one event. It is part of the saved state's format.
type Record struct {
	RecordKey
	// Namespace is the event's, by which the room for waiting records is shared.
	Namespace string      `json:"namespace,omitempty"`
	State     RecordState `json:"state"`
	// Attempts counts those of the present leader.
	Attempts int       `json:"attempts,omitempty"`
	At       time.Time `json:"at"`
	// Reason is why the event was held back, given up or dropped, or else the last error. It is free of secrets.
	Reason string `json:"reason,omitempty"`
	// To is the channel, for a sink that has several.
	To string `json:"to,omitempty"`
}

// RecordKey names an event and a sink.
type RecordKey struct {
	Cluster string `json:"cluster"`
	// UID is that of the event's Job, or else of its CronJob.
	UID     string `json:"uid"`
	EventID string `json:"id"`
	Sink    string `json:"sink"`
}

// RecordState is how far a sink has come.
type RecordState string

// The states.
const (
	Pending   RecordState = "pending"
	Delivered RecordState = "delivered"
	HeldBack  RecordState = "held"
	Dead      RecordState = "dead"
	Dropped   RecordState = "dropped"
)
