package cmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/auditreport"
	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/audit"
)

const auditHelp = `List the Jobs and CronJobs that pile up, have no bounds, are stuck or do not succeed. It needs no
daemon, and changes nothing. Each finding has a kubectl command that fixes it, quoted for a POSIX
shell. Read a fix before you run it.

It exits with 1 if there are findings, and with 4 if the namespace does not exist.

Findings:

    no-cleanup          A finished Job with no ttlSecondsAfterFinished
    no-deadline         An unfinished Job, or a CronJob, with no activeDeadlineSeconds
    unbounded-backoff   One whose backoffLimit is over 100 and over its completions,
                        with no backoffLimitPerIndex of 100 or less
    orphaned-pod        A Pod with a Job's labels and no owner
    stuck               A Job for which the daemon would send job.stuck
    near-quota          A ResourceQuota with 80% of its count/jobs.batch used
    stale               A CronJob that is suspended, or has had no success within its
                        jobherald/success-within (default: five runs, at least an hour)
    invalid-annotation  A jobherald/ annotation that has no effect. With --config, also a
                        callback, channel, mention or mail address that no sink honours

The first three leave out a CronJob's runs, and whatever has the label jobherald/unbounded=true.
A JobSet's Jobs never have no-cleanup. The annotation jobherald/ignore has no effect.

The age of no-cleanup counts from the Job's end, of stuck from its onset, of stale from the last
success, and of the others from the object's creation. A quota has none, and is always shown.

A note on standard error names each installed kind that has a preset, such as Argo's Workflow,
unless the file in --config watches it. That is no finding.

JSON:

Each line has kind, namespace, resource, name, message and fix. Where they apply, it has since,
ageSeconds, hint, pods (how many a finished Job keeps) and reason (that of job.stuck, Suspended,
NoSuccess, or the annotation's key). The wording of message and hint may change.

Rights:

It needs list on Jobs. Without list on Pods, Events, CronJobs or ResourceQuotas, it warns and
leaves out the findings that need them. With watch as well, it reads long lists faster.`

type auditFlags struct {
	scopeFlags
	kinds      []string
	olderThan  flagvalue.Duration
	stuckAfter flagvalue.StuckAfter
	output     *flagvalue.Enum
	configPath string
}

func newAudit(kinds []sinks.Kind) *cobra.Command {
	var f auditFlags
	command := &cobra.Command{
		Use:     "audit",
		Short:   "List Jobs and CronJobs that pile up, have no bounds, are stuck or do not succeed",
		Long:    auditHelp,
		Example: "  jobherald audit -A\n  jobherald audit -n billing --kind no-cleanup,orphaned-pod --older-than 7d\n  jobherald audit -A -o json",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return f.audit(command.Context(), kinds) },
	}
	f.register(command, "namespace to audit (default: the context's)")
	command.Flag("all-namespaces").Usage = "audit all namespaces"
	command.Flag("selector").Usage = "report only objects with these labels; a CronJob also matches by those of its runs"
	flags := command.Flags()
	flags.StringSliceVar(&f.kinds, "kind", nil, "report only these kinds of finding, with commas between them")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(audit.Kinds(), cobra.ShellCompDirectiveNoFileComp)))
	flags.Var(&f.olderThan, "older-than", "report only findings of at least this age, such as 12h or 7d")
	f.stuckAfter.Register(command)
	flags.StringVar(&f.configPath, "config", "", "the daemon's config file, for its watch.workloads and for what its sinks honour; its secrets are not needed")
	f.output = flagvalue.AddEnum(command, "output", "o", "json prints one finding a line", termui.FormatText, termui.FormatJSON)
	return command
}

// loadSinks does without sinks that cannot be read here, as for a variable that only the daemon's Pod has.
func (f *auditFlags) loadSinks(kinds []sinks.Kind) (_ audit.Unhonoured, closeSinks func()) {
	if f.configPath == "" || !slices.Contains(f.kinds, audit.InvalidAnnotation) {
		return nil, func() {}
	}
	_, dispatcher, err := dispatch.Load(f.configPath, dispatch.Options{Kinds: kinds, Config: config.Options{NoSecrets: true}})
	if err != nil {
		fmt.Fprintln(os.Stderr, "Note: routing annotations are not checked, because the sinks cannot be read: "+termui.Printable(err.Error()))
		return nil, func() {}
	}
	return dispatcher.Unhonoured, func() { _ = dispatcher.Close() } // none has connected
}

func (f *auditFlags) audit(ctx context.Context, sinkKinds []sinks.Kind) error {
	for _, kind := range f.kinds {
		if !slices.Contains(audit.Kinds(), kind) {
			return fmt.Errorf("--kind: %q is not a kind of finding; use %s", kind, strings.Join(audit.Kinds(), ", "))
		}
	}
	if len(f.kinds) == 0 {
		f.kinds = audit.Kinds()
	}
	daemonConfig, err := config.Options{}.Load(f.configPath, nil)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	opts, err := f.localOptions()
	if err != nil {
		return err
	}
	opts.Config.Watch.StuckAfter, opts.Log = f.stuckAfter.Duration, logging.New(logging.Text, slog.LevelWarn)
	unhonoured, closeSinks := f.loadSinks(sinkKinds)
	defer closeSinks()
	report := auditreport.New(f.output.Value, f.kubeconfig, f.context)
	for found, err := range audit.Run(ctx, opts, f.kinds, unhonoured) {
		isTooYoung := f.olderThan.Duration > 0 && time.Since(found.Since) < f.olderThan.Duration
		switch {
		case ctx.Err() != nil:
			return exit.With(exit.Interrupted, errors.New("interrupted"))
		case errors.Is(err, watcher.ErrNotFound):
			return exit.With(exit.NotFound, err)
		case err != nil:
			return exit.With(exit.Cluster, err)
		case isTooYoung:
		default:
			if err := report.Print(found); err != nil {
				return exit.With(exit.Failed, err)
			}
		}
	}
	for _, line := range audit.Unwatched(ctx, opts, daemonConfig.Watch.Workloads) {
		fmt.Fprintln(os.Stderr, "Note: "+line+". If it does, pass the daemon's file as --config.")
	}
	return report.Close(describeNamespaces(opts))
}
