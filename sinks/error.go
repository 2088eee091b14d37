package sinks

import (
	"time"
)

// Class tells the dispatcher what to do about a failed Send.
type Class int

const (
	// TryLater means that the destination is down or busy. The event is retried.
	TryLater Class = iota
	// FixSetup means that a person must correct a credential or an address.
	// The event is retried, and the failure is logged as an error.
	FixSetup
	// Rejected means that the destination will never take this event. It becomes a dead letter.
	Rejected
)

// String gives the class as metrics and logs spell it.
func (c Class) String() string {
	switch c {
	case FixSetup:
		return "fix_setup"
	case Rejected:
		return "rejected"
	default:
		return "try_later"
	}
}

// Error is a failed Send with its class. Its text goes into logs and the saved state.
type Error struct {
	Class Class
	// RetryAfter, if the destination asked for it, holds back all events for that destination, for 10 minutes at most.
	RetryAfter time.Duration
	Err        error
}

func (e *Error) Error() string {
	if e.Err == nil {
		return e.Class.String()
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }
