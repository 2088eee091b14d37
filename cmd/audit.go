package cmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/auditreport"
	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/audit"
)

const auditHelp = `List Jobs and CronJobs that leak or have no bounds, each with a command that fixes it. It needs no daemon, and changes nothing.

Kinds of finding:
  no-cleanup         a finished Job with no TTL, that no CronJob prunes
  no-deadline        an unfinished Job, or a CronJob, with no activeDeadlineSeconds
  unbounded-backoff  one that may retry more than 100 times
  orphaned-pod       a Pod that its Job no longer owns
  stuck              a Job that cannot move
  near-quota         a namespace with 80% of the Jobs that its quota allows
  stale              a CronJob that is suspended, or has long had no success
  invalid-annotation a jobherald/ annotation that has no effect, such as mute-until: 2h
The label jobherald/unbounded=true exempts a Job or CronJob from the first three.

Exit codes: 0 no findings, 1 findings, 2 bad usage, 4 no such namespace, 6 the cluster cannot be reached, or refuses`

type auditFlags struct {
	scopeFlags
	kinds      []string
	olderThan  flagvalue.Duration
	stuckAfter flagvalue.StuckAfter
	output     *flagvalue.Enum
}

func newAudit() *cobra.Command {
	var f auditFlags
	command := &cobra.Command{
		Use:     "audit",
		Short:   "List Jobs and CronJobs that leak or have no bounds",
		Long:    auditHelp,
		Example: "  jobherald audit -A\n  jobherald audit -n billing --kind no-cleanup,orphaned-pod --older-than 7d\n  jobherald audit -A -o json",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return f.audit(command.Context()) },
	}
	f.register(command, "namespace to audit (default: the context's)")
	command.Flag("all-namespaces").Usage = "audit all namespaces"
	command.Flag("selector").Usage = "report only objects with these labels, such as team=billing"
	flags := command.Flags()
	flags.StringSliceVar(&f.kinds, "kind", nil, "report only these kinds of finding, with commas between them")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(audit.Kinds(), cobra.ShellCompDirectiveNoFileComp)))
	flags.Var(&f.olderThan, "older-than", "report only findings of at least this age, such as 12h or 7d")
	f.stuckAfter.Register(command)
	f.output = flagvalue.AddEnum(command, "output", "o", "json prints one finding a line", termui.FormatText, termui.FormatJSON)
	return command
}

func (f *auditFlags) audit(ctx context.Context) error {
	for _, kind := range f.kinds {
		if !slices.Contains(audit.Kinds(), kind) {
			return fmt.Errorf("--kind: %q is not a kind of finding; use %s", kind, strings.Join(audit.Kinds(), ", "))
		}
	}
	if len(f.kinds) == 0 {
		f.kinds = audit.Kinds()
	}
	opts, err := f.localOptions()
	if err != nil {
		return err
	}
	opts.Config.Watch.StuckAfter, opts.Log = f.stuckAfter.Duration, logging.New(logging.Text, slog.LevelWarn)
	report := auditreport.New(f.output.Value, f.kubeconfig, f.context)
	for found, err := range audit.Run(ctx, opts, f.kinds) {
		switch {
		case ctx.Err() != nil:
			return exit.With(exit.Interrupted, errors.New("interrupted"))
		case errors.Is(err, watcher.ErrNotFound):
			return exit.With(exit.NotFound, err)
		case err != nil:
			return exit.With(exit.Cluster, err)
		case f.olderThan.Duration > 0 && time.Since(found.Since) < f.olderThan.Duration:
		default:
			if err := report.Print(found); err != nil {
				return exit.With(exit.Failed, err)
			}
		}
	}
	return report.Close(describeNamespaces(opts))
}
