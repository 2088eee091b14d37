package dispatch

import (
	"cmp"
	"encoding"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/saved"
	"github.com/jobherald/jobherald/watcher/event"
)

// Status is one sink's part of a saved backlog.
type Status struct {
	Name string `json:"name"`
	// Removed is set for a sink that has left the config, while events are kept for it or it has dead letters.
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
	// Problem is what is wrong apart from its deliveries, such as Slack's buttons being off.
	Problem string `json:"problem,omitempty"`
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
func Inspect(pages []encoding.BinaryMarshaler) ([]Status, error) {
	byName, err := saved.Load(pages, nil)
	if err != nil {
		return nil, err
	}
	statuses := []Status{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		statuses = append(statuses, statusOf(name, byName[name].Queue))
	}
	return statuses, nil
}

func statusOf(name string, backlog queue.Saved) Status {
	s := cmp.Or(backlog.Status, &queue.Status{})
	status := Status{
		Name: name, Removed: s.Removed, HeldUntil: s.GraceEndsAt, DeadLetters: []DeadLetter{}, Dropped: s.Dropped, LastError: s.LastError, Problem: s.Problem,
		LastSuccessAt: s.LastSuccessAt, LastFailure: s.LastFailure, LastFailureAt: s.LastFailureAt, PausedUntil: s.PausedUntil,
	}
	for _, page := range backlog.Pages {
		for _, e := range *page {
			if e.DeadReason != "" {
				status.DeadLetters = append(status.DeadLetters, DeadLetter{e.Body.ID, e.Body.Type, e.Body.Subject, e.DeadReason, e.DeadAt})
				continue
			}
			status.Pending++
			status.OldestPending = clock.EarlierSet(status.OldestPending, e.QueuedAt)
		}
	}
	return status
}
