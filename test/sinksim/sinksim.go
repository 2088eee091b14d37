// Package sinksim runs a dispatcher with one sink on synctest's clock, for tests that span minutes or days.
//
// The sink talks to its server over a real socket. The clock stands still during a request, and time.Sleep moves it on at once.
// Start the server before [Run], and have it close each connection after one request: an idle connection's reader would stop the clock.
package sinksim

import (
	"cmp"
	"context"
	"encoding"
	"fmt"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/watcher/alertsim"
	"github.com/jobherald/jobherald/watcher/event"
)

// Clock shows the simulated time to a server, whose own goroutines see the real one. The zero value is ready for use.
type Clock struct{ now atomic.Int64 }

// Now is the time at which the sink made its latest connection.
func (c *Clock) Now() time.Time { return time.Unix(0, c.now.Load()) }

// follow sets the clock whenever a connection is dialled under the context that it returns, for HTTP or not.
func (c *Clock) follow(ctx context.Context) context.Context {
	set := func(_, _ string) { c.now.Store(time.Now().UnixNano()) }
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectStart: set})
}

// Sink is the config of the one sink, which is named "it".
type Sink struct {
	Kind sinks.Kind
	// Block holds the keys of the kind's block, and Entry those beside it. Both are flow-style YAML without the braces.
	Block, Entry string
	// ExternalURL, if set, is that of an API.
	ExternalURL string
	// File, if set, is the whole config file in their place.
	File string
	// OtherKinds are those of the other sinks in File.
	OtherKinds []sinks.Kind
	// Actor, if set, saves what people ask in place of the watcher.
	Actor event.Actor
}

// World is the leading replica's dispatcher.
type World struct {
	*testing.T
	*dispatch.Dispatcher
	// Watcher makes alerts of the events, and can acknowledge, resolve and silence them.
	Watcher *alertsim.Watcher
	clock   *Clock
	kind    sinks.Kind
	sink    Sink
	path    string
	stop    func()
	metrics *prometheus.Registry
	// isLive means that the clock is the real one.
	isLive bool
}

// Run plays a scenario. The clock may be nil.
func Run(t *testing.T, sink Sink, clock *Clock, scenario func(*World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { (&World{T: t, clock: cmp.Or(clock, &Clock{})}).play(sink, scenario) })
}

// RunLive is Run on the real clock, for a sink that keeps a connection open. Its scenario waits with [World.Until].
func RunLive(t *testing.T, sink Sink, scenario func(*World)) {
	t.Helper()
	(&World{T: t, clock: &Clock{}, isLive: true}).play(sink, scenario)
}

func (w *World) play(sink Sink, scenario func(*World)) {
	w.kind, w.path = sink.Kind, filepath.Join(w.TempDir(), "config.yaml")
	w.configure(sink)
	w.Lead(nil)
	defer w.Stop()
	scenario(w)
}

// idle returns once nothing moves any more, which only the simulated clock can tell.
func (w *World) idle() {
	if !w.isLive {
		synctest.Wait()
	}
}

// Until polls check until it returns nil.
func (w *World) Until(what string, check func() error) {
	w.Helper()
	w.Must(await.Until(w.Context(), what, check))
}

// Context is the test's, with the server's clock following it.
func (w *World) Context() context.Context { return w.clock.follow(w.T.Context()) }

// SkipDays sleeps for so many days, and an hour more.
func (w *World) SkipDays(days int) { time.Sleep(time.Duration(days)*24*time.Hour + time.Hour) }

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *World) configure(sink Sink) {
	w.sink = sink
	entry := fmt.Sprintf("{name: it, %s: {%s}, %s}", w.kind.Name, sink.Block, sink.Entry)
	file := "{cluster: prod, sinks: [" + entry + "]}"
	if sink.ExternalURL != "" {
		file = WithPage(entry, sink.ExternalURL)
	}
	w.Must(os.WriteFile(w.path, []byte(cmp.Or(sink.File, file)), 0o600))
}

type rawPage []byte

func (p rawPage) MarshalBinary() ([]byte, error) { return p, nil }

// Lead starts a new process from saved pages.
func (w *World) Lead(pages [][]byte) {
	w.Helper()
	w.metrics = prometheus.NewRegistry()
	_, dispatcher, err := dispatch.Load(w.path, dispatch.Options{Kinds: append([]sinks.Kind{w.kind, UnusedHistory()}, w.sink.OtherKinds...), Metrics: w.metrics})
	w.Must(err)
	var saved []encoding.BinaryMarshaler
	for _, page := range pages {
		saved = append(saved, rawPage(page))
	}
	w.Must(dispatcher.RestoreFrom(saved))
	if w.Watcher == nil {
		w.Watcher = alertsim.New("prod", dispatcher)
	} else {
		w.Watcher.Lead(dispatcher)
	}
	dispatcher.ActThrough(cmp.Or[event.Actor](w.sink.Actor, w.Watcher))
	if w.isLive {
		w.Cleanup(func() { _ = dispatcher.Close() })
	}
	var running sync.WaitGroup
	term, cancel := context.WithCancel(w.Context())
	running.Go(func() { dispatcher.Run(term) })
	w.Dispatcher, w.stop = dispatcher, func() { cancel(); running.Wait() }
}

// Stop ends the term. Events can still be told, and wait for the next.
func (w *World) Stop() {
	w.idle() // a request that is cut short can leave an idle connection, which would stop the clock
	w.Watcher.Stop()
	w.stop()
}

// Saved returns the pages that a commit would save.
func (w *World) Saved() (pages [][]byte) {
	w.idle()
	for _, page := range w.Undelivered() {
		data, err := page.MarshalBinary()
		w.Must(err)
		pages = append(pages, data)
	}
	return pages
}

// FailOver hands the saved state to a new process.
func (w *World) FailOver() {
	w.Stop()
	w.Lead(w.Saved())
}

// Reconfigure writes the config file and reloads it.
func (w *World) Reconfigure(sink Sink) {
	w.Helper()
	w.idle() // as in Stop
	w.configure(sink)
	_, err := w.Reload(w.Context())
	w.Must(err)
}

// Status is what `jobherald status` would say of the sink.
func (w *World) Status() dispatch.Status {
	w.idle()
	statuses, err := dispatch.Inspect(w.Undelivered())
	w.Must(err)
	return statuses[0]
}

// Tell hands over an event, as the watcher would.
func (w *World) Tell(e event.Event, hints ...event.Hints) {
	w.Watcher.Accept(event.Notice{Event: e, Hints: cmp.Or(hints...)})
}

// Settle waits until every event has been dealt with. It ends the test if that takes ten minutes, or makes a dead letter.
func (w *World) Settle() {
	w.Helper()
	if w.isLive {
		w.Until("an empty queue", func() error { return await.That(w.gauge(pending) == 0, "the sink has %+v", w.Status()) })
	}
	for began := time.Now(); w.gauge(pending) > 0 && time.Since(began) < 10*time.Minute; {
		time.Sleep(max(time.Second, time.Since(began)/2))
	}
	if w.gauge(pending)+w.gauge(deadLetters) > 0 {
		w.Fatalf("the sink is left with %.2000s", fmt.Sprintf("%+v", w.Status()))
	}
}

const pending, deadLetters = "jobherald_queue_depth", "jobherald_dead_letters"

// gauge reads one of the sink's, which unlike Status does not decode the whole saved state.
func (w *World) gauge(name string) float64 {
	w.Helper()
	w.idle()
	families, err := w.metrics.Gather()
	w.Must(err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name && metric.GetLabel()[0].GetValue() == "it" {
				return metric.GetGauge().GetValue()
			}
		}
	}
	w.Fatal("the sink has no gauge ", name)
	return 0
}
