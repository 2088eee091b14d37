package silences

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

const (
	// failureGrace keeps a single request that fails from counting as a problem.
	failureGrace = 5 * time.Second
	// firstReadTime bounds how long a slow API server can hold up the daemon's start.
	firstReadTime = 5 * time.Second
)

// Watcher keeps the marks the same as the config's and the ConfigMap's.
// While it cannot read the ConfigMap, what it last read stays in force.
type Watcher struct {
	store *Store
	log   *slog.Logger

	started sync.Once
	running sync.WaitGroup

	marks atomic.Pointer[status.Marks]

	mu      sync.Mutex
	windows []config.Silence
	added   Contents
	// isNeeded means that the config has a sink for people.
	isNeeded bool
	// watched counts what the watch has brought.
	watched int
	// These two are zero while the watch works.
	failingSince time.Time
	failure      error
}

// NewWatcher makes no request before Configure.
func (s *Store) NewWatcher(log *slog.Logger) *Watcher {
	w := &Watcher{store: s, log: log}
	w.marks.Store(&status.Marks{})
	return w
}

// Marks takes no lock. It returns the same pointer until the windows, the silences or the actions change.
func (w *Watcher) Marks() *status.Marks { return w.marks.Load() }

// Configure puts the config's windows in force. The first call starts the watch, which lasts until ctx ends,
// and returns after the first read, so that no alert gets past a silence.
func (w *Watcher) Configure(ctx context.Context, cfg *config.Config) {
	w.mu.Lock()
	w.isNeeded = slices.ContainsFunc(cfg.Sinks, func(sink config.Sink) bool { return sink.Alerts != nil })
	if len(w.windows)+len(cfg.Silences) > 0 {
		w.windows = cfg.Silences
		w.publish()
	}
	w.mu.Unlock()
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

// publish needs the lock.
func (w *Watcher) publish() {
	w.marks.Store(&status.Marks{Silences: InForce(w.windows, w.added.Silences), Actions: w.added.Actions})
}

// CatchUp reads the ConfigMap now. A new leader needs that, because after an outage the watch may still be waiting to try again.
// It passes over an error: the watch reports that, and alerts must go out all the same.
func (w *Watcher) CatchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstReadTime)
	defer cancel()
	w.mu.Lock()
	before := w.watched
	w.mu.Unlock()
	all, err := w.store.read(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && w.watched == before { // otherwise the watch works, and may know better
		w.putInForce(all)
	}
}

func (w *Watcher) noteChange(data map[string]string) {
	all := decodeAll(data)
	for _, problem := range all.Problems {
		w.log.Warn("a silence cannot be read", "configmap", w.store.name, "err", problem)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watched++
	w.putInForce(all)
}

// putInForce needs the lock.
func (w *Watcher) putInForce(all Contents) {
	if slices.Equal(all.Silences, w.added.Silences) && slices.Equal(all.Actions, w.added.Actions) {
		return
	}
	w.added = all
	w.publish()
	w.log.Info("silences changed", "inForce", len(all.Silences), "actions", len(all.Actions))
}

// Failure returns why the ConfigMap cannot be watched, and since when. Without a sink for people that is only logged, since nobody is paged in vain.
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
		w.log.Warn("cannot read the silences, so `jobherald silence` and `jobherald alert` have no effect; alerts still go out", "err", err)
	case err == nil && w.failure != nil:
		w.failingSince = time.Time{}
		w.log.Info("reading the silences again")
	}
	w.failure = err
}

// Wait returns when the watch has stopped.
func (w *Watcher) Wait() { w.running.Wait() }
