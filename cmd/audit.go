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

	"github.com/jobherald/jobherald/watcher"
)

const auditHelp = `List Jobs and CronJobs that leak or have no bounds, each with a command that fixes it. It needs no daemon, and changes nothing.

Kinds of finding:
  no-cleanup         a finished Job with no TTL, that no CronJob prunes
  no-deadline        an unfinished Job, or a CronJob, with no activeDeadlineSeconds
  unbounded-backoff  one that may retry more than 100 times
  orphaned-pod       a Pod that its Job no longer owns
  stuck              a Job that cannot move
  near-quota         a namespace with 80% of the Jobs that its quota allows
The label jobherald/unbounded=true exempts a Job or CronJob from the first three.

Exit codes: 0 no findings, 1 findings, 2 bad usage, 6 the cluster cannot be reached, or refuses`

type auditFlags struct {
	scopeFlags
	kinds      []string
	olderThan  durationFlag
	stuckAfter stuckAfterFlag
	output     *choice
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
	cobra.CheckErr(command.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(watcher.FindingKinds(), cobra.ShellCompDirectiveNoFileComp)))
	flags.Var(&f.olderThan, "older-than", "report only findings of at least this age, such as 12h or 7d")
	f.stuckAfter.register(command)
	f.output = addChoice(command, "output", "o", "json prints one finding a line", formatText, formatJSON)
	return command
}

func (f *auditFlags) audit(ctx context.Context) error {
	for _, kind := range f.kinds {
		if !slices.Contains(watcher.FindingKinds(), kind) {
			return fmt.Errorf("--kind: %q is not a kind of finding; use %s", kind, strings.Join(watcher.FindingKinds(), ", "))
		}
	}
	if len(f.kinds) == 0 {
		f.kinds = watcher.FindingKinds()
	}
	opts, err := f.local()
	if err != nil {
		return err
	}
	opts.Config.Watch.StuckAfter, opts.Log = f.stuckAfter.Duration, newLogger(formatText, slog.LevelWarn)
	report := newAuditReport(f.output.value, f.clusterFlags)
	for found, err := range watcher.Audit(ctx, opts, f.kinds) {
		switch {
		case ctx.Err() != nil:
			return exitWith(exitInterrupted, errors.New("interrupted"))
		case err != nil:
			return exitWith(exitCluster, err)
		case f.olderThan.Duration > 0 && time.Since(found.Since) < f.olderThan.Duration:
		default:
			if err := report.print(found); err != nil {
				return exitWith(exitFailed, err)
			}
		}
	}
	return report.close(where(opts))
}
