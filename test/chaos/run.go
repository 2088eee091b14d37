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

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/internal/workloads"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
)

// world is the cluster, replicas and receivers of one run.
type world struct {
	progress func(string)
	began    time.Time
	cluster  *cluster.Cluster
	bus      *broker.Broker
	bucket   bucket
	pager    pager
	// webhook has outages. steadyWebhook has none, so its silences are the changes of leader.
	webhook, steadyWebhook *receiver.Receiver

	histories histories

	binary, kubeconfig, config string
	replicas                   [3]*daemon.Daemon
	stopped                    []stopped
	crashes                    []crash
	killsInADrain              int
	// mayStopUnsaved is for the run without a ledger.
	mayStopUnsaved bool
}

type stopped struct {
	at     time.Time
	signal syscall.Signal
}

func run(ctx context.Context, opts options, progress func(string)) (result, error) {
	c, err := cluster.Start(ctx, progress)
	if err != nil {
		return result{}, err
	}
	defer c.Stop()
	w := &world{progress: progress, cluster: c, bus: broker.New(filepath.Join(c.Dir, "nats")), webhook: receiver.Start(), steadyWebhook: receiver.Start()}
	w.mayStopUnsaved, w.bucket.servers = opts.noLedger, broker.NewCluster(filepath.Join(c.Dir, "nats-cluster"))
	w.pager.Server = pagerdutyapi.Start()
	defer w.stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := w.start(ctx, opts); err != nil {
		return result{}, err
	}

	p := newPlan(opts)
	progress(fmt.Sprintf("Running %d series for %s, with seed %d", len(p.series), time.Duration(len(p.stops))*roundTime, opts.seed))
	w.began = time.Now()
	played := make([][]expectation, len(p.series))
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return w.stopLeaders(running, p.stops) })
	group.Go(func() error {
		return w.causeOutages(running, p.webhookOutages, w.webhook.Down, func() error { w.webhook.Answer(nil); return nil })
	})
	group.Go(func() error { return w.causeOutages(running, p.natsOutages, w.bus.Stop, w.bus.Start) })
	group.Go(func() error {
		return w.causeOutages(running, p.bucketOutages, func() { w.bucket.stopLeader(running) }, w.bucket.startAgain)
	})
	group.Go(func() error { return w.causeOutages(running, p.pagerOutages, w.pager.down, w.pager.up) })
	database := w.histories.server
	group.Go(func() error {
		return w.causeOutages(running, p.postgresOutages, database.Stop, func() error { return database.Start(running) })
	})
	for i, series := range p.series {
		group.Go(func() (err error) {
			played[i], err = w.playSeries(running, series)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return result{}, err
	}

	progress("Waiting for the backlog to drain")
	markers, err := w.awaitDelivered(ctx)
	if err != nil {
		return result{}, err
	}
	var recordsErr, postgresErr, sqliteErr, bucketErr, alertsErr error
	if !opts.noLedger {
		recordsErr = w.histories.awaitRecords(ctx)
	}
	expectations := append(slices.Concat(played...), markers...)
	messages, err := w.bus.Read(ctx)
	r := w.evaluate(opts, expectations, messages)
	r.postgres, postgresErr = countHistory(ctx, w.histories.postgres, expectations)
	r.sqlite, sqliteErr = countHistory(ctx, w.histories.sqlite, expectations)
	r.bucket, bucketErr = w.bucket.count(ctx, expectations, !opts.noLedger)
	r.alerts, alertsErr = w.countAlerts(ctx, p.series, !opts.noLedger)
	return r, errors.Join(err, recordsErr, postgresErr, sqliteErr, bucketErr, alertsErr, w.webhook.Faults())
}

func (w *world) start(ctx context.Context, opts options) error {
	account, err := w.cluster.NewAccount(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(w.histories.start(ctx, w.cluster.Dir), workloads.InstallPreset(ctx, w.cluster, "argo")); err != nil {
		return err
	}
	var withheld []string
	if opts.noLedger {
		withheld = []string{"create", "update", "delete"}
	}
	w.progress("Building jobherald, and starting three replicas")
	w.kubeconfig, w.config = account.Kubeconfig, filepath.Join(w.cluster.Dir, "config.yaml")
	w.binary, err = daemon.InstallForLoad(ctx, w.cluster.Dir)
	config := fmt.Sprintf("listen: 127.0.0.1:0\nleaderElection: {leaseDuration: %s, renewDeadline: %s}\nwatch: {workloads: [argo]}\nsinks: [%s, %s, %s, %s, %s, %s, %s]\n",
		leaseDuration, leaseDuration-time.Second, w.webhook.Sink("webhook"), w.steadyWebhook.Sink("witness"), w.bus.Sink("bus"), w.bucket.servers.KVSink("bucket"),
		w.histories.postgres.Sink("postgres"), w.histories.sqlite.Sink("sqlite"), w.pager.sink("pager"))
	err = errors.Join(err, os.WriteFile(w.config, []byte(config), 0o600), w.bus.Start(), w.bucket.servers.Start(ctx),
		account.Grant(ctx, cluster.WatchRoleWith("[argo]"), ""), account.Grant(ctx, cluster.StateRole, account.Namespace, withheld...))
	for i := 0; i < len(w.replicas) && err == nil; i++ {
		err = w.startReplica(i)
		if err == nil {
			err = w.replicas[i].AwaitReady(ctx)
		}
	}
	if err != nil {
		return err
	}
	return w.bucket.watch(ctx)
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
	w.bucket.servers.Stop()
	w.histories.stop()
	w.pager.Close()
	w.webhook.Close()
	w.steadyWebhook.Close()
}

// sleepUntil waits for a moment of the plan.
func (w *world) sleepUntil(ctx context.Context, at time.Duration) error {
	clock.Sleep(ctx, time.Until(w.began.Add(at)))
	return ctx.Err()
}

func (w *world) causeOutages(ctx context.Context, outages []outage, down func(), up func() error) error {
	for _, o := range outages {
		if err := w.sleepUntil(ctx, o.from); err != nil {
			return err
		}
		down()
		if err := errors.Join(w.sleepUntil(ctx, o.until), up()); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) stopLeaders(ctx context.Context, stops []plannedStop) error {
	for n, s := range stops {
		if err := w.sleepUntil(ctx, s.at); err != nil {
			return err
		}
		i, err := w.leader(ctx)
		if err == nil && s.afterDrained > 0 {
			err = w.awaitDrain(ctx, s)
		} else if now := time.Since(w.began); err == nil && now > s.at+time.Second {
			err = w.sleepUntil(ctx, now+settleTime) // a slow machine has fallen behind the plan
		}
		if err != nil {
			return err
		}
		if err := w.stopReplica(ctx, i, s.signal); err != nil && !w.mayStopUnsaved {
			return err
		}
		w.progress(fmt.Sprintf("Leader %d of %d %s", n+1, len(stops), s.signal))
		if err := w.startReplica(i); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) stopReplica(ctx context.Context, i int, signal syscall.Signal) error {
	at := time.Now()
	w.stopped = append(w.stopped, stopped{at, signal})
	if signal != syscall.SIGKILL {
		return w.replicas[i].Terminate()
	}
	w.replicas[i].Kill()
	c, err := w.readCrash(ctx, at)
	w.crashes = append(w.crashes, c)
	return err
}

// awaitDrain returns in the middle of the webhook's backlog. It looks each millisecond, because a backlog is gone in a few dozen.
func (w *world) awaitDrain(ctx context.Context, s plannedStop) error {
	for at := s.at; at < s.at+roundTime; at += time.Millisecond {
		arrivals := w.webhook.Arrivals()
		if first := len(arrivals) - s.afterDrained; first >= 0 && arrivals[first].At.After(w.began.Add(s.at)) {
			w.killsInADrain++
			return nil
		}
		if err := w.sleepUntil(ctx, at); err != nil {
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
