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
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/jobwait"
)

const waitHelp = `Wait until each Job has a verdict, and say why one failed. It answers at once for a Job that has
ended, and outlasts restarts of the API server. It needs no daemon, and only reads.

KIND is job, or a kind that has a preset: workflow, sparkapplication, rayjob, jobset, trainjob,
pipelinerun, taskrun or backup. A name alone is a Job's.

It follows the Jobs that have the names or labels when it starts. A Job with a short TTL may be
gone by then: use submit, or start first with --wait-for-creation. That follows the first Job to
get each name. With a selector, later Jobs count too while an earlier one is unfinished.

With --server it asks the history for each name that is not in the cluster, and gives the verdict
of the latest run of that name. It first waits until the daemon confirms that the history is up to
date, which takes a few seconds. While the daemon is down, or the history is behind or has dead
letters, it goes on waiting, and says why. The daemon notices a watch that has silently stalled
only after about a minute, so names that are never used again are safest.

` + waitExitCodes + `

A namespace that does not exist gives 4, or a warning with --wait-for-creation or --for deleted.

Rights:

It needs list and watch on the kind. The same on Pods, Events and Jobs gives causes and finds what
is stuck, and get on pods/log gives logs and printed progress. Without those it warns and goes on.

Limits:

- Every job.succeeded gives 0, also with an anomaly. So does a RayJob's Job: wait for rayjob/NAME.
- The annotation jobherald/ignore has no effect.
- In JSON, consecutiveFailures counts from the start of the command.
- --logs follows 50 containers at a time, and cuts a line at 256 KiB. If it starts late or its
  reader is slow, it can miss a container's earlier runs. The verdict can precede the last lines.`

const waitExitCodes = `It exits with 0 if all succeeded, 1 if one failed, 3 on a timeout, 4 for no verdict, and 5 for a
stuck Job with --fail-on-stuck. Of several codes, it gives the lowest that is not 0.`

// waitFlags are those that wait and submit share.
type waitFlags struct {
	timeout           flagvalue.Duration
	stuckAfter        flagvalue.StuckAfter
	failOnStuck, logs bool
	output            *flagvalue.Enum
	// history is for wait alone.
	history recaller
}

func (f *waitFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(&f.timeout, "timeout", "give up after this long, such as 30m (default: never)")
	flags.BoolVar(&f.failOnStuck, "fail-on-stuck", false, "stop waiting for a Job that is stuck")
	f.stuckAfter.Register(command)
	flags.BoolVar(&f.logs, "logs", false, "stream what the containers print; with -o json, to standard error")
	f.output = flagvalue.AddEnum(command, "output", "o", "json prints each Job's last event, one CloudEvent a line", termui.FormatText, termui.FormatJSON)
}

func (f *waitFlags) wait(ctx context.Context, opts watcher.Options, task jobwait.Task) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	if f.timeout.Duration > 0 {
		defer time.AfterFunc(f.timeout.Duration, cancel).Stop()
	}
	view := termui.NewProgressView(f.output.Value, task.ForDeletion, f.failOnStuck)
	opts.Cluster.WarningHandler, opts.Log = view, logging.Use(slog.NewTextHandler(view, nil))
	// It reads with the user's own rights, so the Job's annotation is consent enough.
	opts.Config.Watch.StuckAfter, opts.Config.Watch.ProgressFromLogs = f.stuckAfter.Duration, true
	task.UntilStuck, task.Changed = f.failOnStuck, view.Update
	if f.logs {
		task.Output = view.PrintOutput
	}
	err := f.history.wait(waiting, opts, task)
	switch {
	case err == nil:
		return view.Close(nil)
	case ctx.Err() != nil:
		return view.Close(exit.With(exit.Interrupted, errors.New("interrupted")))
	case waiting.Err() != nil && view.IsEmpty() && len(f.history.gone) == 0:
		return view.Close(exit.With(exit.Cluster, fmt.Errorf("the cluster did not answer within %s", f.timeout.Duration)))
	case waiting.Err() != nil:
		return view.Close(exit.With(exit.Timeout, fmt.Errorf("timed out after %s", f.timeout.Duration)))
	}
	if _, isFromHistory := exit.CodeOf(err); isFromHistory {
		return view.Close(err)
	}
	return view.Close(exit.FromWatcher(err))
}

func newWait() *cobra.Command {
	var scope scopeFlags
	var flags waitFlags
	command := &cobra.Command{
		Use:   "wait (KIND/NAME... | [KIND] -l SELECTOR)",
		Short: "Wait until Jobs end, and say how",
		Long:  waitHelp,
		Example: "  jobherald wait job/migrate --timeout 30m --fail-on-stuck\n  jobherald wait -n billing -l batch=42\n  jobherald wait workflow/etl-x7k2p\n" +
			"  jobherald wait job/migrate --wait-for-creation\n  jobherald wait job/migrate --for deleted\n  jobherald wait job/export-42 --server https://jobs.example.com",
	}
	scope.register(command, "the Jobs' namespace (default: the context's)")
	command.Flag("selector").Usage = "wait for the Jobs that have these labels now, such as batch=42"
	command.Flag("all-namespaces").Usage = "apply the selector in all namespaces"
	flags.register(command)
	flags.history.register(command)
	until := flagvalue.AddEnum(command, "for", "", "deleted waits until the Jobs are gone and their names are free", "finished", "deleted")
	forCreation := command.Flags().Bool("wait-for-creation", false, "also wait for Jobs that are not there yet")
	command.RunE = func(command *cobra.Command, args []string) error {
		forDeletion := until.Value == "deleted"
		if forDeletion && *forCreation {
			return errors.New("--for deleted is done once a Job is not there, so it does not go with --wait-for-creation")
		}
		targets, err := parseTargets(args, scope)
		if err != nil {
			return err
		}
		task := jobwait.Task{Targets: targets, ForDeletion: forDeletion, WaitForCreation: *forCreation}
		if err := flags.history.prepare(task); err != nil {
			return err
		}
		opts, err := scope.localOptions()
		if err != nil {
			return err
		}
		return flags.wait(command.Context(), opts, task)
	}
	return command
}

// parseTargets takes each spelling that kubectl takes or prints: job/NAME, job.batch/NAME, job NAME, and a bare name, which is a Job's.
func parseTargets(args []string, scope scopeFlags) ([]jobwait.Target, error) {
	types, usual := jobwait.Types(), config.JobType()
	typeCalled := func(kind string) int {
		return slices.IndexFunc(types, func(t config.ObjectType) bool { return t.IsCalled(kind) })
	}
	hasSelector := strings.TrimSpace(scope.selector) != ""
	if len(args) > 1 || len(args) == 1 && hasSelector {
		// Jobs may well be named backup and restore, so only an unmistakable word stands for a kind before names.
		if i := typeCalled(args[0]); i == 0 || i > 0 && (hasSelector || strings.Contains(args[0], ".")) {
			usual, args = types[i], args[1:]
		}
	}
	switch {
	case len(args) == 0 && hasSelector:
		return []jobwait.Target{{Type: usual}}, nil
	case len(args) == 0:
		return nil, errors.New("name the Jobs, as in job/migrate, or choose them with -l")
	case hasSelector:
		return nil, errors.New("give names or a selector, not both")
	case scope.all:
		return nil, errors.New("a name belongs to one namespace; use -n in place of -A")
	}
	var targets []jobwait.Target
	for _, arg := range args {
		t, name := usual, arg
		if kind, rest, hasKind := strings.Cut(arg, "/"); hasKind {
			i := typeCalled(kind)
			if i < 0 {
				return nil, fmt.Errorf("%q is not a Job, nor one of %s; write KIND/NAME, as in job/migrate, and give the namespace with -n", arg, jobwait.KindNames(types[1:]))
			}
			t, name = types[i], rest
		}
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("%q cannot be a %s's name", name, t.Kind)
		}
		targets = jobwait.WithName(targets, t, name)
	}
	return targets, nil
}
