package cmd

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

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
	opts, err := scope.local()
	if err != nil {
		return err
	}
	opts.Log, opts.Ready = log, func() { fmt.Fprintf(os.Stderr, "Watching Jobs in %s.\n", where(opts)) }
	out, err := console.New(os.Stdout, format)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var printErr error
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
