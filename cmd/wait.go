package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/watcher"
)

const exitCodesHelp = `Exit codes, over several Jobs the lowest that is not 0:
  0 succeeded, 1 failed, 2 bad usage, 3 timed out, 4 no verdict (deleted early or not found),
  5 stuck, with --fail-on-stuck, 6 the cluster cannot be reached, or refuses`

// waitFlags are those that wait and submit share.
type waitFlags struct {
	timeout           durationFlag
	stuckAfter        stuckAfterFlag
	failOnStuck, logs bool
	output            *choice
}

func (f *waitFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(&f.timeout, "timeout", "give up after this long, such as 30m (default: never)")
	flags.BoolVar(&f.failOnStuck, "fail-on-stuck", false, "stop waiting for a Job that is stuck")
	f.stuckAfter.register(command)
	flags.BoolVar(&f.logs, "logs", false, "stream what the Jobs' containers print")
	f.output = addChoice(command, "output", "o", "json prints each Job's last event, one CloudEvent a line", formatText, formatJSON)
}

func (f *waitFlags) wait(ctx context.Context, opts watcher.Options, task watcher.Task) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	if f.timeout.Duration > 0 {
		defer time.AfterFunc(f.timeout.Duration, cancel).Stop()
	}
	board := newBoard(f.output.value, task.ForDeletion, f.failOnStuck)
	opts.Cluster.WarningHandler, opts.Log = board, board.logger()
	// It reads with the user's own rights, so the Job's annotation is consent enough.
	opts.Config.Watch.StuckAfter, opts.Config.Watch.ProgressFromLogs = f.stuckAfter.Duration, true
	task.UntilStuck, task.Changed = f.failOnStuck, board.update
	if f.logs {
		task.Output = board.printOutput
	}
	err := watcher.Wait(waiting, opts, task)
	switch {
	case err == nil:
		return board.close(nil)
	case ctx.Err() != nil:
		return board.close(exitWith(exitInterrupted, errors.New("interrupted")))
	case waiting.Err() != nil && board.isEmpty():
		return board.close(exitWith(exitCluster, fmt.Errorf("the cluster did not answer within %s", f.timeout)))
	case waiting.Err() != nil:
		return board.close(exitWith(exitTimeout, fmt.Errorf("timed out after %s", f.timeout)))
	}
	return board.close(fromWatcher(err))
}

func newWait() *cobra.Command {
	var scope scopeFlags
	var flags waitFlags
	command := &cobra.Command{
		Use:   "wait (job/NAME... | -l SELECTOR)",
		Short: "Wait until Jobs end, and say how",
		Long:  "Wait until Jobs end, however they do, and say why one failed. It needs no daemon, and only reads.\n\n" + exitCodesHelp,
		Example: "  jobherald wait job/migrate --timeout 30m --fail-on-stuck\n  jobherald wait -n billing -l batch=42\n" +
			"  jobherald wait job/migrate --for deleted",
	}
	scope.register(command, "the Jobs' namespace (default: the context's)")
	command.Flag("selector").Usage = "wait for the Jobs that have these labels now, such as batch=42"
	command.Flag("all-namespaces").Usage = "apply the selector in all namespaces"
	flags.register(command)
	until := addChoice(command, "for", "", "deleted waits until the Jobs are gone and their names are free", "finished", "deleted")
	command.RunE = func(command *cobra.Command, args []string) error {
		names, err := jobNames(args, scope)
		if err != nil {
			return err
		}
		opts, err := scope.local()
		if err != nil {
			return err
		}
		return flags.wait(command.Context(), opts, watcher.Task{Names: names, ForDeletion: until.value == "deleted"})
	}
	return command
}

// jobNames takes each spelling that kubectl takes or prints: job/NAME, job.batch/NAME, job NAME, and a bare name.
func jobNames(args []string, scope scopeFlags) ([]string, error) {
	kinds := []string{"job", "jobs", "job.batch", "jobs.batch"}
	if len(args) > 1 && slices.Contains(kinds, args[0]) {
		args = args[1:]
	}
	switch hasSelector := strings.TrimSpace(scope.selector) != ""; {
	case hasSelector && len(args) == 1 && slices.Contains(kinds, args[0]):
		return nil, nil
	case len(args) == 0 && !hasSelector:
		return nil, errors.New("name the Jobs, as in job/migrate, or choose them with -l")
	case len(args) > 0 && hasSelector:
		return nil, errors.New("give names or a selector, not both")
	case len(args) > 0 && scope.all:
		return nil, errors.New("a name belongs to one namespace; use -n in place of -A")
	}
	var names []string
	for _, arg := range args {
		kind, name, hasKind := strings.Cut(arg, "/")
		if !hasKind {
			name = arg
		} else if !slices.Contains(kinds, strings.ToLower(kind)) {
			return nil, fmt.Errorf("%q is not a Job; write job/NAME, and give the namespace with -n", arg)
		}
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("%q cannot be a Job's name", name)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}
