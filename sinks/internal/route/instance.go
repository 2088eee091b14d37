package route

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
)

type maintainer interface{ Maintain(context.Context) }

// Instance is a running sink. It outlasts a reload that leaves its settings alone.
type Instance struct {
	Kind string
	// Settings is the block that it was made from, which knows the secrets to redact.
	Settings *config.Block
	// Parallel is how many attempts one destination may have in flight.
	Parallel int
	// Attempts counts those in flight, so that a reload closes the sink only after them.
	Attempts sync.WaitGroup

	sink sinks.Sink
	// Each is nil if the sink does not implement it.
	Runnable   extension.Runnable
	Recorder   extension.Recorder
	Keeper     extension.StatusKeeper
	addresser  extension.Addresser
	batcher    extension.Batcher
	previewer  extension.Previewer
	maintainer maintainer
	closer     io.Closer
	alerting

	maintenance sync.WaitGroup
	maintained  atomic.Bool
	// closed ends at Close, and the sink's background work with it.
	closed     context.Context
	markClosed context.CancelFunc
}

// NewInstance makes a sink of the kind, and uses whichever optional interfaces it implements.
func NewInstance(kind sinks.Kind, setup sinks.Setup) *Instance {
	sink := kind.New(setup)
	in := &Instance{Kind: kind.Name, Settings: setup.Block, Parallel: max(kind.Parallel, 1), sink: sink, alerting: alertingOf(sink)}
	in.Runnable, _ = sink.(extension.Runnable)
	in.Recorder, _ = sink.(extension.Recorder)
	in.Keeper, _ = sink.(extension.StatusKeeper)
	in.addresser, _ = sink.(extension.Addresser)
	in.batcher, _ = sink.(extension.Batcher)
	in.previewer, _ = sink.(extension.Previewer)
	in.maintainer, _ = sink.(maintainer)
	in.closer, _ = sink.(io.Closer)
	in.closed, in.markClosed = context.WithCancel(context.Background())
	return in
}

// TakesBatches reports whether the sink is called through [Route.SendBatch].
func (in *Instance) TakesBatches() bool { return in.batcher != nil }

// HasDestinations reports whether [Route.Address] can give anything but the zero address.
func (in *Instance) HasDestinations() bool { return in.addresser != nil }

// AddressesLike reports whether events that were queued for other can keep their lanes and destinations.
func (in *Instance) AddressesLike(other *Instance) bool {
	return in.Kind == other.Kind && in.HasDestinations() == other.HasDestinations()
}

// StartMaintenance starts the sink's background work, unless that is running.
func (in *Instance) StartMaintenance(ctx context.Context) {
	if in.maintainer == nil {
		return
	}
	wasRunning := in.maintained.Swap(true)
	if wasRunning {
		return
	}
	in.maintenance.Go(func() {
		defer in.maintained.Store(false)
		ctx, cancel := context.WithCancel(ctx)
		// Maintain may return early and leave work running under ctx, so only Close cancels it.
		context.AfterFunc(in.closed, cancel)
		in.maintainer.Maintain(ctx)
	})
}

// WaitForMaintenance returns once the sink's Maintain has.
func (in *Instance) WaitForMaintenance() { in.maintenance.Wait() }

// Close ends the sink's background work and its connections.
func (in *Instance) Close() error {
	in.markClosed()
	in.maintenance.Wait()
	if in.closer == nil {
		return nil
	}
	// A sink whose settings were refused may be only half made.
	return guarded(context.Background(), in.closer.Close)
}
