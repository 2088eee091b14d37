// Package sinks is the contract between a destination for events and the dispatcher that feeds it.
//
// A sink only sends, and classifies its failures. Queues, order, retries, dead letters and
// metrics are the dispatcher's, and the same for every kind.
package sinks

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

// Sink is one destination.
//
// One that keeps a connection may also have a method Maintain(context.Context), which the daemon
// runs in the background until the context ends, and may be an [io.Closer].
type Sink interface {
	// Send returns nil once the destination has the event. It makes one attempt, bounds its time,
	// and returns when ctx ends. An error that is no [*Error] counts as [TryLater].
	Send(ctx context.Context, delivery Delivery) error
}

// Delivery is one event on its way to a sink.
type Delivery struct {
	Event event.Event
	// Body is Event as JSON: the same bytes for every sink and every attempt. Do not change it.
	Body  []byte
	Hints event.Hints
	// ExternalURL is where people reach the page of runs, with no slash at its end. It is empty without api.externalURL.
	ExternalURL string
}

// Kind is a sort of sink that a config file can name.
type Kind struct {
	// Name is the key that holds the sink's settings, such as "slack".
	Name string
	// New decodes setup.Block and reports problems through it. It must not use the network.
	// If it reports a problem, its result is only closed. A reload that changes the sink's settings
	// calls it again, and closes the old sink once that has no attempt in flight.
	New func(setup Setup) Sink
	// DefaultEvents is what a sink gets if its config lists none. Empty means everything.
	DefaultEvents []event.Type
	// Parallel is how many calls of Send may run at once, each for another Job. Zero means one.
	Parallel int
}

// Setup is what a Kind makes a sink from.
type Setup struct {
	Block *config.Block
	// RetryFor is how long the dispatcher goes on trying one event.
	RetryFor time.Duration
	Log      *slog.Logger
	Stdout   io.Writer
}
