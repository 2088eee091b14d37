// Package extension holds the optional interfaces by which a built-in sink does more than Send.
// It is internal so that it can still change.
package extension

import (
	"context"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
)

// Envelope is a delivery with the notification that it goes with.
type Envelope struct {
	sinks.Delivery
	// Alert is zero unless the sink is for people.
	Alert alert.Notification
	// InstanceFlags are those by which a command finds this daemon.
	InstanceFlags string
}

// EnvelopeOf is for a delivery that has no notification.
func EnvelopeOf(delivery sinks.Delivery) Envelope { return Envelope{Delivery: delivery} }

// Addresser is a sink with several destinations.
type Addresser interface {
	// Address runs as each event is accepted, so it must be quick. Its error is a [Skip] or a [Refusal].
	Address(envelope Envelope) (Address, error)
}

// Address says which queue an event waits in. The zero value is the one queue of a plain sink.
type Address struct {
	// Pool names those who share a limit on requests and a share of the backlog. It goes into the log.
	Pool string
	// Destination, within the pool, has a queue and a breaker of its own. It is never shown.
	Destination string
	// Lane names the events that must keep their order. It is the event's subject if empty. An alert is always one lane.
	Lane string
	// Honours lists the routing annotations of the event's Job that the sink follows in full.
	Honours []string
}

// Batcher is a sink that looks at all that waits for one destination at once.
type Batcher interface {
	// SendBatch returns a result for each envelope: what Send would, a [Skip], a [Wait] or a [SentTo].
	// Once an envelope is neither sent nor skipped, the later ones of its lane must wait.
	SendBatch(ctx context.Context, batch Batch) []error
}

// Batch holds each lane's envelopes in order.
type Batch struct {
	Envelopes []Envelope
	Memory    *Memory
}

// Previewer is a sink that can say what it would do, without doing it.
type Previewer interface {
	// Preview returns a [Skip] if nothing would be sent.
	Preview(envelope Envelope) (Preview, error)
}

// Preview is safe to show.
type Preview struct {
	Where string
	// Payload is JSON. It is nil if the event goes as it is.
	Payload []byte
}

// Skip says why an event needs no sending.
type Skip string

func (s Skip) Error() string { return string(s) }

// SentTo is the result of a delivery that went to this channel in place of its own.
type SentTo string

func (s SentTo) Error() string { return "it was sent to " + string(s) }

// Refusal says why a Job may not have its events sent where it asks. It is logged and counted.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Wait leaves an envelope in its queue without a failure, and holds the destination back until a time.
type Wait struct{ Until time.Time }

func (Wait) Error() string { return "it waits its turn" }
