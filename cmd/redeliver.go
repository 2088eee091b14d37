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

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/cmd/internal/statusreport"
	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/daemon"
)

const redeliverHelp = `Ask the leader to queue dead letters again, and to end a pause that a destination has asked for.
Each event gets a new retryFor, and arrives after those of its Job that got through meanwhile.
For a sink that you have removed, first put one of that name back into the config.

After a timeout or Ctrl-C the request stands, and the next leader carries it out.
It needs the rights of status, and patch on the Lease.`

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
		Short:   "Ask the leader to queue dead letters again, and to end a sink's pause",
		Long:    redeliverHelp,
		Example: "  jobherald redeliver -n jobherald\n  jobherald redeliver -n jobherald --sink alerts --discard",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return redeliver(command.Context(), flags) },
	}
	flags.register(command)
	command.Flags().StringSliceVar(&flags.sinks, "sink", nil, "only this sink's dead letters; may be repeated")
	command.Flags().BoolVar(&flags.discard, "discard", false, "delete the dead letters instead; with --sink, also the events that wait for a removed sink")
	command.Flags().DurationVar(&flags.timeout, "timeout", 30*time.Second, "how long to wait for the leader's answer")
	return command
}

func redeliver(ctx context.Context, flags redeliverFlags) error {
	logging.New(logging.Text, slog.LevelWarn)
	if flags.timeout <= 0 {
		return errors.New("--timeout must be more than 0s")
	}
	cluster, instance, err := flags.locate()
	if err != nil {
		return err
	}
	report, err := statusreport.Read(ctx, cluster, instance)
	if err != nil {
		return err
	}
	request, err := flags.request(report.Sinks)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	if len(request.Sinks) == 0 {
		fmt.Println("There are no dead letters to handle.")
		return nil
	}

	counts, err := daemon.SendRequest(ctx, cluster, instance, request)
	if errors.Is(err, daemon.ErrUnanswered) {
		return exit.With(exit.Timeout, err)
	}
	if err != nil {
		return exit.FromWatcher(err)
	}
	for _, sink := range report.Sinks {
		if slices.Contains(request.Sinks, sink.Name) {
			fmt.Printf("%s: %s\n", sink.Name, flags.outcome(sink, counts[sink.Name]))
		}
	}
	return nil
}

func (f redeliverFlags) request(all []dispatch.Status) (daemon.DeadLetterRequest, error) {
	request := daemon.DeadLetterRequest{Discard: f.discard, Wait: f.timeout}
	for _, name := range f.sinks {
		if !slices.ContainsFunc(all, func(sink dispatch.Status) bool { return sink.Name == name }) {
			return request, fmt.Errorf("this instance has no sink named %q; `jobherald status` lists them", name)
		}
	}
	for _, sink := range all {
		isNamed, awaitsReturn := slices.Contains(f.sinks, sink.Name), statusreport.AwaitsReturn(sink)
		// A removed sink's events may be all that is left of a config that was cut short, so only a request by name deletes them.
		confirmsRemoval := f.discard && isNamed
		endsPause := statusreport.IsPaused(sink) && !f.discard
		switch {
		case len(f.sinks) > 0 && !isNamed:
		case awaitsReturn && !confirmsRemoval:
			fmt.Fprintf(os.Stderr, "%s: not in the config; put it back to have its events sent, or use --discard --sink %[1]s\n", sink.Name)
		case sink.Removed && !f.discard:
			fmt.Fprintf(os.Stderr, "%s: not in the config; put it back to redeliver its %s, or use --discard\n",
				sink.Name, plural.Of(len(sink.DeadLetters), "dead letter"))
		case awaitsReturn, len(sink.DeadLetters) > 0, endsPause:
			request.Sinks = append(request.Sinks, sink.Name)
		}
	}
	return request, nil
}

// outcome says what the request did to a sink that was as before describes.
func (f redeliverFlags) outcome(before dispatch.Status, count int) string {
	deadLetters := plural.Of(count, "dead letter")
	switch {
	case statusreport.AwaitsReturn(before):
		return plural.Of(count, "event") + " discarded; no more are held"
	case f.discard:
		return deadLetters + " discarded"
	case statusreport.IsPaused(before) && count == 0:
		return "pause ended"
	case statusreport.IsPaused(before):
		return "pause ended, and " + deadLetters + " queued again"
	}
	return deadLetters + " queued again"
}
