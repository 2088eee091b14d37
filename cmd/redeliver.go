package cmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher"
)

type redeliverFlags struct {
	instanceFlags
	sinks   []string
	discard bool
	timeout time.Duration
}

func newRedeliver() *cobra.Command {
	var flags redeliverFlags
	command := &cobra.Command{
		Use:     "redeliver",
		Short:   "Ask the leader to queue dead letters again",
		Example: "  jobherald redeliver -n jobherald\n  jobherald redeliver -n jobherald --sink alerts --discard",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return redeliver(command.Context(), flags) },
	}
	flags.register(command)
	command.Flags().StringSliceVar(&flags.sinks, "sink", nil, "only this sink's dead letters; may be repeated")
	command.Flags().BoolVar(&flags.discard, "discard", false, "delete the dead letters instead")
	command.Flags().DurationVar(&flags.timeout, "timeout", 30*time.Second, "how long to wait for the leader's answer")
	return command
}

func redeliver(ctx context.Context, flags redeliverFlags) error {
	newLogger(formatText, slog.LevelWarn)
	if flags.timeout <= 0 {
		return errors.New("--timeout must be more than 0s")
	}
	cluster, instance, err := flags.locate()
	if err != nil {
		return err
	}
	report, err := readReport(ctx, cluster, instance)
	if err != nil {
		return err
	}
	request, err := flags.request(report.Sinks)
	if err != nil {
		return exitWith(exitUsage, err)
	}
	if len(request.Sinks) == 0 {
		fmt.Println("There are no dead letters to handle.")
		return nil
	}

	counts, err := watcher.Ask(ctx, cluster, instance, request)
	if errors.Is(err, watcher.ErrUnanswered) {
		return exitWith(exitTimeout, err)
	} else if err != nil {
		return fromWatcher(err)
	}
	done := "queued again"
	if flags.discard {
		done = "discarded"
	}
	for _, sink := range request.Sinks {
		fmt.Printf("%s: %s %s\n", sink, plural(counts[sink], "dead letter"), done)
	}
	return nil
}

func (f redeliverFlags) request(all []sinks.Status) (watcher.DeadLetterRequest, error) {
	request := watcher.DeadLetterRequest{Discard: f.discard, Wait: f.timeout}
	for _, name := range f.sinks {
		if !slices.ContainsFunc(all, func(sink sinks.Status) bool { return sink.Name == name }) {
			return request, fmt.Errorf("this instance has no sink named %q; `jobherald status` lists them", name)
		}
	}
	for _, sink := range all {
		switch {
		case len(sink.DeadLetters) == 0, len(f.sinks) > 0 && !slices.Contains(f.sinks, sink.Name):
		case sink.Removed && !f.discard:
			fmt.Fprintf(os.Stderr, "%s: not in the config; put it back to redeliver its %s, or use --discard\n",
				sink.Name, plural(len(sink.DeadLetters), "dead letter"))
		default:
			request.Sinks = append(request.Sinks, sink.Name)
		}
	}
	return request, nil
}
