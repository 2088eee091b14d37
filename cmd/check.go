package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/cmd/internal/check"
	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/silences"
)

const checkHelp = `Validate a config file without a cluster. It lists all problems at once, and exits with 2. If
there are none, it prints the config with the defaults filled in and the secrets masked. It warns
of what is valid but hardly meant, such as a sink that can get no events.

Helm values:

--values checks what is under the key config, and refuses a file or variable that the values do
not supply. It reads one file, so merge several first. In CI, add --no-secrets, which names each
secret that it passes over. A variable in any other setting must still be set.

A test event:

--send posts a check.test event to each sink, whatever its events and match say. It explains each
refusal, and then exits with 1. A webhook with callbacks has no URL of its own, and is not tried.
A sink with a report also gets a sample of it, for each team.

Explaining a Job:

--job reads a Job from the cluster, and works out the events that its present state gives. For
each it shows which sinks would get it, why the others would not, and the payloads. It does not
know what the daemon has sent, so it may show a message that repeatAfter would hold back.
It warns of a callback, channel, mention or mail address in an annotation that no sink honours.

It does the same for a kind under watch.workloads, and says if an expression fails on the object.
Then it exits with 1. To say which kind, write NAMESPACE/KIND/NAME.`

type checkFlags struct {
	clusterFlags
	configPath, valuesPath, job string
	send, noSecrets             bool
}

func newCheck(kinds []sinks.Kind) *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "check (--config FILE | --values FILE)",
		Short: "Validate a config file, and try its sinks",
		Long:  checkHelp,
		Example: "  jobherald check --config jobherald.yaml --send\n  jobherald check --values values.yaml --no-secrets\n" +
			"  jobherald check --config jobherald.yaml --job billing/invoices-29969400",
		Args: refuseArgs,
		RunE: func(command *cobra.Command, _ []string) error { return runCheck(command.Context(), flags, kinds) },
	}
	command.Flags().StringVar(&flags.configPath, "config", "", "config file")
	command.Flags().StringVar(&flags.valuesPath, "values", "", "values file of the Helm chart, whose config is checked")
	command.Flags().BoolVar(&flags.noSecrets, "no-secrets", false, "pass over secrets whose variable or file is not here, as in CI")
	command.Flags().BoolVar(&flags.send, "send", false, "post a test event to each sink, and to each channel and address that the file names")
	command.Flags().StringVar(&flags.job, "job", "", "read the Job or workload `NAMESPACE/NAME` and explain its events, without sending them")
	flags.register(command, "namespace of a --job that names none (default: the context's)")
	return command
}

func (f checkFlags) validate() error {
	switch {
	case f.configPath == "" && f.valuesPath == "":
		return errors.New("name the file to check with --config, or Helm values with --values")
	case f.configPath != "" && f.valuesPath != "":
		return errors.New("give --config or --values, not both")
	case f.send && f.job != "":
		return errors.New("--job sends nothing, and --send only a test event; use one at a time")
	case f.send && f.noSecrets:
		return errors.New("--send needs the secrets, so it does not go with --no-secrets")
	}
	return nil
}

func runCheck(ctx context.Context, flags checkFlags, kinds []sinks.Kind) error {
	if err := flags.validate(); err != nil {
		return err
	}
	log := logging.New(logging.Text, slog.LevelInfo)
	cfg, dispatcher, err := dispatch.Load(cmp.Or(flags.configPath, flags.valuesPath), dispatch.Options{
		Kinds: kinds, Log: log,
		Stdout: os.Stderr, // a console sink's test event goes where the results do
		Config: config.Options{HelmValues: flags.valuesPath != "", NoSecrets: flags.noSecrets, Warn: check.PrintWarning},
	})
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	defer dispatcher.Close()
	switch {
	case flags.job != "":
		return explainJob(ctx, flags, cfg, dispatcher, log)
	case flags.send:
		return exit.With(exit.Failed, check.SendTest(ctx, cfg, dispatcher))
	}
	return exit.With(exit.Failed, check.PrintConfig(cfg))
}

// explainJob prints what each sink would do with the events that a Job's present state gives.
func explainJob(ctx context.Context, flags checkFlags, cfg *config.Config, dispatcher *dispatch.Dispatcher, log *slog.Logger) error {
	cluster, ownNamespace, err := flags.connect()
	candidates, isValid := check.Candidates(flags.job, ownNamespace, cfg.Watch.Workloads)
	if !isValid {
		return fmt.Errorf("--job: %q names no Job; write it like billing/invoices-29969400, or billing/workflow/etl for a kind under watch.workloads", flags.job)
	} else if err != nil {
		return err
	}
	previewed, err := previewFirst(ctx, watcher.Options{Cluster: cluster, Config: cfg, Log: log}, candidates)
	switch {
	case errors.Is(err, watcher.ErrNotReported):
		_, because, _ := strings.Cut(err.Error(), watcher.ErrNotReported.Error())
		fmt.Println("No sink gets its events" + termui.Printable(because))
		return nil
	case err != nil:
		return exit.FromWatcher(err)
	case len(previewed.Notices) == 0:
		fmt.Printf("%s has given no event yet.\n", previewed.Title)
	}
	inForce := silences.InForce(cfg.Silences, addedSilences(ctx, cluster, cfg.Instance, log))
	for _, notice := range previewed.Notices {
		notice.Silenced = config.SilenceOf(inForce, &notice.Event, notice.Hints, time.Now())
		if err := check.ExplainEvent(dispatcher, notice); err != nil {
			return exit.With(exit.Failed, err)
		}
	}
	for _, annotation := range dispatcher.Unhonoured(previewed.Job, previewed.Hints) {
		check.PrintWarning(annotation.WhyUnhonoured())
	}
	if previewed.Fault != "" {
		return exit.With(exit.Failed, fmt.Errorf("an expression under watch.workloads fails on %s: %s", previewed.Title, previewed.Fault))
	}
	if previewed.IsUnfinishedWorkload {
		fmt.Printf("%s has not ended, since none of succeeded, failed and aborted holds. If it has, check the names of the fields in them.\n", previewed.Title)
	}
	return nil
}

// previewFirst takes the first of the candidates that is there. If none is, the error is about the first that could not be read, or else about the last.
func previewFirst(ctx context.Context, opts watcher.Options, candidates []check.Candidate) (daemon.Previewed, error) {
	var unread, missing error
	for _, c := range candidates {
		switch previewed, err := daemon.Preview(ctx, opts, c.Workload, c.Namespace, c.Name); {
		case err == nil, errors.Is(err, watcher.ErrNotReported):
			return previewed, err
		case !errors.Is(err, watcher.ErrNotFound):
			unread = cmp.Or(unread, err)
		default:
			missing = err
		}
	}
	return daemon.Previewed{}, cmp.Or(unread, missing)
}

// addedSilences needs instance.namespace, because the daemon's own namespace is not known here.
func addedSilences(ctx context.Context, cluster *rest.Config, instance config.Instance, log *slog.Logger) (added []silences.Silence) {
	if instance.Namespace == "" {
		return nil
	}
	store, err := silences.Open(cluster, instance)
	if err == nil {
		added, _, err = store.List(ctx)
	}
	if err != nil && !errors.Is(err, daemon.ErrNoInstance) {
		log.Warn("the silences that were added are not taken into account", "err", err)
	}
	return added
}
