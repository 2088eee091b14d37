package dispatch

import (
	"encoding"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/watcher/event"
)

// Status is one sink's part of a saved backlog.
type Status struct {
	Name string `json:"name"`
	// Removed is set for a sink that has left the config, while events are held for it or it has dead letters.
	Removed bool `json:"removed,omitempty"`
	// HeldUntil is when a removed sink's events are given up, unless it is back by then. It is zero once they have been.
	HeldUntil     time.Time    `json:"heldUntil,omitzero"`
	Pending       int          `json:"pending"`
	OldestPending time.Time    `json:"oldestPending,omitzero"`
	DeadLetters   []DeadLetter `json:"deadLetters"`
	// Dropped counts the events given up at the backlog's limit.
	Dropped uint64 `json:"dropped"`
	// LastError is empty while the sink works.
	LastError string `json:"lastError,omitempty"`
	// LastSuccessAt is when the sink last took an event.
	LastSuccessAt time.Time `json:"lastSuccessAt,omitzero"`
	// LastFailure is the last error or rejection. Unlike LastError, it stays once the sink works again.
	LastFailure   string    `json:"lastFailure,omitempty"`
	LastFailureAt time.Time `json:"lastFailureAt,omitzero"`
	// PausedUntil is the end of a pause of over 30 seconds that the destination asked for with Retry-After.
	PausedUntil time.Time `json:"pausedUntil,omitzero"`
}

// DeadLetter is an event that is kept, but no longer tried.
type DeadLetter struct {
	ID      string     `json:"id"`
	Type    event.Type `json:"type"`
	Subject string     `json:"subject"`
	Reason  string     `json:"reason"`
	// DeadAt is when it became a dead letter. It is zero in state of format 1 or 2.
	DeadAt time.Time `json:"deadAt,omitzero"`
}

// Inspect sums up pages that came from [Dispatcher.Undelivered], by sink.
func Inspect[Pages [][]byte | []encoding.BinaryMarshaler](given Pages) ([]Status, error) {
	pages, _ := any(given).([]encoding.BinaryMarshaler)
	if raw, isRaw := any(given).([][]byte); isRaw {
		pages = RawPages(raw)
	}
	saved, err := queue.DecodePages(pages)
	if err != nil {
		return nil, err
	}
	statuses := []Status{}
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		summary := saved[name].Summary()
		status := Status{
			Name: name, Removed: summary.Removed, Pending: summary.Pending, OldestPending: summary.OldestPending,
			DeadLetters: []DeadLetter{}, Dropped: summary.Dropped, LastError: summary.LastError,
			LastSuccessAt: summary.LastSuccessAt, LastFailure: summary.LastFailure, LastFailureAt: summary.LastFailureAt,
			PausedUntil: summary.PausedUntil, HeldUntil: summary.HeldUntil,
		}
		for _, dead := range summary.DeadLetters {
			status.DeadLetters = append(status.DeadLetters, DeadLetter(dead))
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
