// Package leader holds a Lease, on top of client-go's election.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
)

const (
	releaseTime = 3 * time.Second
	// debugVerbosity is where logr's levels meet slog's debug.
	debugVerbosity = 4
)

// Election is one replica's part in the election.
type Election struct {
	Leases          coordinationclient.LeaseInterface
	Namespace, Name string
	Identity        string
	Timing          config.LeaderElection
	Log             *slog.Logger
	// Seen is given the Lease each time the replica reads or writes it.
	Seen func(*coordinationv1.Lease)
	// Annotate may change the Lease's annotations just before each write.
	Annotate func(*coordinationv1.Lease)
}

// Run calls lead for each term that it wins, until ctx ends or lead fails.
//
// A term's context ends when the Lease is lost, and not with ctx: the Lease is held until
// lead has wound down and returned, and is then released. Its Err looks at the clock,
// so that a process that wakes from a freeze knows at once that its term is over.
func (e *Election) Run(ctx context.Context, lead func(term context.Context) error) error {
	defer e.release(ctx)
	for {
		wonAt, err := e.campaign(ctx)
		if err != nil || ctx.Err() != nil {
			return err
		}
		if err := e.serve(ctx, wonAt, lead); err != nil {
			return err
		}
		if !clock.Sleep(ctx, e.Timing.RetryPeriod) {
			return nil
		}
	}
}

// campaign returns when the Lease is won or ctx ends.
func (e *Election) campaign(ctx context.Context) (wonAt time.Time, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// client-go stretches a candidate's period by its jitter. Undone here, the period is an upper bound.
	period := time.Duration(float64(e.Timing.RetryPeriod) / (1 + leaderelection.JitterFactor))
	var following string
	err = e.elect(ctx, period, func(holder string, writtenAt time.Time) {
		if holder != following && holder != e.Identity && holder != "" {
			following = holder
			e.Log.Info("following; this replica takes over if the leader falls silent", "leader", holder, "after", e.Timing.LeaseDuration.String())
		}
		if holder == e.Identity && !writtenAt.IsZero() {
			wonAt = writtenAt
			stop()
		}
	})
	return wonAt, err
}

func (e *Election) serve(ctx context.Context, wonAt time.Time, lead func(context.Context) error) error {
	t := newTerm(context.WithoutCancel(ctx), wonAt, e.Timing.RenewDeadline)
	renewing := make(chan error, 1)
	go func() {
		defer t.end(errNotRenewed)
		renewing <- e.elect(t, e.Timing.RetryPeriod, func(holder string, writtenAt time.Time) {
			if holder != e.Identity {
				t.end(errTaken)
			} else if !writtenAt.IsZero() {
				t.renewed(writtenAt)
			}
		})
	}()
	e.Log.Info("became the leader", "identity", e.Identity)
	err := lead(t)
	lost := t.Err() != nil
	t.end(nil)
	err = errors.Join(err, <-renewing)
	if lost {
		e.Log.Warn("lost the Lease and stopped sending; campaigning again", "reason", context.Cause(t))
	} else if ctx.Err() == nil {
		e.release(ctx)
	}
	return err
}

// elect runs client-go's elector, which takes the Lease if it can and then renews it.
func (e *Election) elect(ctx context.Context, period time.Duration, observe func(holder string, writtenAt time.Time)) error {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name},
			LockConfig: resourcelock.ResourceLockConfig{Identity: e.Identity},
			Client: observedLeases{e.Leases, e.Annotate, func(lease *coordinationv1.Lease, writtenAt time.Time) {
				e.Seen(lease)
				observe(Holder(lease), writtenAt)
			}},
		},
		LeaseDuration: e.Timing.LeaseDuration,
		RenewDeadline: e.Timing.RenewDeadline,
		RetryPeriod:   period,
		Callbacks:     leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err == nil {
		elector.Run(logr.NewContext(ctx, logr.FromSlogHandler(e.Log.Handler()).V(debugVerbosity)))
	}
	return err
}

// release frees the Lease if this replica holds it, so that the next need not wait for it to expire.
func (e *Election) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTime)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := e.Leases.Get(ctx, e.Name, metav1.GetOptions{})
		if err != nil || Holder(lease) != e.Identity {
			return err
		}
		lease.Spec.HolderIdentity = new("")
		e.Annotate(lease)
		_, err = e.Leases.Update(ctx, lease, metav1.UpdateOptions{})
		if err == nil {
			e.Log.Info("released the Lease")
		}
		return err
	})
	if err != nil {
		e.Log.Warn("cannot release the Lease; it will expire", "err", err)
	}
}

// Holder returns the identity in the Lease, which is empty after a release.
func Holder(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}
