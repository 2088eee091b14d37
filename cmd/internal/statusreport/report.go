// Package statusreport reads a daemon's Lease and saved state, and prints them for the status command.
//
// It may import config, watcher, sinks and, of cmd, only exit and termui.
package statusreport

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/daemon"
)

// deadLettersShown is for each sink, in the text form.
const deadLettersShown = 20

// Report is the output of `status -o json`.
type Report struct {
	Namespace      string            `json:"namespace"`
	Instance       string            `json:"instance"`
	Leader         string            `json:"leader"`
	LeaderSince    time.Time         `json:"leaderSince,omitzero"`
	SavedAt        time.Time         `json:"savedAt,omitzero"`
	UnfinishedJobs int               `json:"unfinishedJobs"`
	Sinks          []dispatch.Status `json:"sinks"`
	// Problems are those of the watches, the config and the saved state. The sinks speak for themselves.
	Problems []daemon.Problem `json:"problems"`
}

// Read gathers the report from the Lease and the saved state.
func Read(ctx context.Context, cluster *rest.Config, instance config.Instance) (Report, error) {
	status, err := daemon.ReadStatus(ctx, cluster, instance)
	if err != nil {
		return Report{}, exit.FromWatcher(err)
	}
	backlogs, err := dispatch.Inspect(status.Backlog)
	if err != nil {
		return Report{}, exit.With(exit.State, fmt.Errorf("the saved state is damaged: %w", err))
	}
	return Report{
		Namespace: instance.Namespace, Instance: instance.Name, Leader: status.Leader, LeaderSince: status.LeaderSince, SavedAt: status.SavedAt,
		UnfinishedJobs: status.UnfinishedJobs, Sinks: backlogs, Problems: append([]daemon.Problem{}, status.Problems...),
	}, nil
}

// PrintJSON lists every dead letter.
func (r Report) PrintJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// PrintText prints a table, each sink's last error, and the latest dead letters.
func (r Report) PrintText(out io.Writer) error {
	table := termui.NewTable(out)
	leader, saved := "none", ago(r.SavedAt, "never")
	if r.Leader != "" {
		leader = fmt.Sprintf("%s, for %s", termui.Printable(r.Leader), termui.Age(r.LeaderSince))
	}
	fmt.Fprintf(table, "Instance:\t%s/%s\nLeader:\t%s\nState saved:\t%s\nUnfinished Jobs:\t%d\n", r.Namespace, r.Instance, leader, saved, r.UnfinishedJobs)
	for _, problem := range r.Problems {
		heading := "Problem"
		if problem.Kind == daemon.ProblemAbsent {
			heading = "Note"
		}
		fmt.Fprintf(table, "%s:\t%s\n", heading, describe(problem))
	}

	fmt.Fprintln(table, "\nSINK\tPENDING\tOLDEST\tDEAD LETTERS\tDROPPED\tLAST SUCCESS\tSTATE")
	for _, sink := range r.Sinks {
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%d\t%s\t%s\n", sink.Name, sink.Pending, termui.Age(sink.OldestPending),
			len(sink.DeadLetters), sink.Dropped, ago(sink.LastSuccessAt, "-"), cmp.Or(problemOf(sink), "ok"))
	}
	printLastErrors(table, r.Sinks)
	for _, sink := range r.Sinks {
		r.printAdvice(table, sink)
		printDeadLetters(table, sink)
	}
	return table.Flush()
}

func ago(t time.Time, ifZero string) string {
	if t.IsZero() {
		return ifZero
	}
	return termui.Age(t) + " ago"
}

func printLastErrors(out io.Writer, all []dispatch.Status) {
	heading := "\nLast errors:\n"
	for _, sink := range all {
		if sink.LastFailure != "" {
			fmt.Fprintf(out, "%s  %s\t%s\t%s\n", heading, sink.Name, ago(sink.LastFailureAt, "-"), termui.Printable(sink.LastFailure))
			heading = ""
		}
	}
}

func (r Report) printAdvice(out io.Writer, sink dispatch.Status) {
	redeliver := "jobherald redeliver -n " + r.Namespace + " --instance " + r.Instance
	switch {
	case AwaitsReturn(sink):
		fmt.Fprintf(out, "\nPut %s back in the config to have its events sent. If it is gone for good: %s --discard --sink %[1]s\n", sink.Name, redeliver)
	case IsPaused(sink):
		fmt.Fprintf(out, "\nTo end the pause of %s: %s --sink %[1]s\n", sink.Name, redeliver)
	}
}

func printDeadLetters(out io.Writer, sink dispatch.Status) {
	if len(sink.DeadLetters) == 0 {
		return
	}
	fmt.Fprintf(out, "\nDead letters of %s:\n", sink.Name)
	older := max(len(sink.DeadLetters)-deadLettersShown, 0)
	for _, dead := range sink.DeadLetters[older:] {
		at := "-"
		if !dead.DeadAt.IsZero() {
			at = dead.DeadAt.UTC().Format(time.RFC3339)
		}
		fmt.Fprintf(out, "  %s\t%s\t%s\t%s\n", at, dead.Type.Short(), termui.Printable(dead.Subject), termui.Printable(dead.Reason))
	}
	if older > 0 {
		fmt.Fprintf(out, "  and %d older; -o json lists all\n", older)
	}
}
