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

func newStatus() *cobra.Command {
	var flags instanceFlags
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the leader, and each sink's backlog and dead letters",
		Long:    "Show the leader, and each sink's backlog and dead letters. It reads the saved state, and so works while no daemon runs.",
		Example: "  jobherald status -n jobherald\n  jobherald status -n jobherald --check",
		Args:    cobra.NoArgs,
	}
	flags.register(command)
	output := flagvalue.AddEnum(command, "output", "o", "json lists every dead letter", termui.FormatText, termui.FormatJSON)
	check := command.Flags().Bool("check", false, "exit 1 if no replica leads, or a sink, a watch, a reload or the saving of state is failing")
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
