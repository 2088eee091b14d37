package cmd

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/cmd/internal/statusreport"
	"github.com/jobherald/jobherald/cmd/internal/termui"
)

const statusHelp = `Show which replica leads, when the state was last saved, and how each sink is doing. It reads the
Lease and the saved state, so it works while no daemon runs, and its figures are those of the last
save. It needs get on the Lease and on the Secrets of the instance's namespace.

A Problem line names each watch that fails, a config that the leader has refused, an expression
under watch.workloads that fails on an object, and a state that is not being saved or was lost in
the last hour. A Note line names a kind to watch that is not installed, which is no problem.

With --check it lists what is wrong and exits with 1 if no replica leads, if there is a problem,
or if a sink's state is not ok.

Columns:

    PENDING       Events that the sink has yet to take
    OLDEST        How long the oldest of them has waited
    DEAD LETTERS  Events that are no longer retried; the newest 20 are listed
    DROPPED       Events lost to a full backlog since the first start; no fault for --check
    LAST SUCCESS  When the sink last took an event
    STATE         ok, unless the sink fails, has dead letters, is paused, has left the
                  config, has an event that has waited over 15 minutes, or has a problem
                  of its own, such as an app token that Slack refuses`

func newStatus() *cobra.Command {
	var flags instanceFlags
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the leader, and each sink's backlog and dead letters",
		Long:    statusHelp,
		Example: "  jobherald status -n jobherald\n  jobherald status -n jobherald --check",
		Args:    cobra.NoArgs,
	}
	flags.register(command)
	output := flagvalue.AddEnum(command, "output", "o", "json lists every dead letter", termui.FormatText, termui.FormatJSON)
	check := command.Flags().Bool("check", false, "exit with 1 if anything is wrong")
	command.RunE = func(command *cobra.Command, _ []string) error {
		logging.New(logging.Text, slog.LevelWarn)
		cluster, instance, err := flags.locate()
		if err != nil {
			return err
		}
		report, err := statusreport.Read(command.Context(), cluster, instance)
		if err != nil {
			return err
		}
		write := report.PrintText
		if output.Value == termui.FormatJSON {
			write = report.PrintJSON
		}
		err = write(os.Stdout)
		if err == nil && *check {
			err = report.Check()
		}
		return exit.With(exit.Failed, err)
	}
	return command
}
