package daemon

import (
	"context"
	"sync"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// Follow calls accept for each event that a daemon would send from now on, until ctx ends. It calls ready once it watches the Jobs.
// It writes nothing to the cluster.
func Follow(ctx context.Context, opts watcher.Options, ready func(), accept func(event.Notice)) error {
	env, err := tracker.Connect(opts)
	if err != nil {
		return err
	}
	if err := env.Cluster.CheckJobs(ctx, env.Scope.Watches()); err != nil && ctx.Err() == nil {
		return err
	}
	env.WarnOfMissingNamespaces(ctx)
	env.NewTracker(ctx, state.State{}, accept).Run(ctx, sync.OnceFunc(ready))
	return nil
}

// Previewed is what one run's present state gives.
type Previewed = tracker.Previewed

// Preview returns the events that the present state of a workload's run, or of a Job for nil, gives, as if none had been sent. It only reads.
func Preview(ctx context.Context, opts watcher.Options, described *config.Workload, namespace, name string) (Previewed, error) {
	env, err := tracker.Connect(opts)
	if err != nil {
		return Previewed{}, err
	}
	return tracker.Preview(ctx, env, described, namespace, name)
}
