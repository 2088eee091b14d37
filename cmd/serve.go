package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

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
	"github.com/jobherald/jobherald/watcher/silences"
)

const serveHelp = `Serve the API and the page from the database of the config's history sink. Use it in front of a
PostgreSQL database that several clusters write to, or to look into a copy of a SQLite file.

The config can be the daemon's own, and is reloaded in the same way. Its other sinks and its
heartbeat are passed over, with their secrets.

It uses a cluster only with api.kubernetes, --kubeconfig or --context. The keys cluster and instance
must then name the install there, on whose alerts it can act. For any other it offers the command.

It neither creates, migrates nor prunes the database. While that is missing or down, it logs why,
answers 503, and stays ready.`

func newServe() *cobra.Command {
	var cluster clusterFlags
	command := &cobra.Command{
		Use:     "serve --config FILE",
		Short:   "Serve the API and the page from a history, and watch no cluster",
		Long:    serveHelp,
		Example: "  jobherald serve --config jobherald.yaml",
		Args:    refuseArgs,
	}
	configPath := command.Flags().String("config", "", "config file, with an api block and a history sink")
	cluster.registerKubeconfig(command)
	newLog := registerLogFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *configPath == "" {
			return errors.New("name a config file with --config")
		}
		return serve(command.Context(), *configPath, cluster, newLog())
	}
	return command
}

func serve(ctx context.Context, configPath string, cluster clusterFlags, log *slog.Logger) error {
	collector.Pace()
	build := buildInfo()
	endpoints := server.New(build.version, build.revision)
	reloader := reload.New(configPath, log, endpoints.Metrics)
	defer reloader.Close()
	cfg, err := loadForServing(configPath)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	opts := history.HandlerOptions{ReadOnly: true, Log: log, Metrics: endpoints.Metrics, Connect: func() (*rest.Config, error) {
		connection, _, err := cluster.connect()
		return connection, err
	}}
	asWritten := *cfg
	// A kubeconfig that merely lies about may be for another cluster than the config names.
	if cfg.API.Kubernetes || cluster.kubeconfig+cluster.context != "" {
		connection, namespace, err := cluster.connect()
		if err != nil {
			return fmt.Errorf("api.kubernetes, --kubeconfig and --context need a cluster: %w", err)
		}
		cfg.Instance.Namespace = cmp.Or(cfg.Instance.Namespace, namespace)
		if opts.Actor, err = silences.Open(connection, cfg.Instance); err != nil {
			return exit.FromWatcher(err)
		}
	}

	address, err := endpoints.Start(ctx, cfg, log)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	defer endpoints.Close()
	log.Info("listening", "address", address, "version", build.version)
	api, err := apiserver.Start(ctx, cfg, opts)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	defer api.Close()
	endpoints.SetReady()

	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { api.WarnIfUnreadable(ctx) })
	reloader.Run(ctx, asWritten, func() (*config.Config, error) {
		cfg, err := loadForServing(configPath)
		if err != nil {
			api.Restrict(config.Options{}.LoadAccess(configPath))
			return nil, err
		}
		api.Configure(cfg)
		return cfg, nil
	})
	return nil
}

// loadForServing makes the history sink only to have its settings checked.
func loadForServing(path string) (*config.Config, error) {
	cfg, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{history.Kind()}, Config: config.Options{OnlyHistory: true}})
	if err != nil {
		return nil, err
	}
	if cfg.API == nil {
		err = fmt.Errorf(`%s: there is nothing to serve; add an api block, such as api: {listen: "127.0.0.1:8081", anonymous: true}`, path)
	}
	return cfg, errors.Join(err, dispatcher.Close())
}
