package cmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/jobherald/jobherald/config"
)

// server answers probes and scrapes.
type server struct {
	http.Server
	routes  *http.ServeMux
	metrics *prometheus.Registry
	ready   atomic.Bool
}

func newServer() *server {
	s := &server{metrics: prometheus.NewRegistry()}
	build := buildInfo()
	info := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "jobherald_build_info", Help: "Always 1; its labels describe this build.",
		ConstLabels: prometheus.Labels{"version": build.version, "revision": build.revision, "goversion": build.goVersion},
	})
	info.Set(1)
	s.metrics.MustRegister(info, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	// Neither probe depends on a sink, or on the API server staying up: a restart would help with neither.
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	s.routes, s.Handler, s.ReadHeaderTimeout = routes, routes, 10*time.Second
	return s
}

// start serves until Close, and returns the address that it got.
func (s *server) start(ctx context.Context, cfg *config.Config, log *slog.Logger) (string, error) {
	if cfg.Pprof {
		s.routes.HandleFunc("GET /debug/pprof/", pprof.Index)
		s.routes.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		s.routes.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return "", fmt.Errorf(`%w; choose another address with "listen" in the config file`, err)
	}
	go func() {
		if err := s.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer serving probes and metrics", "err", err)
		}
	}()
	return listener.Addr().String(), nil
}
