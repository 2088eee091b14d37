package extension

import (
	"context"
	"time"
)

// Recorder is a sink that keeps a history, with what the other sinks do with each event.
type Recorder interface {
	// Record makes one attempt. After an error the records come again.
	Record(ctx context.Context, records []Record) error
	// Lead runs while this replica leads, until ctx ends.
	Lead(ctx context.Context, leader Leader)
}

// Leader is the replica that a Recorder works for.
type Leader struct {
	Cluster string
	// TimeZone is that of the CronJobs which name none.
	TimeZone string
	// IsCurrent reports whether the sink has been given all that has happened in the cluster until a moment ago.
	IsCurrent func() bool
}

// Record says how far one sink has come with one event. It is part of the saved state's format.
type Record struct {
	RecordKey
	State RecordState `json:"state"`
	// Attempts counts those of the present leader.
	Attempts int       `json:"attempts,omitempty"`
	At       time.Time `json:"at"`
	// Reason is why the event was held back, given up or dropped, or else the last error. It is free of secrets.
	Reason string `json:"reason,omitempty"`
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
