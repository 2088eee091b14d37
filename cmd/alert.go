package cmd

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/alertreport"
	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/silences"
)

const alertHelp = `List, acknowledge and resolve the open alerts. These commands read the daemon's saved state, and
need no history. They need get on the Lease, the Secrets and the ConfigMap of silences in the
instance's namespace, and ack and resolve also write that ConfigMap.

The flag -n is the daemon's namespace, and not the Jobs'.`

const alertListHelp = `List the open alerts, the worst first, as of the daemon's last save. A sink may have been told of
fewer, because of its own match and alerts settings.

It exits with 1 if the list may be out of date: no replica leads, the leader has a problem, or it
has yet to save its alerts. Open alerts alone do not change the exit code.`

const alertAckHelp = `Say that someone is looking into an alert. That stops its reminders and repeats until the trouble
changes or ends. PagerDuty's incident is acknowledged, and the chat is told.`

const alertResolveHelp = `End an alert in every sink. New trouble opens a new one. This also retires the promise of a
CronJob that has been deleted, whether or not it is stale yet.`

const alertTargetHelp = `

NAMESPACE and SERIES may be patterns, which cover only what is open now. It exits with 4 if nothing
matches. It exits with 1 if no replica leads or the leader cannot read the ConfigMap. The change is
then saved all the same, so do not repeat it.`

func newAlert() *cobra.Command {
	command := &cobra.Command{
		Use:   "alert",
		Short: "List, acknowledge and resolve the open alerts",
		Long:  alertHelp,
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("say what to do: list, ack or resolve") },
	}
	ack := newAlertAction(silences.Request{Verb: event.VerbAcknowledge}, &cobra.Command{
		Use:     "ack NAMESPACE/SERIES|ID",
		Short:   "Say that someone is looking into an alert",
		Long:    alertAckHelp + alertTargetHelp,
		Example: "  jobherald alert ack billing/invoices --comment 'the database is full' -n jobherald",
	})
	resolve := newAlertAction(silences.Request{Verb: event.VerbResolve}, &cobra.Command{
		Use:   "resolve NAMESPACE/SERIES|ID",
		Short: "End an alert, or the promise of a deleted CronJob",
		Long:  alertResolveHelp + alertTargetHelp,
		Example: "  jobherald alert resolve billing/migrate --comment 'applied by hand' -n jobherald\n" +
			"  jobherald alert resolve 'preview-*/*' -n jobherald",
	})
	command.AddCommand(newAlertList(), ack, resolve)
	return command
}

func newAlertList() *cobra.Command {
	var flags instanceFlags
	command := &cobra.Command{Use: "list", Short: "List the open alerts", Long: alertListHelp, Example: "  jobherald alert list -n jobherald", Args: cobra.NoArgs}
	flags.register(command)
	output := flagvalue.AddEnum(command, "output", "o",
		"json prints an array of {id, cluster, namespace, series, state, summary, since, acknowledged, silenced}", termui.FormatText, termui.FormatJSON)
	command.RunE = func(command *cobra.Command, _ []string) error {
		store, err := openSilences(flags)
		if err != nil {
			return err
		}
		alerts, doubts, err := store.Alerts(command.Context())
		if err != nil {
			return silenceExit(err)
		}
		if output.Value == termui.FormatJSON {
			err = termui.PrintArray(os.Stdout, alerts)
		} else {
			err = alertreport.PrintText(os.Stdout, alerts, len(doubts) == 0)
		}
		for _, doubt := range doubts {
			err = errors.Join(err, errors.New("The alerts may be out of date: "+termui.Printable(doubt)))
		}
		return exit.With(exit.Failed, err)
	}
	return command
}

func newAlertAction(request silences.Request, command *cobra.Command) *cobra.Command {
	var flags instanceFlags
	flags.register(command)
	person := registerBy(command)
	command.Flags().StringVar(&request.Kind, "kind", "", "only series of this kind, such as CronJob, where several have the same name")
	command.Flags().StringVar(&request.Comment, "comment", "", "a note for the others, which the sinks show")
	command.Args = cobra.ExactArgs(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		request.Target, request.By = args[0], *person
		if err := request.Validate(); err != nil {
			return fmt.Errorf("%w: %w", silences.ErrInvalid, err)
		}
		store, err := openSilences(flags)
		if err != nil {
			return err
		}
		request.By = store.Author(command.Context(), *person)
		outcome, err := store.Act(command.Context(), request)
		switch {
		case err != nil:
			return silenceExit(err)
		case outcome.Delay != "":
			return exit.With(exit.Failed, fmt.Errorf("the %s is saved, but %s", request.Verb, outcome.Delay))
		}
		return exit.With(exit.Failed, alertreport.PrintDone(os.Stdout, request, outcome.Matches))
	}
	return command
}
