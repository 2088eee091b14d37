package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/watcher/event"
)

// replica is the daemon under measurement. Only one runs at a time.
type replica struct {
	*daemon.Daemon
	process *process
	inbox   *inbox
	audit   *auditTrail
	// startup is the time until it watched both Jobs and Pods. Readiness does not wait for a long list of Pods.
	startup     time.Duration
	endProfiles func() error
}

// startReplica goes on from the instance's saved state, if it has one.
func (b *bench) startReplica(ctx context.Context, instance string, in *inbox) (r *replica, err error) {
	if !slices.Contains(b.instances, instance) { // only at its first start, so that a failover does not wait for RBAC
		if err := b.account.Grant(ctx, cluster.StateRoleOf(instance), b.account.Namespace); err != nil {
			return nil, err
		}
		b.instances = append(b.instances, instance)
	}
	r = &replica{inbox: in, endProfiles: func() error { return nil }}
	r.audit, err = followAudit(b.AuditLog(), b.account.Namespace)
	if err != nil {
		return nil, err
	}
	config := fmt.Sprintf("listen: 127.0.0.1:0\ninstance: {name: %s}\nwatch: {%s}\nsinks: [%s]\n", instance, in.watch, in.sink)
	if b.opts.profile != "" {
		config += "pprof: true\n"
	}
	path := filepath.Join(b.Dir, "config.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	r.process, err = b.startProcess(ctx, b.opts.env, b.opts.binary, "run", "--kubeconfig", b.account.Kubeconfig, "--config", path)
	if err != nil {
		return nil, err
	}
	r.Daemon = &daemon.Daemon{Process: r.process.Process}
	if b.opts.profile != "" {
		r.endProfiles = r.profile(ctx, filepath.Join(b.opts.profile, b.unique(instance)))
	}
	if err := retryOnTimeout(ctx, func() error { return r.AwaitReady(ctx) }); err != nil {
		return nil, err
	}
	return r, retryOnTimeout(ctx, func() error {
		return r.Until(ctx, "its watches", func() error {
			since, err := r.audit.watchingSince()
			r.startup = since.Sub(r.process.began)
			return err
		})
	})
}

// startFresh starts an instance that has no saved state.
func (b *bench) startFresh(ctx context.Context, in *inbox) (*replica, error) {
	return b.startReplica(ctx, b.unique(b.scenario), in)
}

// probe has one new Job fail, and returns when the replica has reported it and then saved its state.
func (b *bench) probe(ctx context.Context, r *replica) error {
	w := oneOff(b.unique(probePrefix))
	r.inbox.expect(w, event.JobStarted, event.JobFailed)
	if err := b.etcd.commitEach(ctx, b.putBoth(w, running)...); err != nil {
		return err
	}
	if _, err := b.fail(ctx, w); err != nil {
		return err
	}
	return errors.Join(r.inbox.await(ctx), r.Until(ctx, "a commit", func() error {
		at, err := r.Metric(ctx, "jobherald_ledger_last_commit_timestamp_seconds")
		return errors.Join(err, await.That(at*1000 > float64(w.created.UnixMilli()), "there was none since the probe"))
	}))
}

// finish waits for the replica's events, stops it, and returns its peak RSS in MiB.
func (r *replica) finish(ctx context.Context) (peak float64, err error) {
	waitErr := r.inbox.await(ctx)
	peak, err = r.process.peakMiB()
	err = errors.Join(waitErr, err, r.endProfiles(), r.Terminate())
	return peak, err
}

// profile saves a CPU and a heap profile every few seconds, because a CPU profile's length must be known at its start.
// The function that it returns adds one of the live heap.
func (r *replica) profile(ctx context.Context, prefix string) (end func() error) {
	save := func(route, suffix string) error {
		profile, err := r.Get(ctx, "/debug/pprof/"+route)
		if err != nil {
			return err
		}
		return os.WriteFile(prefix+suffix, []byte(profile), 0o600)
	}
	wanted, stop := r.While(ctx)
	done := make(chan error, 1)
	go func() {
		err := r.Until(ctx, "its port", func() error { return await.That(len(r.Logged("listening")) > 0, "it does not listen") })
		for n := 0; err == nil && wanted.Err() == nil; n++ {
			err = errors.Join(save("profile?seconds=2", fmt.Sprintf(".cpu.%03d", n)), save("heap", fmt.Sprintf(".heap.%03d", n)))
		}
		done <- err
	}()
	return func() error {
		stop()
		return errors.Join(<-done, save("heap?gc=1", ".live"))
	}
}

// awaitCounted returns when the replica has raised so many events of a type, whether or not a sink has them.
func (r *replica) awaitCounted(ctx context.Context, t event.Type, count int) error {
	return retryOnTimeout(ctx, func() error {
		return r.Until(ctx, t.Short(), func() error {
			counted, err := r.Metric(ctx, fmt.Sprintf("jobherald_events_total{type=%q}", t.Short()))
			return errors.Join(err, await.That(int(counted) >= count, "it has raised %.0f of %d", counted, count))
		})
	})
}
