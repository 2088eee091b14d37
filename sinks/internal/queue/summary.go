package queue

import (
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Summary sums up one sink's saved backlog. dispatch.Status describes its fields.
type Summary struct {
	Removed                                              bool
	Pending                                              int
	OldestPending                                        time.Time
	DeadLetters                                          []DeadLetter
	Dropped                                              uint64
	LastError, LastFailure                               string
	LastSuccessAt, LastFailureAt, PausedUntil, HeldUntil time.Time
}

// DeadLetter is an event that is kept, but not tried.
type DeadLetter struct {
	ID      string
	Type    event.Type
	Subject string
	Reason  string
	DeadAt  time.Time
}

// Summary counts the saved events.
func (s Saved) Summary() Summary {
	b := newBacklog(1)
	b.restore(s.pages, func(*item) extension.Address { return extension.Address{} })
	summary := Summary{
		Removed: s.status.Removed, Pending: b.pending, Dropped: s.status.Dropped, LastError: s.status.LastError,
		LastSuccessAt: s.status.LastSuccessAt, LastFailure: s.status.LastFailure, LastFailureAt: s.status.LastFailureAt,
		PausedUntil: s.status.PausedUntil, HeldUntil: s.status.HeldUntil,
	}
	if oldest := b.oldestPending(); oldest != nil {
		summary.OldestPending = oldest.queuedAt
	}
	for _, it := range b.deadLetters() {
		summary.DeadLetters = append(summary.DeadLetters, DeadLetter{it.id, it.eventType, it.subject, it.deadReason, it.deadAt})
	}
	return summary
}
