// Package server serves the daemon's /healthz, /readyz and /metrics.
//
// It may import config, and no other package of cmd.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/jobherald/jobherald/config"
)

// Server answers probes and scrapes.
type Server struct {
	// Metrics is what /metrics serves.
	Metrics *prometheus.Registry

	http   http.Server
	routes *http.ServeMux
	ready  atomic.Bool
}

// New takes the version and revision for jobherald_build_info.
func New(version, revision string) *Server {
	s := &Server{Metrics: prometheus.NewRegistry()}
	info := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "jobherald_build_info", Help: "Always 1; its labels describe this build.",
		ConstLabels: prometheus.Labels{"version": version, "revision": revision, "goversion": runtime.Version()},
	})
	info.Set(1)
	s.Metrics.MustRegister(info, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	// Neither probe depends on a sink, or on the API server staying up: a restart would help with neither.
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	s.routes, s.http.Handler, s.http.ReadHeaderTimeout = routes, routes, 10*time.Second
	return s
}

// SetReady makes /readyz answer 200.
func (s *Server) SetReady() { s.ready.Store(true) }

// Close stops serving.
func (s *Server) Close() error { return s.http.Close() }

// Start serves until Close, and returns the address that it got.
func (s *Server) Start(ctx context.Context, cfg *config.Config, log *slog.Logger) (string, error) {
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
		err := s.http.Serve(listener)
		if !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer serving probes and metrics", "err", err)
		}
	}()
	return listener.Addr().String(), nil
}
