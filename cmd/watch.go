package cmd

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/console"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/event"
)

func newWatch() *cobra.Command {
	var scope scopeFlags
	command := &cobra.Command{
		Use:     "watch",
		Short:   "Print events as they happen",
		Long:    "Print events as they happen. It needs no daemon, and writes nothing to the cluster.",
		Example: "  jobherald watch -A\n  jobherald watch -n billing -l app=invoices -o json",
		Args:    cobra.NoArgs,
	}
	scope.register(command, "namespace to watch (default: the context's)")
	output := addChoice(command, "output", "o", "json prints one CloudEvent a line", formatText, formatJSON)
	command.RunE = func(command *cobra.Command, _ []string) error { return watch(command.Context(), scope, output.value) }
	return command
}

func watch(ctx context.Context, scope scopeFlags, format string) error {
	log := newLogger(formatText, slog.LevelInfo)
	cfg, err := config.Load("", nil)
	if err != nil {
		return err
	}
	if err := scope.apply(&cfg.Watch); err != nil {
		return err
	}
	out, err := console.New(os.Stdout, format)
	if err != nil {
		return err
	}
	cluster, namespace, err := scope.connect()
	if err != nil {
		return err
	}
	where := "all namespaces"
	if !scope.all {
		where, cfg.Watch.Namespaces = "namespace "+namespace, []string{namespace}
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var printErr error
	opts := watcher.Options{Cluster: cluster, Config: cfg, Log: log, Ready: func() { fmt.Fprintf(os.Stderr, "Watching Jobs in %s.\n", where) }}
	err = watcher.Follow(ctx, opts, func(notice watcher.Notice) {
		if err := printEvent(ctx, out, notice.Event); err != nil && ctx.Err() == nil {
			printErr = err
			stop()
		}
	})
	if err != nil {
		return fromWatcher(err)
	}
	return exitWith(exitFailed, printErr)
}

func printEvent(ctx context.Context, out sinks.Sink, e event.Event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return out.Send(ctx, sinks.Delivery{Event: e, Body: body})
}
