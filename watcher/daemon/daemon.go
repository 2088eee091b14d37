// Package daemon runs a replica: it campaigns for the Lease, and for each term as leader loads the state, watches,
// commits and drains. It also reads an instance's status, and passes requests to its leader.
//
// It may import config, detect, feed, kube, leader, ledger, metrics, scrub, state and tracker.
package daemon

import (
	"context"
	"crypto/rand"
	"encoding"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/leader"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// Outbox is watcher.PacedOutbox, which describes the methods.
type Outbox interface {
	RestoreFrom(pages []encoding.BinaryMarshaler) error
	Accept(notice detect.Notice)
	Run(term context.Context)
	Drain(ctx context.Context)
	Undelivered() []encoding.BinaryMarshaler
	Changes() uint64
	Saved(isSaved bool)
	AwaitsSave() bool
	Watching(seesAll bool)
	Redeliver(sink string) int
	Discard(sink string) int
}

// Run campaigns for the Lease, and feeds outbox while it leads. It calls ready whenever it has found another
// replica in the lead, or watches the Jobs itself.
func Run(ctx context.Context, env *tracker.Env, outbox Outbox, ready func(), configRefusedAt func() time.Time, silenceFailure func() (time.Time, error)) error {
	instance, err := connectInstance(env.Cluster.Config, env.Config.Instance, env.Config.LeaderElection.RenewDeadline/2)
	if err != nil {
		return err
	}
	identity := newIdentity()
	r := &replica{Env: env, outbox: outbox, ready: ready, silenceFailure: silenceFailure, ledger: ledger.New(instance.store, identity)}
	err = env.Cluster.CheckJobs(ctx, env.Scope.Watches())
	if err == nil {
		err = instance.check(ctx)
	}
	if err == nil {
		env.WarnOfMissingNamespaces(ctx)
		var hasHeld atomic.Bool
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
				wasReleasedByAnother := holder == "" && lease.Spec.AcquireTime != nil && !hasHeld.Load()
				if isAnothers || wasReleasedByAnother {
					r.anotherHasLed.Store(true)
				}
				if holder == identity {
					hasHeld.Store(true)
				}
			},
			Annotate: func(lease *coordinationv1.Lease) {
				writeProblems(lease, append(configProblems(configRefusedAt()), r.problems()...))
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
