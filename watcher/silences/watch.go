package silences

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// A watch that has silently gone is replaced this soon.
	watchTime = 5 * time.Minute
	// An informer backs off for up to 30 s, during which a new silence would not hold.
	retryPause   = 2 * time.Second
	refusedPause = 10 * time.Second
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
	version string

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
		w.running.Go(func() { w.run(ctx, sync.OnceFunc(func() { close(tried) })) })
		select {
		case <-tried:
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

// Failure returns why the ConfigMap cannot be watched, and since when. It is no failure while no sink needs the silences.
func (w *Watcher) Failure() (since time.Time, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.isNeeded || !apierrors.IsForbidden(w.failure) && time.Since(w.failingSince) < failureGrace {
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

func (w *Watcher) run(ctx context.Context, tried func()) {
	for {
		err := w.listAndWatch(ctx, tried)
		if err != nil && ctx.Err() == nil {
			w.noteHealth(err)
		}
		tried()
		pause := retryPause
		if apierrors.IsForbidden(err) {
			pause = refusedPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (w *Watcher) listAndWatch(ctx context.Context, watching func()) error {
	ctx, cancel := context.WithTimeout(ctx, watchTime+time.Minute)
	defer cancel()
	// With this selector, a Role that names the one ConfigMap is enough.
	opts := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", w.store.name).String()}
	listing, stopListing := context.WithTimeout(ctx, requestTime)
	defer stopListing()
	list, err := w.store.configMaps.List(listing, opts)
	if err != nil {
		return err
	}
	present := &corev1.ConfigMap{}
	if len(list.Items) > 0 {
		present = &list.Items[0]
	}
	w.apply(present)

	opts.ResourceVersion, opts.TimeoutSeconds = list.ResourceVersion, new(int64(watchTime/time.Second))
	stream, err := w.store.configMaps.Watch(ctx, opts)
	if err != nil {
		return err
	}
	defer stream.Stop()
	w.noteHealth(nil)
	watching()
	for change := range stream.ResultChan() {
		configMap, isObject := change.Object.(*corev1.ConfigMap)
		switch {
		case !isObject: // the next list tells whether the trouble lasts
			return nil
		case change.Type == watch.Deleted:
			w.apply(&corev1.ConfigMap{})
		default:
			w.apply(configMap)
		}
	}
	return nil
}

func (w *Watcher) apply(configMap *corev1.ConfigMap) {
	if configMap.ResourceVersion == w.version {
		return
	}
	w.version = configMap.ResourceVersion
	silences, problems := decodeAll(configMap.Data)
	for _, problem := range problems {
		w.log.Warn("a silence cannot be read", "configmap", w.store.name, "err", problem)
	}
	w.update(func() { w.added = silences })
	w.log.Info("silences changed", "inForce", len(silences))
}
