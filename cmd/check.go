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

func newCheck(kinds []sinks.Kind) *cobra.Command {
	command := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Validate a config file, and try its sinks",
		Long:  "Validate a config file without a cluster, and print it with defaults filled in and secrets masked.",
		Args:  configIsAFlag,
	}
	configPath := command.Flags().String("config", "", "config file")
	send := command.Flags().Bool("send", false, "post a test event to each sink")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *configPath == "" {
			return errors.New("name the file to check with --config")
		}
		// Stdout holds the config alone, so a console sink's test event goes to stderr.
		opts := sinks.Options{Kinds: kinds, Log: newLogger(formatText, slog.LevelInfo), Stdout: os.Stderr}
		cfg, dispatcher, err := sinks.Load(*configPath, opts)
		if err != nil {
			return exitWith(exitUsage, err)
		}
		defer dispatcher.Close()
		encoder := yaml.NewEncoder(os.Stdout)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(cfg), encoder.Close()); err != nil || !*send {
			return exitWith(exitFailed, err)
		}
		return exitWith(exitFailed, sendTest(command.Context(), cfg, dispatcher))
	}
	return command
}

func sendTest(ctx context.Context, cfg *config.Config, dispatcher *sinks.Dispatcher) error {
	failures, err := dispatcher.Probe(ctx, event.New("test_"+rand.Text(), event.CheckTest, time.Now(), event.Data{
		Cluster: cfg.Cluster,
		Summary: "This is a test event from jobherald check, for cluster " + cfg.Cluster,
	}))
	if err != nil {
		return err
	}
	for _, sink := range cfg.Sinks {
		if failure := failures[sink.Name]; failure != nil {
			fmt.Fprintf(os.Stderr, "sink %s: FAILED: %s\n", sink.Name, printable(failure.Error()))
		} else {
			fmt.Fprintf(os.Stderr, "sink %s: ok\n", sink.Name)
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%d of %s did not take the test event", len(failures), plural(len(cfg.Sinks), "sink"))
	}
	return nil
}
