package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher"
)

// deadLettersShown is for each sink, in the text form.
const deadLettersShown = 20

func newStatus() *cobra.Command {
	var flags instanceFlags
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the leader, and each sink's backlog and dead letters",
		Long:    "Show the leader, and each sink's backlog and dead letters. It reads the saved state, and so works while no daemon runs.",
		Example: "  jobherald status -n jobherald",
		Args:    cobra.NoArgs,
	}
	flags.register(command)
	output := addChoice(command, "output", "o", "json lists every dead letter", formatText, formatJSON)
	command.RunE = func(command *cobra.Command, _ []string) error {
		newLogger(formatText, slog.LevelWarn)
		cluster, instance, err := flags.locate()
		if err != nil {
			return err
		}
		report, err := readReport(command.Context(), cluster, instance)
		if err != nil {
			return err
		}
		if output.value == formatJSON {
			encoder := json.NewEncoder(os.Stdout)
			encoder.SetIndent("", "  ")
			return exitWith(exitFailed, encoder.Encode(report))
		}
		return exitWith(exitFailed, report.print(os.Stdout))
	}
	return command
}

// report is the output of `status -o json`.
type report struct {
	Namespace      string         `json:"namespace"`
	Instance       string         `json:"instance"`
	Leader         string         `json:"leader"`
	LeaderSince    time.Time      `json:"leaderSince,omitzero"`
	SavedAt        time.Time      `json:"savedAt,omitzero"`
	UnfinishedJobs int            `json:"unfinishedJobs"`
	Sinks          []sinks.Status `json:"sinks"`
}

func readReport(ctx context.Context, cluster *rest.Config, instance config.Instance) (report, error) {
	status, err := watcher.ReadStatus(ctx, cluster, instance)
	if err != nil {
		return report{}, fromWatcher(err)
	}
	backlogs, err := sinks.Inspect(status.Backlog)
	if err != nil {
		return report{}, exitWith(exitState, fmt.Errorf("the saved state is damaged: %w", err))
	}
	return report{instance.Namespace, instance.Name, status.Leader, status.LeaderSince, status.SavedAt, status.UnfinishedJobs, backlogs}, nil
}

func (r report) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	leader, saved := "none", "never"
	if r.Leader != "" {
		leader = fmt.Sprintf("%s, for %s", printable(r.Leader), age(r.LeaderSince))
	}
	if !r.SavedAt.IsZero() {
		saved = age(r.SavedAt) + " ago"
	}
	fmt.Fprintf(table, "Instance:\t%s/%s\nLeader:\t%s\nState saved:\t%s\nUnfinished Jobs:\t%d\n", r.Namespace, r.Instance, leader, saved, r.UnfinishedJobs)

	fmt.Fprintln(table, "\nSINK\tPENDING\tOLDEST\tDEAD LETTERS\tDROPPED\tSTATE")
	for _, sink := range r.Sinks {
		state := cmp.Or(printable(sink.LastError), "ok")
		if sink.Removed {
			state = "removed from the config"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%d\t%s\n", sink.Name, sink.Pending, age(sink.OldestPending), len(sink.DeadLetters), sink.Dropped, state)
	}
	for _, sink := range r.Sinks {
		printDeadLetters(table, sink)
	}
	return table.Flush()
}

func printDeadLetters(out io.Writer, sink sinks.Status) {
	if len(sink.DeadLetters) == 0 {
		return
	}
	fmt.Fprintf(out, "\nDead letters of %s:\n", sink.Name)
	older := max(len(sink.DeadLetters)-deadLettersShown, 0)
	for _, dead := range sink.DeadLetters[older:] {
		fmt.Fprintf(out, "  %s\t%s\t%s\n", dead.Type.Short(), printable(dead.Subject), printable(dead.Reason))
	}
	if older > 0 {
		fmt.Fprintf(out, "  and %d older; -o json lists all\n", older)
	}
}

func age(since time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return max(time.Since(since), 0).Round(time.Second).String()
}
