// Package ability holds what a built-in sink can ask of the dispatcher beyond Send.
// It is internal so that it can still change.
package ability

import (
	"context"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Hints is sinks.Hints.
type Hints struct {
	Callback     string
	SlackChannel string
	SlackMention string
	MuteUntil    time.Time
}

// Letter is an event with what decides where it goes.
type Letter struct {
	Event event.Event
	Hints Hints
	// FollowUp is set if the sink's filters leave the event out, and it comes only for the sake of an earlier one.
	FollowUp bool
}

// Addresser is a sink with several destinations.
type Addresser interface {
	// Address runs as each event is accepted, so it must be quick. Its error is a [Skip] or a [Refusal].
	Address(letter Letter) (Address, error)
}

// Address says which queue an event waits in. The zero value is the one queue of a plain sink.
type Address struct {
	// Pool names those who share a limit on requests and a share of the backlog. It goes into the log.
	Pool string
	// Destination, within the pool, has a queue and a breaker of its own. It is never shown.
	Destination string
	// Lane names the events that must keep their order. It is the event's subject if empty.
	Lane string
}

// Follower is an Addresser that wants to hear how a story goes on. Whatever the sink's filters say,
// it gets the types that it follows while their lane has an event waiting, or a note under its name in the [Memory].
type Follower interface {
	Follows(eventType event.Type) bool
}

// Batcher is a sink that looks at all that waits for one destination at once.
type Batcher interface {
	// SendBatch returns a result for each letter: what Send would, a [Skip] or a [Wait].
	// Once a letter is neither sent nor skipped, the later ones of its lane must wait.
	SendBatch(ctx context.Context, batch Batch) []error
}

// Batch holds each lane's letters in order.
type Batch struct {
	Letters []Letter
	// Listed is the sink's "events".
	Listed []event.Type
	Memory *Memory
}

// Previewer is a sink that can say what it would do, without doing it.
type Previewer interface {
	// Preview returns a [Skip] if nothing would be sent.
	Preview(letter Letter, listed []event.Type) (Preview, error)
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

// Refusal says why a Job may not have its events sent where it asks. It is logged and counted.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Wait leaves a letter in its queue without a failure, and holds the destination back until a time.
type Wait struct{ Until time.Time }

func (Wait) Error() string { return "it waits its turn" }
