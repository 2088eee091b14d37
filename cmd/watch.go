package cmd

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/sinks/console"
	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/event"
)

const watchHelp = `Print events from now on, by the daemon's rules. It needs no daemon, and only reads. With no
config file, its events name the cluster "default".`

func newWatch() *cobra.Command {
	var scope scopeFlags
	command := &cobra.Command{
		Use:     "watch",
		Short:   "Print events as they happen",
		Long:    watchHelp,
		Example: "  jobherald watch -A\n  jobherald watch -n billing -l app=invoices -o json",
		Args:    cobra.NoArgs,
	}
	scope.register(command, "namespace to watch (default: the context's)")
	output := flagvalue.AddEnum(command, "output", "o", "json prints one CloudEvent a line", termui.FormatText, termui.FormatJSON)
	command.RunE = func(command *cobra.Command, _ []string) error { return watch(command.Context(), scope, output.Value) }
	return command
}

func watch(ctx context.Context, scope scopeFlags, format string) error {
	log := logging.New(logging.Text, slog.LevelInfo)
	opts, err := scope.localOptions()
	if err != nil {
		return err
	}
	opts.Log = log
	ready := func() { fmt.Fprintf(os.Stderr, "Watching Jobs in %s.\n", describeNamespaces(opts)) }
	out, err := console.New(os.Stdout, format)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var printErr error
	err = daemon.Follow(ctx, opts, ready, func(notice event.Notice) {
		err := termui.PrintEvent(ctx, out, notice.Event)
		if err != nil && ctx.Err() == nil {
			printErr = err
			stop()
		}
	})
	if err != nil {
		return exit.FromWatcher(err)
	}
	return exit.With(exit.Failed, printErr)
}
