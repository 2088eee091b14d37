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

// Main runs the command line and exits. A build with sinks of its own passes their kinds,
// which its config files can then name beside the built-in ones.
func Main(kinds ...sinks.Kind) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	command, err := newRoot(append(builtInKinds(), kinds...)).ExecuteContextC(ctx)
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

func builtInKinds() []sinks.Kind {
	return []sinks.Kind{
		alertmanager.Kind(), console.Kind(), email.Kind(), history.Kind(), msteams.Kind(), nats.Kind(), pagerduty.Kind(), slack.Kind(), webhook.Kind(),
	}
}

func newRoot(kinds []sinks.Kind) *cobra.Command {
	root := &cobra.Command{
		Use:           "jobherald",
		Short:         "Tell people and programs how Kubernetes Jobs end",
		Version:       buildInfo().version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl jobherald"}
	}
	root.AddCommand(newRun(kinds), newWatch(), newWait(), newSubmit(), newAudit(), newCheck(kinds), newStatus(), newRedeliver(), newSilence(),
		newServe(), newHistory(), newVersion())
	return root
}
