package cmd

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher"
)

// gcPercent is half of Go's default. The daemon mostly waits, so a quarter less heap is worth the time.
const gcPercent = 50

func newRun(kinds []sinks.Kind) *cobra.Command {
	var scope scopeFlags
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long: "Run the daemon. Without a config file it watches all namespaces and prints events on standard output.\n" +
			"The file's sinks are reloaded when it changes, and on SIGHUP.",
		Args: configIsAFlag,
	}
	configPath := command.Flags().String("config", "", "config file")
	scope.register(command, "watch only this namespace, and keep the Lease and saved state there unless instance.namespace is set")
	logFormat := addChoice(command, "log-format", "", "auto is text on a terminal, and JSON elsewhere", formatAuto, formatText, formatJSON)
	logLevel := addChoice(command, "log-level", "", "the least severe level that is logged", "info", "debug", "warn", "error")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return run(command.Context(), *configPath, scope, kinds, newLogger(logFormat.value, logLevels[logLevel.value]))
	}
	return command
}

func run(ctx context.Context, configPath string, scope scopeFlags, kinds []sinks.Kind, log *slog.Logger) error {
	signal.Ignore(syscall.SIGPIPE) // a closed stdout is one sink's trouble, and must not end the others

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	server := newServer()
	reloads := newReloader(configPath, log, server.metrics)
	defer reloads.close()
	cfg, dispatcher, err := sinks.Load(configPath, sinks.Options{Kinds: kinds, Log: log, Stdout: os.Stdout, Metrics: server.metrics})
	if err != nil {
		return exitWith(exitUsage, err)
	}
	defer dispatcher.Close()
	asWritten := *cfg
	if err := scope.apply(&cfg.Watch); err != nil {
		return err
	}
	cluster, namespace, err := scope.connect()
	if err != nil {
		return err
	}
	cfg.Instance.Namespace = cmp.Or(cfg.Instance.Namespace, namespace)

	address, err := server.start(ctx, cfg, log)
	if err != nil {
		return exitWith(exitUsage, err)
	}
	defer server.Close()
	log.Info("listening", "address", address, "version", buildInfo().version)
	logConfig(log, cfg)

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { dispatcher.Maintain(ctx) })
	background.Go(func() { reloads.run(ctx, dispatcher, asWritten) })

	opts := watcher.Options{Cluster: cluster, Config: cfg, Log: log, Metrics: server.metrics, Ready: func() { server.ready.Store(true) }}
	return fromWatcher(watcher.Run(ctx, opts, outbox{dispatcher}))
}

// logConfig shows a mistyped namespace or selector, which would otherwise show only as silence.
func logConfig(log *slog.Logger, cfg *config.Config) {
	log.Info("configured", "cluster", cfg.Cluster, "namespaces", cmp.Or(strings.Join(cfg.Watch.Namespaces, ","), "(all)"),
		"excludeNamespaces", strings.Join(cfg.Watch.ExcludeNamespaces, ","), "selector", cfg.Watch.Selector, "sinks", sinkNames(cfg))
}

func sinkNames(cfg *config.Config) string {
	var names []string
	for _, sink := range cfg.Sinks {
		names = append(names, sink.Name)
	}
	return strings.Join(names, ",")
}

// outbox joins the watcher to the dispatcher, which do not know each other.
type outbox struct{ *sinks.Dispatcher }

func (o outbox) Accept(notice watcher.Notice) { o.Dispatcher.Accept(deliveryOf(notice)) }

func deliveryOf(notice watcher.Notice) sinks.Delivery {
	return sinks.Delivery{Event: notice.Event, Hints: sinks.Hints(notice.Hints)}
}
