package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/cmd/internal/silencereport"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/silences"
)

const silenceHelp = `Keep the sinks for people quiet about some Jobs for a while. Sinks for programs still get every
event, and what is still wrong when the silence ends is told then. A change needs no restart.

These commands exit with 1 if the leader cannot read the silences. The change is saved all the
same, so do not repeat it.`

const silenceAddHelp = `Add a silence, and print its ID. NAMESPACE and SERIES may be patterns. A CronJob's series has the
CronJob's name, and not that of one run. The flag -n is the daemon's namespace, and not the Jobs'.

If it may read the saved state, it warns of a silence that matches no known series.`

const silenceListHelp = `List the silences that were added and have not ended, with their authors. If it may read the saved
state, it also lists each jobherald/mute-until in force, which has no ID. The config's windows are
left out: check prints those. It exits with 1 if the ConfigMap holds a value that has no effect.`

func newSilence() *cobra.Command {
	command := &cobra.Command{
		Use:   "silence",
		Short: "Keep the sinks for people quiet about some Jobs for a while",
		Long:  silenceHelp,
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("say what to do: add, list or expire") },
	}
	command.AddCommand(newSilenceAdd(), newSilenceList(), newSilenceExpire())
	return command
}

func newSilenceAdd() *cobra.Command {
	var flags instanceFlags
	var silence silences.Silence
	var lasts flagvalue.Duration
	command := &cobra.Command{
		Use:   "add NAMESPACE[/SERIES] --for DURATION",
		Short: "Add a silence, and print its ID",
		Long:  silenceAddHelp,
		Example: "  jobherald silence add billing/invoices --for 2h --comment 'database upgrade' -n jobherald\n" +
			"  jobherald silence add 'data-*' -l tier=test --for 1d -n jobherald",
		Args: cobra.ExactArgs(1),
	}
	flags.register(command)
	person := registerBy(command)
	command.Flags().Var(&lasts, "for", "how long it lasts by this machine's clock, such as 2h or 1d")
	command.Flags().StringVar(&silence.Comment, "comment", "", "why, for whoever lists the silences")
	command.Flags().StringVarP(&silence.Selector, "selector", "l", "", "only Jobs with these labels, such as team=billing")
	command.RunE = func(command *cobra.Command, args []string) error {
		if lasts.Duration < time.Second {
			return errors.New("say how long it lasts, as in --for 2h")
		}
		silence.CreatedAt = time.Now().UTC().Round(time.Second)
		silence.EndsAt = silence.CreatedAt.Add(lasts.Duration)
		targetErr := silence.SetTarget(args[0])
		if err := cmp.Or(targetErr, silence.Validate()); err != nil {
			return fmt.Errorf("no silence was added: %w", err)
		}
		store, err := openSilences(flags)
		if err != nil {
			return err
		}
		silence.By = store.Author(command.Context(), *person)
		id, err := store.Add(command.Context(), silence)
		if err != nil {
			return silenceExit(err)
		}
		fmt.Println(id)
		isInForce, err := checkLeader(command.Context(), store, "Silence "+id+" is saved")
		if isInForce {
			fmt.Fprintf(os.Stderr, "%s is silenced until %s.\n", termui.Printable(silence.Describe()), silence.EndsAt.Format(time.RFC3339))
		}
		warnIfInVain(command.Context(), store, silence)
		return err
	}
	return command
}

// warnIfInVain says nothing without the right to the saved state, which a silence does not need.
func warnIfInVain(ctx context.Context, store *silences.Store, silence silences.Silence) {
	switch saved, err := store.Overview(ctx); {
	case err != nil:
	case saved.IsSaved && !silence.MatchesAny(saved):
		fmt.Fprintf(os.Stderr, "Warning: %s matches no known series. It holds for any that appears.\n", termui.Printable(silence.Target()))
	case !saved.IsSaved && saved.HasLeader:
		fmt.Fprintln(os.Stderr, "Warning: the daemon is still starting, or is of an earlier release, which cannot read this silence.")
	}
}

func newSilenceList() *cobra.Command {
	var flags instanceFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "List the silences that have not ended",
		Long:  silenceListHelp,
		Args:  cobra.NoArgs,
	}
	flags.register(command)
	output := flagvalue.AddEnum(command, "output", "o", "json prints an array of {id, namespace, series, kind, selector, by, comment, createdAt, endsAt}", termui.FormatText, termui.FormatJSON)
	command.RunE = func(command *cobra.Command, _ []string) error {
		store, err := openSilences(flags)
		if err != nil {
			return err
		}
		added, problems, err := store.List(command.Context())
		if err != nil {
			return silenceExit(err)
		}
		saved, err := store.Overview(command.Context())
		if err != nil {
			fmt.Fprintf(os.Stderr, "This list lacks the annotations jobherald/mute-until: %s\n", termui.Printable(err.Error()))
		}
		list := silences.WithMutes(added, saved)
		if output.Value == termui.FormatJSON {
			err = termui.PrintArray(os.Stdout, list)
		} else {
			err = silencereport.PrintText(os.Stdout, list)
		}
		_, leaderErr := checkLeader(command.Context(), store, "This is what the ConfigMap holds")
		return exit.With(exit.Failed, errors.Join(err, errors.Join(problems...), leaderErr))
	}
	return command
}

func newSilenceExpire() *cobra.Command {
	var flags instanceFlags
	command := &cobra.Command{Use: "expire ID", Short: "End a silence now", Args: cobra.ExactArgs(1)}
	flags.register(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		store, err := openSilences(flags)
		if err != nil {
			return err
		}
		if err := store.Expire(command.Context(), args[0]); err != nil {
			return silenceExit(err)
		}
		hasEnded, err := checkLeader(command.Context(), store, "Silence "+args[0]+" is removed")
		if hasEnded {
			fmt.Printf("Silence %s has ended.\n", args[0])
		}
		return err
	}
	return command
}

// checkLeader reports whether the ConfigMap takes effect, and otherwise says that only what is done holds.
// Not knowing is no error, because the right to the ConfigMap is enough to change a silence.
func checkLeader(ctx context.Context, store *silences.Store, done string) (takesEffect bool, _ error) {
	problem, err := store.LeaderProblem(ctx)
	switch {
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s, but this command cannot tell whether the leader reads the silences: %s\n", done, termui.Printable(err.Error()))
		return false, nil
	case problem != "":
		return false, exit.With(exit.Failed, fmt.Errorf("%s, but the leader %s", done, problem))
	}
	return true, nil
}

func registerBy(command *cobra.Command) (person *string) {
	return command.Flags().String("by", "", "your `NAME`, recorded beside your Kubernetes user's, which under kubectl exec is only the daemon's")
}

func openSilences(flags instanceFlags) (*silences.Store, error) {
	logging.New(logging.Text, slog.LevelWarn)
	cluster, instance, err := flags.locate()
	if err != nil {
		return nil, err
	}
	store, err := silences.Open(cluster, instance)
	return store, silenceExit(err)
}

func silenceExit(err error) error {
	switch {
	case errors.Is(err, silences.ErrNotFound), errors.Is(err, silences.ErrNoMatch):
		return exit.With(exit.NotFound, err)
	case errors.Is(err, silences.ErrFull), errors.Is(err, daemon.ErrNoAlertsSaved):
		return exit.With(exit.Failed, err)
	case errors.Is(err, silences.ErrInvalid), errors.Is(err, silences.ErrAmbiguous):
		return exit.With(exit.Usage, err)
	}
	return exit.FromWatcher(err)
}
