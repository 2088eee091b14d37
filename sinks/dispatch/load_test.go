package dispatch_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/alertsim"
	"github.com/jobherald/jobherald/watcher/event"
)

// scriptedKinds add each sink that they make to made.
func scriptedKinds(made *[]*scripted, names ...string) (kinds []sinks.Kind) {
	for _, name := range names {
		kinds = append(kinds, sinks.Kind{Name: name, New: func(sinks.Setup) sinks.Sink {
			*made = append(*made, &scripted{})
			return (*made)[len(*made)-1]
		}})
	}
	return kinds
}

func TestARefusedReloadClosesTheSinksThatItMadeAndNoOther(t *testing.T) {
	for _, file := range []string{
		"sinks: [{name: a, scripted: {}}, {name: b, scripted: {}}, {name: c, scripted: {version: many}}]",
		"{clustr: a, sinks: [{name: a, scripted: {version: 2}}]}",
		"sinks: [{name: a, scripted: {}, console: {}}]",
		"sinks: []",
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newHarness(t, "name: a").run()
			h.must(os.WriteFile(h.path, []byte(file), 0o600))
			if _, err := h.Reload(t.Context()); err == nil || len(h.sinks) < 2 {
				t.Fatalf("%s gave %v, and there are %d sinks", file, err, len(h.sinks))
			}
			for i, sink := range h.sinks {
				if sink.isClosed() != (i > 0) {
					t.Errorf("%s: closed is %t for sink %d", file, sink.isClosed(), i)
				}
			}
		})
	}
}

func TestALoadThatFailsClosesItsSinks(t *testing.T) {
	const good = "sinks: [{name: a, console: {}}]\n"
	taken := prometheus.NewRegistry()
	taken.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "jobherald_queue_depth"}))
	for file, metrics := range map[string]prometheus.Registerer{good + "clustr: a": nil, good: taken} {
		synctest.Test(t, func(t *testing.T) {
			var made []*scripted
			_, _, err := dispatch.Load(testkit.File(t, file), dispatch.Options{Kinds: scriptedKinds(&made, "console"), Metrics: metrics})
			if err == nil || !made[0].isClosed() {
				t.Errorf("%s gave %v, and closed is %t", file, err, made[0].isClosed())
			}
		})
	}
}

func TestASinkThatWasLeftHalfMadeCannotCrashTheLoad(t *testing.T) {
	type halfMade struct {
		sinks.Sink
		io.Closer
	}
	kind := sinks.Kind{Name: "own", New: func(setup sinks.Setup) sinks.Sink {
		setup.Block.Errorf("url", "is missing")
		return halfMade{}
	}}
	_, _, err := dispatch.Load(testkit.File(t, "sinks: [{name: a, own: {}}]"), dispatch.Options{Kinds: []sinks.Kind{kind}})
	if err == nil || !strings.HasSuffix(err.Error(), "own.url: is missing") {
		t.Errorf("got %v", err)
	}
}

func TestTheSinkOfAHistoryFileGetsTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made []*scripted
		start := func(historyFile string, before *harness) *harness {
			h := &harness{TB: t}
			var err error
			h.config, h.Dispatcher, err = dispatch.Load("", dispatch.Options{
				Kinds: scriptedKinds(&made, "console", "history"), Config: config.Options{HistoryFile: historyFile},
			})
			h.must(err)
			if before != nil {
				h.must(h.RestoreFrom(before.Undelivered()))
			}
			h.sinks, h.watcher = made, alertsim.New("", h.Dispatcher)
			t.Cleanup(h.watcher.Stop)
			return h
		}
		file := filepath.Join(t.TempDir(), "history.db")
		with := start(file, nil)
		with.accept("job", event.JobStarted)
		without := start("", with)
		without.accept("job", event.JobFailed)
		again := start(file, without).run()
		again.wantTaken(len(made)-1, "job-started", "job-failed")
	})
}

func TestAConsoleThatTheFileComesToNameIsASinkLikeAnyOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t).run()
		h.must(os.WriteFile(h.path, []byte("sinks: [{name: console, console: {}}, {name: pager, scripted: {}}]"), 0o600))
		_, err := h.Reload(t.Context())
		h.must(err)
		h.write()
		if _, err := h.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "no sink") {
			t.Errorf("a file that was cut short gave %v", err)
		}
	})
}
