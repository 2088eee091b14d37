package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/receiver"
)

// world is the parts of one run.
type world struct {
	progress func(string)
	began    time.Time
	cluster  *cluster.Cluster
	bus      *broker.Broker
	// webhook has outages. witness has none, so its silences are the changes of leader.
	webhook, witness *receiver.Receiver

	binary, kubeconfig, config string
	replicas                   [3]*daemon.Daemon
	struck                     []struck
}

type struck struct {
	at     time.Time
	signal syscall.Signal
}

func run(ctx context.Context, opts options, progress func(string)) (result, error) {
	c, err := cluster.Start(ctx, progress)
	if err != nil {
		return result{}, err
	}
	defer c.Stop()
	w := &world{progress: progress, cluster: c, bus: broker.New(filepath.Join(c.Dir, "nats")), webhook: receiver.Start(), witness: receiver.Start()}
	defer w.stop()
	if err := w.start(ctx, opts); err != nil {
		return result{}, err
	}

	p := newPlan(opts)
	progress(fmt.Sprintf("Running %d Jobs for %s, with seed %d", opts.jobs, time.Duration(len(p.strikes))*roundTime, opts.seed))
	w.began = time.Now()
	truths := make([]truth, len(p.jobs))
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return w.strikeAll(running, p.strikes) })
	group.Go(func() error {
		return w.interrupt(running, p.webhookOutages, w.webhook.Down, func() error { w.webhook.Answer(nil); return nil })
	})
	group.Go(func() error { return w.interrupt(running, p.natsOutages, w.bus.Stop, w.bus.Start) })
	for i, job := range p.jobs {
		group.Go(func() (err error) {
			truths[i], err = w.runJob(running, job)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return result{}, err
	}

	progress("Waiting for the backlog to drain")
	marker, err := w.settle(ctx)
	if err != nil {
		return result{}, err
	}
	messages, err := w.bus.Read(ctx)
	return w.judge(opts, append(truths, marker), messages), errors.Join(err, w.webhook.Faults())
}

func (w *world) start(ctx context.Context, opts options) error {
	account, err := w.cluster.NewAccount(ctx)
	if err != nil {
		return err
	}
	var withheld []string
	if opts.noLedger {
		withheld = []string{"create", "update", "delete"}
	}
	w.progress("Building jobherald, and starting three replicas")
	w.kubeconfig, w.config = account.Kubeconfig, filepath.Join(w.cluster.Dir, "config.yaml")
	w.binary, err = daemon.InstallForLoad(ctx, w.cluster.Dir)
	config := fmt.Sprintf("listen: 127.0.0.1:0\nleaderElection: {leaseDuration: %s, renewDeadline: %s}\nsinks: [%s, %s, %s]\n",
		leaseDuration, leaseDuration-time.Second, w.webhook.Sink("webhook"), w.witness.Sink("witness"), w.bus.Sink("bus"))
	err = errors.Join(err, os.WriteFile(w.config, []byte(config), 0o600), w.bus.Start(),
		account.Grant(ctx, cluster.WatchRole, ""), account.Grant(ctx, cluster.StateRole, account.Namespace, withheld...))
	for i := 0; i < len(w.replicas) && err == nil; i++ {
		if err = w.startReplica(i); err == nil {
			err = w.replicas[i].AwaitReady(ctx)
		}
	}
	return err
}

func (w *world) startReplica(i int) error {
	d, err := daemon.Start(w.binary, w.kubeconfig, w.config)
	if err == nil {
		w.replicas[i] = d
	}
	return err
}

func (w *world) stop() {
	for _, d := range w.replicas {
		if d != nil {
			d.Kill()
		}
	}
	w.bus.Stop()
	w.webhook.Close()
	w.witness.Close()
}

// reach waits for a moment of the plan.
func (w *world) reach(ctx context.Context, at time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(w.began.Add(at))):
		return nil
	}
}

func (w *world) interrupt(ctx context.Context, outages []outage, down func(), up func() error) error {
	for _, o := range outages {
		if err := w.reach(ctx, o.from); err != nil {
			return err
		}
		down()
		if err := errors.Join(w.reach(ctx, o.until), up()); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) strikeAll(ctx context.Context, strikes []strike) error {
	for n, s := range strikes {
		if err := w.reach(ctx, s.at); err != nil {
			return err
		}
		i, err := w.leader(ctx)
		if err != nil {
			return err
		}
		w.struck = append(w.struck, struck{time.Now(), s.signal})
		if s.signal == syscall.SIGKILL {
			w.replicas[i].Kill()
		} else if err := w.replicas[i].Terminate(); err != nil {
			return err
		}
		w.progress(fmt.Sprintf("Leader %d of %d %s", n+1, len(strikes), s.signal))
		if err := w.startReplica(i); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) leader(ctx context.Context) (i int, err error) {
	err = await.Until(ctx, "a leader", func() error {
		i = slices.IndexFunc(w.replicas[:], func(d *daemon.Daemon) bool {
			leads, _ := d.Metric(ctx, "jobherald_leader")
			return leads == 1
		})
		return await.That(i >= 0, "no replica leads")
	})
	return i, err
}
