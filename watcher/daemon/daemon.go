// Package daemon runs a replica: it campaigns for the Lease, and for each term as leader loads the state, watches,
// commits and drains. It also reads an instance's status, and passes requests to its leader.
package daemon

import (
	"context"
	"crypto/rand"
	"encoding"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/leader"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/status"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// Outbox delivers the leader's events, and hands over what it has yet to deliver.
type Outbox interface {
	// RestoreFrom replaces the backlog with saved pages, while Run is not running.
	RestoreFrom(pages []encoding.BinaryMarshaler) error
	// Migrated returns, once after RestoreFrom, the events of the alerts that an earlier format kept for each sink.
	Migrated() []event.Notice
	tracker.Listener
	// Run delivers until the term ends, and asks term.Err before each attempt.
	Run(term context.Context)
	// Drain winds Run down before a shutdown.
	Drain(ctx context.Context)
	// Undelivered returns the backlog. A page never changes, and is the same value for as long as it is needed.
	Undelivered() []encoding.BinaryMarshaler
	// Saved says that the backlog of this time has been saved.
	Saved(upTo time.Time)
	// Changes grows with each change to the backlog, and Sinks counts those that share it.
	Changes() uint64
	Sinks() uint64
	// Watching says whether every watch works, because a history must not pass for current while one fails.
	Watching(seesAll bool)
	// Redeliver queues a sink's dead letters again, and Discard deletes them. Both return the number.
	Redeliver(sink string) int
	Discard(sink string) int
}

// Options are what a replica needs. Config must have Instance.Namespace filled in, and no function may be nil.
type Options struct {
	watcher.Options
	// Ready is called once: when this replica has found another in the lead, or watches the Jobs itself.
	Ready func()
	// ConfigRefusedAt gives the time since which a changed config file has been refused, or zero. Status shows it as a Problem.
	ConfigRefusedAt func() time.Time
	// SilenceFailure gives an error, and its time, while the silences cannot be watched. That counts as a failing watch.
	SilenceFailure func() (since time.Time, err error)
	Marks          Marks
}

// Marks gives the silences, acknowledgements and resolves.
type Marks interface {
	// Marks returns the same pointer until they change.
	Marks() *status.Marks
	// CatchUp reads them now, for a new leader.
	CatchUp(ctx context.Context)
}

// Run campaigns for the Lease, and feeds outbox while it leads.
// When ctx ends it drains, saves, and releases the Lease. It then returns nil, unless the state is unsaved.
func Run(ctx context.Context, opts Options, outbox Outbox) error {
	env, err := tracker.Connect(opts.Options)
	if err != nil {
		return err
	}
	ready := sync.OnceFunc(opts.Ready)
	instance, err := connectInstance(env.Cluster.Config, env.Config.Instance, env.Config.LeaderElection.RenewDeadline/2)
	if err != nil {
		return err
	}
	identity := newIdentity()
	r := &replica{Env: env, outbox: outbox, ready: ready, silenceFailure: opts.SilenceFailure, marks: opts.Marks, ledger: ledger.New(instance.store, identity)}
	err = env.Cluster.CheckJobs(ctx, env.Scope.Watches())
	if err == nil {
		err = instance.check(ctx)
	}
	if err == nil {
		env.WarnOfMissingNamespaces(ctx)
		for _, line := range env.Unwatched(ctx) {
			env.Log.Info(line)
		}
		var hasLed atomic.Bool
		election := leader.Election{
			Leases: instance.leases, Namespace: instance.Namespace, Name: instance.Name,
			Identity: identity, Timing: env.Config.LeaderElection, Log: env.Log,
			Seen: func(lease *coordinationv1.Lease) {
				r.requests.Store(new(readRequests(lease)))
				holder := leader.Holder(lease)
				isAnothers := holder != "" && holder != identity
				if isAnothers {
					ready()
				}
				wasReleasedByAnother := holder == "" && lease.Spec.AcquireTime != nil && !hasLed.Load()
				if isAnothers || wasReleasedByAnother {
					r.anotherHasLed.Store(true)
				}
				if holder == identity {
					hasLed.Store(true)
				}
			},
			Annotate: func(lease *coordinationv1.Lease) {
				writeProblems(lease, slices.Concat(configProblems(opts.ConfigRefusedAt()), r.problems(), r.absentKinds()))
			},
		}
		env.Log.Info("campaigning", "lease", instance.Namespace+"/"+instance.Name, "identity", identity)
		err = election.Run(ctx, func(term context.Context) error { return r.lead(term, ctx.Done()) })
	}
	if err == nil && r.hasUnsavedChanges && !r.anotherHasLed.Load() {
		err = unsavedError(errLeaseLost)
	}
	if errors.Is(err, context.Canceled) { // told to stop during the checks
		return nil
	}
	return instance.explainState(err)
}

// newIdentity differs for each process, so that two on one host never both take the Lease for theirs.
func newIdentity() string {
	host, err := os.Hostname()
	if err != nil {
		host = "jobherald"
	}
	return host + "_" + strings.ToLower(rand.Text()[:8])
}
