package sinks

import "github.com/jobherald/jobherald/sinks/internal/senderr"

// Class tells the dispatcher what to do about a failed Send. Its String method gives the class as metrics and logs spell it.
type Class = senderr.Class

const (
	// TryLater means that the destination is down or busy. The event is retried.
	TryLater = senderr.TryLater
	// FixSetup means that a person must correct a credential or an address.
	// The event is retried, and the failure is logged as an error.
	FixSetup = senderr.FixSetup
	// Rejected means that the destination will never take this event. It becomes a dead letter.
	Rejected = senderr.Rejected
)

// Error is a failed Send with its class. Its text goes into logs and the saved state. It has three fields:
//
//   - Class Class says what the dispatcher is to do.
//   - RetryAfter time.Duration, if the destination asked for it, holds back all events for that destination, for 10 minutes at most.
//   - Err error is the cause, which Unwrap returns.
type Error = senderr.Error
