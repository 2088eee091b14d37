// Demo runs the real daemon on a real local control plane, and shows what a webhook, NATS and a pager receive, and then the page.
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/internal/samples"
	"github.com/jobherald/jobherald/test/internal/workloads"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
)

const namespace = "default"

// Each of the five Jobs starts, and then ends or is stuck. One is deleted. The Workflow starts and fails.
const expectedEvents = 13

// errStopped is how a demo that stays up ends.
var errStopped = errors.New("stopped")

func main() {
	stay := flag.Bool("stay", term.IsTerminal(int(os.Stdout.Fd())), "stay up until Ctrl-C, to look at the page; the default on a terminal")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := demo(ctx, *stay)
	if errors.Is(err, errStopped) {
		err = nil
	} else if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	progress("Done. Everything has been stopped and removed")
}

func progress(step string) { fmt.Println("==>", step) }

func demo(ctx context.Context, stay bool) error {
	c, err := cluster.Start(ctx, progress)
	if err != nil {
		return err
	}
	defer c.Stop()
	fmt.Println("    The Job controller is the real one. No container runs: a stand-in for the kubelet replays Pod statuses recorded from a real one.")

	progress("Starting a NATS server with JetStream, a webhook receiver, and a stand-in for PagerDuty")
	pager := pagerdutyapi.Start()
	defer pager.Close()
	bus, hook := broker.New(filepath.Join(c.Dir, "nats")), receiver.Start()
	defer hook.Close()
	defer bus.Stop()
	if err := bus.Start(); err != nil {
		return err
	}

	progress("Making up a week of sample runs for the page")
	db := historydb.DB{SQLite: filepath.Join(c.Dir, "history.db")}
	if err := samples.Week(time.Now()).Save(ctx, db); err != nil {
		return err
	}

	token := rand.Text()
	d, err := startDaemon(ctx, c, token, hook.Sink("tracker"), bus.Sink("bus"), pager.Sink("pager"), db.Sink("history"))
	if err != nil {
		return err
	}
	defer d.Kill()
	if err := d.AwaitReady(ctx); err != nil {
		return err
	}

	if err := errors.Join(runJobs(ctx, c), runWorkflow(ctx, c)); err != nil {
		return err
	}
	var messages []broker.Message
	err = d.Until(ctx, "the events", func() (err error) {
		messages, err = bus.Read(ctx)
		got := min(len(messages), len(hook.Arrivals()))
		return errors.Join(err, await.That(got >= expectedEvents, "%d of %d have arrived", got, expectedEvents))
	})
	if err != nil {
		return err
	}
	if err := show(hook.Arrivals(), messages); err != nil {
		return err
	}
	address, err := d.AwaitPage(ctx)
	if err != nil {
		return err
	}
	site := page{address, token}
	if err := errors.Join(mendAndShowPages(ctx, c, d, site, pager), hook.Faults(), site.await(ctx, d, db)); err != nil {
		return err
	}
	progress("The page is at " + address)
	fmt.Printf("    Sign in with the token %s, which can acknowledge, silence and resolve.\n", token)
	fmt.Printf("    The cluster \"demo\" has the Jobs that really ran, so try that on %s/export. The cluster %q is made up, and offers commands.\n", namespace, samples.Cluster)
	if !stay {
		fmt.Println("    To keep it up, run this on a terminal, or as: make demo ARGS=-stay")
		return d.Terminate()
	}
	fmt.Printf("    A new Job runs every %s. Press Ctrl-C to stop.\n", jobEvery)
	err = keepRunningJobs(ctx, c, d, db)
	if ctx.Err() != nil {
		return errStopped
	}
	return err
}

func startDaemon(ctx context.Context, c *cluster.Cluster, token string, sinks ...string) (*daemon.Daemon, error) {
	progress("Building and starting jobherald")
	binary, err := daemon.Install(ctx, c.Dir, "./cmd/jobherald")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.Dir, "config.yaml")
	config := "cluster: demo\nlisten: 127.0.0.1:0\nwatch: {stuckAfter: 3s, workloads: [argo]}\nsinks:\n- " + strings.Join(sinks, "\n- ") +
		fmt.Sprintf("\napi: {listen: 127.0.0.1:0, tokens: [{name: you, token: %s, namespaces: ['*'], write: true}]}", token)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	account, err := c.NewInstall(ctx)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(workloads.InstallPreset(ctx, c, "argo"), account.Grant(ctx, cluster.WatchRoleWith("[argo]"), "")); err != nil {
		return nil, err
	}
	return daemon.Start(binary, account.Kubeconfig, path)
}

func show(arrivals []receiver.Arrival, messages []broker.Message) error {
	fmt.Println("\nThe webhook received, each with a valid signature:")
	for _, arrival := range arrivals {
		fmt.Printf("  %-13s  %s\n", arrival.Type.Short(), arrival.Data.Summary)
		if cause := arrival.Data.Cause; cause != nil && cause.Hint != "" {
			fmt.Printf("  %-13s  Hint: %s\n", "", cause.Hint)
		}
	}
	fmt.Println("\nA consumer of the NATS stream received:")
	for _, message := range messages {
		fmt.Println(" ", message.NATSSubject)
	}
	failure := slices.IndexFunc(arrivals, func(a receiver.Arrival) bool { return a.Data.Cause != nil && a.Data.Cause.Reason == "OOMKilled" })
	if failure < 0 {
		return errors.New("no event says that a Job ran out of memory")
	}
	var indented bytes.Buffer
	err := json.Indent(&indented, arrivals[failure].Body, "  ", "  ")
	fmt.Printf("\nOne event in full:\n  %s\n\n", &indented)
	return err
}
