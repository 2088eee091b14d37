package cmd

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
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
)

const (
	// The file is polled, which works alike for an edit, a rename, a swapped symlink and any file system.
	reloadPoll = 500 * time.Millisecond
	// A bad file is tried again this often: what it lacks may be a secret file that is mounted later.
	reloadRetry = 10 * time.Second
	// config.Load refuses a larger file.
	maxPolledBytes = 2 << 20
)

// reloader puts the config file's sinks in force when it changes, and on SIGHUP.
type reloader struct {
	path       string
	log        *slog.Logger
	hangups    chan os.Signal
	successful prometheus.Gauge
	total      *prometheus.CounterVec

	tried   []byte // the content that was last loaded or refused
	triedAt time.Time
	problem error // with that content
}

// newReloader comes before the first load, so that no change after it is missed, and no SIGHUP ends the process.
func newReloader(path string, log *slog.Logger, metrics prometheus.Registerer) *reloader {
	r := &reloader{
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

func (r *reloader) close() { signal.Stop(r.hangups) }

// run takes the config that the daemon started with, as the file had it.
func (r *reloader) run(ctx context.Context, dispatcher *sinks.Dispatcher, started config.Config) {
	if r.path == "" {
		return
	}
	poll := time.NewTicker(reloadPoll)
	defer poll.Stop()
	for previous := r.tried; ; {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-r.hangups:
			asked = true
		case <-poll.C:
		}
		content, err := r.read()
		// A file that differs from the last look may be half written.
		steady, changed := bytes.Equal(content, previous), !bytes.Equal(content, r.tried)
		previous = content
		if !asked && (!steady || !changed && (r.problem == nil || time.Since(r.triedAt) < reloadRetry)) {
			continue
		}
		var cfg *config.Config
		if err == nil {
			cfg, err = dispatcher.Reload(ctx)
		}
		if err == nil {
			r.succeeded(cfg, started)
		} else if asked || changed {
			r.failed(err)
		}
		r.tried, r.triedAt, r.problem = content, time.Now(), err
	}
}

func (r *reloader) read() ([]byte, error) {
	if info, err := os.Stat(r.path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is no regular file, and so cannot be read again")
	}
	file, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPolledBytes))
	// Though valid, it would remove every sink, and is far more likely a write that failed.
	if err == nil && len(bytes.TrimSpace(content)) == 0 {
		err = errors.New("it is empty")
	}
	return content, err
}

func (r *reloader) failed(err error) {
	r.log.Error("config not reloaded; the one before stays in force", "file", r.path, "err", err)
	r.successful.Set(0)
	r.total.WithLabelValues("failure").Inc()
}

func (r *reloader) succeeded(cfg *config.Config, started config.Config) {
	r.log.Info("config reloaded", "sinks", sinkNames(cfg))
	started.Sinks = cfg.Sinks
	if keys := differences("", reflect.ValueOf(started), reflect.ValueOf(*cfg)); len(keys) > 0 {
		r.log.Warn("these changes need a restart: only sinks are reloaded", "keys", strings.Join(keys, ","))
	}
	r.successful.Set(1)
	r.total.WithLabelValues("success").Inc()
}

// differences names the keys at which two settings differ. It compares values and not YAML, which masks secrets.
func differences(key string, a, b reflect.Value) (keys []string) {
	if reflect.DeepEqual(a.Interface(), b.Interface()) || a.Kind() == reflect.Slice && a.Len()+b.Len() == 0 {
		return nil
	}
	isSection := false
	if a, b = reflect.Indirect(a), reflect.Indirect(b); a.Kind() == reflect.Struct && b.IsValid() {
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
