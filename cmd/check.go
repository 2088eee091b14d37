package cmd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

type checkFlags struct {
	clusterFlags
	configPath, job string
	send            bool
}

func newCheck(kinds []sinks.Kind) *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Validate a config file, and try its sinks",
		Long: "Validate a config file without a cluster, and print it with defaults filled in and secrets masked.\n" +
			"With --job, show instead where a real Job's events would go, and what would be sent.",
		Example: "  jobherald check --config jobherald.yaml --send\n  jobherald check --config jobherald.yaml --job billing/invoices-29969400",
		Args:    configIsAFlag,
		RunE:    func(command *cobra.Command, _ []string) error { return check(command.Context(), flags, kinds) },
	}
	command.Flags().StringVar(&flags.configPath, "config", "", "config file")
	command.Flags().BoolVar(&flags.send, "send", false, "post a test event to each sink, and to each Slack channel that the file names")
	command.Flags().StringVar(&flags.job, "job", "", "read the Job `NAMESPACE/NAME` and explain its events, without sending them")
	flags.register(command, "namespace of a --job that names none (default: the context's)")
	return command
}

func check(ctx context.Context, flags checkFlags, kinds []sinks.Kind) error {
	switch {
	case flags.configPath == "":
		return errors.New("name the file to check with --config")
	case flags.send && flags.job != "":
		return errors.New("--job sends nothing, and --send only a test event; use one at a time")
	}
	// Stdout holds the config alone, so a console sink's test event goes to stderr.
	log := newLogger(formatText, slog.LevelInfo)
	cfg, dispatcher, err := sinks.Load(flags.configPath, sinks.Options{Kinds: kinds, Log: log, Stdout: os.Stderr})
	if err != nil {
		return exitWith(exitUsage, err)
	}
	defer dispatcher.Close()
	if flags.job != "" {
		return explainJob(ctx, flags, cfg, dispatcher, log)
	}
	encoder := yaml.NewEncoder(os.Stdout)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(cfg), encoder.Close()); err != nil || !flags.send {
		return exitWith(exitFailed, err)
	}
	return exitWith(exitFailed, sendTest(ctx, cfg, dispatcher))
}

func sendTest(ctx context.Context, cfg *config.Config, dispatcher *sinks.Dispatcher) error {
	test := event.New("test_"+rand.Text(), event.CheckTest, time.Now(), event.Data{
		Cluster: cfg.Cluster,
		Summary: "This is a test event from jobherald check, for cluster " + cfg.Cluster,
	})
	failures, err := dispatcher.Probe(ctx, test)
	if err != nil {
		return err
	}
	for _, to := range dispatcher.Explain(sinks.Delivery{Event: test}) {
		outcome := "ok"
		switch failure := failures[to.Sink]; {
		case failure != nil:
			outcome = "FAILED: " + failure.Error()
		case to.WhyNot != "":
			outcome = "not tried: " + to.WhyNot
		case to.Where != "":
			outcome += ", to " + to.Where
		}
		fmt.Fprintf(os.Stderr, "sink %s: %s\n", to.Sink, printable(outcome))
	}
	if len(failures) > 0 {
		return fmt.Errorf("%d of %s did not take the test event", len(failures), plural(len(cfg.Sinks), "sink"))
	}
	return nil
}
