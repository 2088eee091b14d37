// Package cmd is jobherald's command line. It joins the watcher to the sinks.
//
// Each command is one file, of flags and wiring, and is listed in newRoot. The work is done in the packages under internal.
package cmd

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/alertmanager"
	"github.com/jobherald/jobherald/sinks/console"
	"github.com/jobherald/jobherald/sinks/email"
	"github.com/jobherald/jobherald/sinks/history"
	"github.com/jobherald/jobherald/sinks/msteams"
	"github.com/jobherald/jobherald/sinks/nats"
	"github.com/jobherald/jobherald/sinks/pagerduty"
	"github.com/jobherald/jobherald/sinks/slack"
	"github.com/jobherald/jobherald/sinks/webhook"
)

const rootHelp = `Tell people and programs how Kubernetes Jobs end.

Each command finds the cluster as kubectl does: through --kubeconfig, KUBECONFIG and --context,
or in a Pod through its ServiceAccount. The commands status, redeliver, alert and silence find
an installed daemon through -n and --instance, or through --config, without its sinks' secrets.

Data goes to standard output, and logs and progress to standard error. Colour is used only on a
terminal, and not if NO_COLOR is set. "jobherald completion SHELL" prints a script for shell
completion. Installed as kubectl-jobherald, the binary works as a kubectl plugin.

Exit codes:

    0    Success, or a signal ended run, serve or watch
    1    A Job failed, a check failed, audit has findings, the silences cannot be read,
         the alerts may be out of date, run stopped with its state unsaved, or the output
         could not be written
    2    The usage, the config or a manifest is wrong
    3    The command timed out
    4    No verdict: the Job was deleted early, or there is no such Job, namespace,
         instance, alert or silence
    5    A Job is stuck, and --fail-on-stuck was given
    6    The cluster, or for history the API, cannot be reached or refuses a request
    7    The saved state is damaged, or from a newer release
    130  Ctrl-C or SIGTERM ended any other command`

// interruptGrace is how long a command has to end by itself after a signal.
const interruptGrace = 2 * time.Second

// Main runs the command line and exits. A build with sinks of its own passes their kinds,
// which its config files can then name beside the built-in ones.
func Main(kinds ...sinks.Kind) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	command, err := execute(ctx, newRoot(append(builtInKinds(), kinds...)))
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(os.Stderr, termui.Printable(strings.TrimSuffix(line, "\n")))
		}
	}
	code, known := exit.CodeOf(err)
	if !known {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	}
	os.Exit(code)
}

// execute runs the command, and decides what a signal does to it. ctx ends with the signal.
func execute(ctx context.Context, root *cobra.Command) (*cobra.Command, error) {
	chosen, _, _ := root.Find(os.Args[1:]) // running it reports an unknown one
	switch chosen.Name() {
	case "run", "serve", "watch": // a signal is how these end
		return root.ExecuteContextC(ctx)
	case "wait", "submit": // they take the time to say which Jobs are left running
	default:
		// A read from a terminal or a pipe, as with --config /dev/stdin, does not end with ctx.
		context.AfterFunc(ctx, func() {
			time.Sleep(interruptGrace)
			fmt.Fprintln(os.Stderr, "interrupted")
			os.Exit(exit.Interrupted)
		})
	}
	command, err := root.ExecuteContextC(ctx)
	if ctx.Err() != nil {
		err = exit.AfterSignal(err)
	}
	return command, err
}

func builtInKinds() []sinks.Kind {
	return []sinks.Kind{
		alertmanager.Kind(), console.Kind(), email.Kind(), history.Kind(), msteams.Kind(), nats.Kind(), pagerduty.Kind(), slack.Kind(), webhook.Kind(),
	}
}

func newRoot(kinds []sinks.Kind) *cobra.Command {
	root := &cobra.Command{
		Use:           "jobherald",
		Short:         "Tell people and programs how Kubernetes Jobs end",
		Long:          rootHelp,
		Version:       buildInfo().version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl jobherald"}
	}
	root.AddCommand(newRun(kinds), newWatch(), newWait(), newSubmit(), newAudit(kinds), newCheck(kinds), newStatus(), newRedeliver(), newAlert(), newSilence(),
		newServe(), newHistory(), newVersion())
	return root
}
