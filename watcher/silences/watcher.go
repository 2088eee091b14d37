package silences

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

const (
	// failureGrace keeps a single request that fails from counting as a problem.
	failureGrace = 5 * time.Second
	// firstReadTime bounds how long a slow API server can hold up the daemon's start.
	firstReadTime = 5 * time.Second
)

// Watcher keeps the dispatcher's silences the same as the config's and the ConfigMap's.
// While it cannot read the ConfigMap, what it last read stays in force.
type Watcher struct {
	store *Store
	log   *slog.Logger
	set   func(func(*event.Event, time.Time) time.Time)

	started sync.Once
	running sync.WaitGroup

	mu      sync.Mutex
	windows []config.Silence
	added   []Silence
	// isNeeded means that the config has a sink for people.
	isNeeded bool
	// These two are zero while the watch works.
	failingSince time.Time
	failure      error
}

// NewWatcher makes no request before Configure.
func (s *Store) NewWatcher(log *slog.Logger, set func(func(*event.Event, time.Time) time.Time)) *Watcher {
	return &Watcher{store: s, log: log, set: set}
}

// Configure puts the config's windows in force. The first config with a sink for people starts the watch, which lasts until
// ctx ends. Configure then returns after the first read, so that no event gets past a silence.
func (w *Watcher) Configure(ctx context.Context, cfg *config.Config) {
	isNeeded := slices.ContainsFunc(cfg.Sinks, func(sink config.Sink) bool { return sink.Alerts != nil })
	w.update(func() { w.windows, w.isNeeded = cfg.Silences, isNeeded })
	if !isNeeded {
		return
	}
	w.started.Do(func() {
		tried := make(chan struct{})
		handler := &handler{watcher: w, tried: sync.OnceFunc(func() { close(tried) })}
		w.running.Go(func() { feed.Run(ctx, w.store.source(), "", handler) })
		select {
		case <-tried:
		case <-ctx.Done():
		case <-time.After(firstReadTime):
		}
	})
}

func (w *Watcher) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.set(Combine(w.windows, w.added))
}

func (w *Watcher) putInForce(data map[string]string) {
	silences, problems := decodeAll(data)
	for _, problem := range problems {
		w.log.Warn("a silence cannot be read", "configmap", w.store.name, "err", problem)
	}
	w.update(func() { w.added = silences })
	w.log.Info("silences changed", "inForce", len(silences))
}

// Failure returns why the ConfigMap cannot be watched, and since when. It is no failure while no sink needs the silences.
func (w *Watcher) Failure() (since time.Time, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	mayPass := !apierrors.IsForbidden(w.failure) && time.Since(w.failingSince) < failureGrace
	if !w.isNeeded || mayPass {
		return time.Time{}, nil
	}
	return w.failingSince, w.failure
}

// noteHealth is given nil when the watch is open.
func (w *Watcher) noteHealth(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	err = w.store.explain(err, "list,watch")
	switch {
	case err != nil && w.failure == nil:
		w.failingSince = time.Now()
		w.log.Warn("cannot read the silences, so `jobherald silence` has no effect; alerts still go out", "err", err)
	case err == nil && w.failure != nil:
		w.failingSince = time.Time{}
		w.log.Info("reading the silences again")
	}
	w.failure = err
}

// Wait returns when the watch has stopped.
func (w *Watcher) Wait() { w.running.Wait() }
