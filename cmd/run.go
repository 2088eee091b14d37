package cmd

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/cmd/internal/apiserver"
	"github.com/jobherald/jobherald/cmd/internal/collector"
	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/reload"
	"github.com/jobherald/jobherald/cmd/internal/server"
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/history"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/daemon"
	"github.com/jobherald/jobherald/watcher/silences"
)

const runHelp = `Run the daemon. Without a config file it watches all namespaces, and prints events on standard
output. The file's sinks, silences and API tokens are reloaded when it changes, and on SIGHUP.
The flags -n, -A and -l take the place of watch.namespaces and watch.selector.

Of several replicas with the same config, one holds the Lease and does the work. Outside a
cluster, the Lease and the saved state are in the namespace of your kubeconfig's context.
Each replica serves /healthz, /readyz and /metrics on the address in listen.

On SIGTERM the leader gives its sinks up to 10s to take what is queued, saves the rest, and
releases the Lease, all within a Pod's default 30s. If changes remain unsaved, it says why and
exits with 1. A second signal ends it at once.`

func newRun(kinds []sinks.Kind) *cobra.Command {
	var scope scopeFlags
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long:  runHelp,
		Example: `  jobherald run --config jobherald.yaml
  jobherald run -n billing --history history.db`,
		Args: refuseArgs,
	}
	configPath := command.Flags().String("config", "", "config file")
	scope.register(command, "watch only this namespace, and keep the Lease and saved state there unless instance.namespace is set")
	historyFile := command.Flags().String("history", "", "keep a history in this SQLite `FILE`, served without a token on 127.0.0.1:8081 unless the config has an api block")
	newLog := registerLogFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if command.Flags().Changed("history") && strings.TrimSpace(*historyFile) == "" {
			return errors.New("--history: name a file, such as history.db")
		}
		return run(command.Context(), *configPath, scope, dispatch.Options{Kinds: kinds, Log: newLog(), Config: config.Options{HistoryFile: *historyFile}})
	}
	return command
}

func run(ctx context.Context, configPath string, scope scopeFlags, sinkOptions dispatch.Options) error {
	signal.Ignore(syscall.SIGPIPE) // a closed stdout fails one sink, and must not end the others
	collector.Pace()

	log := sinkOptions.Log
	build := buildInfo()
	endpoints := server.New(build.version, build.revision)
	reloader := reload.New(configPath, log, endpoints.Metrics)
	defer reloader.Close()
	sinkOptions.Stdout, sinkOptions.Metrics = os.Stdout, endpoints.Metrics
	cfg, dispatcher, err := dispatch.Load(configPath, sinkOptions)
	if err != nil {
		return exit.With(exit.Usage, err)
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

	address, err := endpoints.Start(ctx, cfg, log)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	defer endpoints.Close()
	log.Info("listening", "address", address, "version", build.version)
	logConfig(log, cfg)

	store, err := silences.Open(cluster, cfg.Instance)
	if err != nil {
		return exit.FromWatcher(err)
	}
	dispatcher.ActThrough(store)
	api, err := apiserver.Start(ctx, cfg, history.HandlerOptions{
		Connect: func() (*rest.Config, error) { return cluster, nil }, Actor: store, Log: log, Metrics: endpoints.Metrics,
	})
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	defer api.Close()

	silenceWatcher := store.NewWatcher(log)
	defer silenceWatcher.Wait()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { dispatcher.Maintain(ctx) })
	silenceWatcher.Configure(ctx, cfg)
	background.Go(func() {
		reloader.Run(ctx, asWritten, func() (*config.Config, error) {
			cfg, err := dispatcher.Reload(ctx)
			if err != nil {
				api.Restrict(sinkOptions.Config.LoadAccess(configPath))
				return nil, err
			}
			api.Configure(cfg)
			silenceWatcher.Configure(ctx, cfg)
			return cfg, nil
		})
	})

	opts := daemon.Options{
		Options: watcher.Options{Cluster: cluster, Config: cfg, Log: log, Metrics: endpoints.Metrics},
		Ready:   endpoints.SetReady, ConfigRefusedAt: reloader.RefusedAt, SilenceFailure: silenceWatcher.Failure, Marks: silenceWatcher,
	}
	return exit.FromWatcher(daemon.Run(ctx, opts, dispatcher))
}

// logConfig shows a mistyped namespace or selector, which would otherwise show only as silence.
func logConfig(log *slog.Logger, cfg *config.Config) {
	var kinds []string
	for i := range cfg.Watch.Workloads {
		kinds = append(kinds, cfg.Watch.Workloads[i].Type().String())
	}
	log.Info("configured", "cluster", cfg.Cluster, "namespaces", cmp.Or(strings.Join(cfg.Watch.Namespaces, ","), "(all)"),
		"excludeNamespaces", strings.Join(cfg.Watch.ExcludeNamespaces, ","), "selector", cfg.Watch.Selector, "workloads", strings.Join(kinds, ","), "sinks", reload.SinkNames(cfg))
}
