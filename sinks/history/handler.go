package history

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/actions"
	"github.com/jobherald/jobherald/sinks/history/internal/api"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/web"
	"github.com/jobherald/jobherald/watcher/event"
)

// HandlerOptions are what a [Handler] needs beside the config.
type HandlerOptions struct {
	// Connect gives the cluster that reviews tokens. It is called only for api.kubernetes.
	Connect func() (*rest.Config, error)
	// Actor saves what callers do to the alerts of the config's cluster and instance. Without one, they are told the command to run.
	Actor event.Actor
	// ReadOnly neither creates nor migrates the database.
	ReadOnly bool
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

// Handler serves the API and the page from the database of a config's history sink.
type Handler struct {
	opts     HandlerOptions
	cluster  string
	instance config.Instance
	counted  http.Handler
	site     atomic.Pointer[site]
}

// database is what outlasts a reload that leaves the history sink's settings alone.
type database struct {
	settings *config.Block
	store    *store.Store
	gate     *auth.Gate
}

// NewHandler takes a config that has an API. It does not wait for the database.
func NewHandler(cfg *config.Config, opts HandlerOptions) (*Handler, error) {
	if cfg.API == nil {
		return nil, errors.New("the config has no api block")
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.Connect == nil {
		opts.Connect = rest.InClusterConfig
	}
	h := &Handler{opts: opts, cluster: cfg.Cluster, instance: cfg.Instance}
	if err := h.Configure(cfg); err != nil {
		return nil, err
	}
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "jobherald_api_requests_total", Help: "Requests to the API and the page that have ended.",
	}, []string{"code"})
	open := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "jobherald_api_open_requests", Help: "Waits and streams that are open.",
	}, func() float64 { return float64(h.site.Load().gate.Open()) })
	h.counted = promhttp.InstrumentHandlerCounter(requests, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.site.Load().ServeHTTP(w, r)
	}))
	if opts.Metrics == nil {
		return h, nil
	}
	return h, errors.Join(opts.Metrics.Register(requests), opts.Metrics.Register(open))
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.counted.ServeHTTP(w, r) }

// UnusableTokens counts the config's tokens that let nobody in, such as one whose file is empty.
func (h *Handler) UnusableTokens() int { return h.site.Load().gate.UnusableTokens() }

// Configure puts a reloaded config in force. One without an API lets nobody in. Calls must not overlap.
func (h *Handler) Configure(cfg *config.Config) error {
	before := h.site.Load()
	if cfg.API == nil {
		before.gate.Configure(&config.API{})
		return nil
	}
	external, err := url.Parse(cfg.API.ExternalURL)
	if err != nil {
		return err
	}
	// A config with an API has exactly one history sink.
	block := cfg.Sinks[slices.IndexFunc(cfg.Sinks, func(sink config.Sink) bool { return sink.Block.Kind() == Kind().Name })].Block
	var db *database
	if before != nil {
		db = before.database
		db.gate.Configure(cfg.API) // whatever else fails, a revoked token is out
	}
	if db == nil || !db.settings.Equal(block) {
		db, err = h.open(block)
		if err != nil {
			return err
		}
		db.gate.Configure(cfg.API)
	}
	db.gate.UnusableTokens() // the log names them before any request comes
	acting := &actions.Service{Store: db.store, Actor: h.opts.Actor, Cluster: h.cluster, Instance: h.instance, Log: h.opts.Log}
	h.site.Store(&site{
		database: db, external: external, isAnonymous: cfg.API.Anonymous, sameOrigin: sameOriginAs(external),
		api:  api.New(api.Options{Store: db.store, Gate: db.gate, Actions: acting, Prefix: external.Path, Log: h.opts.Log}),
		page: web.New(web.Options{Store: db.store, Gate: db.gate, Actions: acting, Prefix: external.EscapedPath(), Log: h.opts.Log}),
	})
	if before != nil && before.database != db {
		return before.close()
	}
	return nil
}

func (h *Handler) open(block *config.Block) (*database, error) {
	options := optionsOf(block, h.opts.Log)
	options.ReadOnly = h.opts.ReadOnly
	opened, err := store.New(options)
	if err != nil {
		return nil, err
	}
	return &database{block, opened, auth.New(auth.Options{Cluster: h.cluster, Connect: h.opts.Connect, Store: opened, Log: h.opts.Log})}, nil
}

// Ping reports whether the database can be read. Its error says what to do.
func (h *Handler) Ping(ctx context.Context) error { return h.site.Load().store.Ping(ctx) }

// Close ends the open waits and streams, and the connections to the database.
func (h *Handler) Close() error { return h.site.Load().close() }

func (d *database) close() error {
	d.gate.Close()
	return d.store.Close()
}
