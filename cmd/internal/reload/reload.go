// Package reload watches the config file, and has it put in force when it changes.
//
// It may import config, and no other package of cmd.
package reload

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
)

const (
	// The file is polled, which works alike for an edit, a rename, a swapped symlink and any file system.
	reloadPoll = 500 * time.Millisecond
	// A bad file is tried again this often: what it lacks may be a secret file that is mounted later.
	reloadRetry = 10 * time.Second
	// Loading refuses a larger file.
	maxPolledBytes = 2 << 20
)

// Reloader puts the config file in force when it changes, and on SIGHUP.
type Reloader struct {
	path       string
	log        *slog.Logger
	hangups    chan os.Signal
	successful prometheus.Gauge
	total      *prometheus.CounterVec

	tried   []byte // the content that was last loaded or refused
	triedAt time.Time
	problem error // with that content

	refusedAt atomic.Pointer[time.Time]
}

// New must come before the first load, so that no change after it is missed, and no SIGHUP ends the process.
func New(path string, log *slog.Logger, metrics prometheus.Registerer) *Reloader {
	r := &Reloader{
		path: path, log: log, hangups: make(chan os.Signal, 1),
		successful: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "jobherald_config_last_reload_successful", Help: "0 while the config file is bad, and an earlier one is in force.",
		}),
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "jobherald_config_reloads_total", Help: "Reloads of the config file.",
		}, []string{"result"}),
	}
	r.successful.Set(1)
	r.total.WithLabelValues("success")
	r.total.WithLabelValues("failure")
	metrics.MustRegister(r.successful, r.total)
	signal.Notify(r.hangups, syscall.SIGHUP)
	r.tried, _ = r.read() // the load reports what is wrong
	return r
}

// Close stops listening for SIGHUP.
func (r *Reloader) Close() { signal.Stop(r.hangups) }

// RefusedAt returns the time since which the file has been bad, or zero. Any goroutine may call it.
func (r *Reloader) RefusedAt() time.Time {
	if at := r.refusedAt.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// Run reloads until ctx ends. started is the config that the daemon started with, before flags changed it.
// load reads the file and puts it in force, or fails and at most takes access to the API away.
func (r *Reloader) Run(ctx context.Context, started config.Config, load func() (*config.Config, error)) {
	if r.path == "" {
		return
	}
	poll := time.NewTicker(reloadPoll)
	defer poll.Stop()
	for previous := r.tried; ; {
		signalled := false
		select {
		case <-ctx.Done():
			return
		case <-r.hangups:
			signalled = true
		case <-poll.C:
		}
		content, err := r.read()
		// A file that differs from the last poll may be half written.
		isStable, changed := bytes.Equal(content, previous), !bytes.Equal(content, r.tried)
		previous = content
		isRetryDue := r.problem != nil && time.Since(r.triedAt) >= reloadRetry
		isWorthTrying := isStable && (changed || isRetryDue)
		if !signalled && !isWorthTrying {
			continue
		}
		var cfg *config.Config
		if err == nil {
			cfg, err = load()
		}
		if err == nil {
			r.succeeded(cfg, started)
		} else if signalled || changed {
			r.failed(err)
		}
		r.tried, r.triedAt, r.problem = content, time.Now(), err
	}
}

func (r *Reloader) read() ([]byte, error) {
	if info, err := os.Stat(r.path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is no regular file, and so cannot be read again")
	}
	file, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPolledBytes))
	// The dispatcher refuses any file that leaves no sink. This names the commonest cause.
	if err == nil && len(bytes.TrimSpace(content)) == 0 {
		err = errors.New("it is empty")
	}
	return content, err
}

func (r *Reloader) failed(err error) {
	r.log.Error("config not reloaded; the one before stays in force", "file", r.path, "err", err)
	r.refusedAt.CompareAndSwap(nil, new(time.Now()))
	r.successful.Set(0)
	r.total.WithLabelValues("failure").Inc()
}

func (r *Reloader) succeeded(cfg *config.Config, started config.Config) {
	r.log.Info("config reloaded", "sinks", SinkNames(cfg))
	started.Sinks, started.Silences = cfg.Sinks, cfg.Silences
	if started.API != nil && cfg.API != nil {
		api := *cfg.API
		api.Listen = started.API.Listen
		started.API = &api
	}
	keys := differences("", reflect.ValueOf(started), reflect.ValueOf(*cfg))
	if len(keys) > 0 {
		r.log.Warn("these changes need a restart: only sinks, silences and access to the API are reloaded", "keys", strings.Join(keys, ","))
	}
	r.refusedAt.Store(nil)
	r.successful.Set(1)
	r.total.WithLabelValues("success").Inc()
}

// differences names the keys at which two settings differ. It compares values and not YAML, which masks secrets.
func differences(key string, a, b reflect.Value) (keys []string) {
	areEmptyLists := a.Kind() == reflect.Slice && a.Len()+b.Len() == 0
	if areEmptyLists || reflect.DeepEqual(a.Interface(), b.Interface()) {
		return nil
	}
	isSection := false
	a, b = reflect.Indirect(a), reflect.Indirect(b)
	if a.Kind() == reflect.Struct && b.IsValid() {
		for field := range a.Type().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
				isSection = true
				keys = append(keys, differences(strings.TrimPrefix(key+"."+name, "."), a.FieldByIndex(field.Index), b.FieldByIndex(field.Index))...)
			}
		}
	}
	if !isSection {
		return []string{key}
	}
	return keys
}

// SinkNames lists the sinks for the log.
func SinkNames(cfg *config.Config) string {
	var names []string
	for _, sink := range cfg.Sinks {
		names = append(names, sink.Name)
	}
	return strings.Join(names, ",")
}
