package notify_test

import (
	"context"
	"encoding"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/alertsim"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	day = 24 * time.Hour
	// forEver is longer than any alert takes to expire.
	forEver = 800 * day
)

// harness plays one series through the real store of alerts to a sink for people, on synctest's clock. It restarts from the saved log after each step.
type harness struct {
	*testing.T
	*dispatch.Dispatcher
	watcher  *alertsim.Watcher
	kind     event.SeriesKind
	hints    event.Hints
	alerting extension.Alerting
	path     string
	start    time.Time
	stop     func()

	mu      sync.Mutex
	outputs []extension.Envelope
	// pause is how long the sink takes for a notification.
	pause time.Duration

	events, failures int
	ailing           bool
	succeededAt      time.Time
	createdAt        map[string]time.Time
}

// run takes the keys of the sink's entry beside its name and kind.
func run(t *testing.T, kind event.SeriesKind, entry string, scenario func(*harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &harness{T: t, kind: kind, path: filepath.Join(t.TempDir(), "config.yaml"), start: time.Now(), createdAt: map[string]time.Time{}}
		h.write("name: it, " + entry)
		var err error
		_, h.Dispatcher, err = dispatch.Load(h.path, dispatch.Options{Kinds: []sinks.Kind{{Name: "pager", New: func(sinks.Setup) sinks.Sink { return pager{h} }}}})
		testkit.Must(t, err)
		h.watcher = alertsim.New("prod", h.Dispatcher)
		h.lead()
		defer func() { h.stop() }()
		scenario(h)
	})
}

type pager struct{ h *harness }

func (pager) Send(context.Context, sinks.Delivery) error { return nil }
func (p pager) Alerting() extension.Alerting             { return p.h.alerting }

func (p pager) Notify(_ context.Context, envelope extension.Envelope, _ *extension.Memory) error {
	p.h.mu.Lock()
	p.h.outputs = append(p.h.outputs, envelope)
	pause := p.h.pause
	p.h.mu.Unlock()
	time.Sleep(pause)
	return nil
}

func (h *harness) write(entry string) {
	testkit.Must(h, os.WriteFile(h.path, []byte("cluster: prod\nsinks: [{pager: {}, "+entry+"}]"), 0o600))
}

func (h *harness) reload(entry string) {
	h.write(entry)
	_, err := h.Reload(h.Context())
	testkit.Must(h, err)
}

func (h *harness) lead() {
	var running sync.WaitGroup
	term, cancel := context.WithCancel(h.Context())
	running.Go(func() { h.Dispatcher.Run(term) })
	h.stop = func() {
		synctest.Wait()
		h.watcher.Stop()
		cancel()
		running.Wait()
	}
}

type rawPage []byte

func (p rawPage) MarshalBinary() ([]byte, error) { return p, nil }

func (h *harness) restart() {
	h.stop()
	var pages []encoding.BinaryMarshaler
	for _, page := range testkit.Saved(h, h.Dispatcher) {
		pages = append(pages, rawPage(page))
	}
	testkit.Must(h, h.RestoreFrom(pages))
	h.watcher.Lead(h.Dispatcher)
	h.lead()
}

// emit sends one event of the named run, as the watcher would, and the recovery that may follow it.
func (h *harness) emit(run string, eventType event.Type, edits ...func(*event.Data)) {
	notices := []event.Notice{h.notice(run, eventType, edits...)}
	switch {
	case eventType == event.JobFailed, eventType == event.CronJobMissed, eventType == event.CronJobStale:
		h.ailing = true
	case eventType == event.JobSucceeded && h.ailing && h.kind == event.SeriesCronJob:
		h.ailing, notices = false, append(notices, h.notice("", event.CronJobRecovered))
	}
	h.watcher.Accept(notices...)
	h.restart()
}

func (h *harness) notice(run string, eventType event.Type, edits ...func(*event.Data)) event.Notice {
	switch eventType {
	case event.JobFailed:
		h.failures++
	case event.JobSucceeded:
		h.failures, h.succeededAt = 0, time.Now()
	}
	if h.createdAt[run].IsZero() {
		h.createdAt[run] = time.Now()
	}
	data := event.Data{
		Cluster: "prod", Summary: run + " " + eventType.Short(),
		Series: &event.Series{Kind: h.kind, Name: "work", ConsecutiveFailures: h.failures, LastSuccessAt: h.succeededAt},
	}
	if strings.HasPrefix(eventType.Short(), "job.") {
		data.Job = &event.Job{Namespace: "ns", Name: run, UID: run, CreatedAt: h.createdAt[run]}
	}
	if h.kind == event.SeriesCronJob {
		data.CronJob = &event.CronJob{Namespace: "ns", Name: "work"}
	}
	for _, edit := range edits {
		edit(&data)
	}
	h.events++
	return event.Notice{Event: event.New(fmt.Sprint("event-", h.events), eventType, time.Now(), data), Hints: h.hints}
}

func (h *harness) wait(d time.Duration) {
	time.Sleep(d)
	h.restart()
}

// play has one run for each letter, F for one that fails and S for one that succeeds.
func (h *harness) play(runs string, every time.Duration) {
	for _, letter := range runs {
		h.emit(fmt.Sprint("run-", h.events), map[rune]event.Type{'F': event.JobFailed, 'S': event.JobSucceeded}[letter])
		h.wait(every)
	}
}

// told returns what has been told since it was last called.
func (h *harness) told() (outputs []extension.Envelope) {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	outputs, h.outputs = h.outputs, nil
	return outputs
}

// want compares that with lines such as "open job.failed 2/3 at 2m0s", and returns it.
func (h *harness) want(want ...string) []extension.Envelope {
	h.Helper()
	var got []string
	outputs := h.told()
	for _, n := range outputs {
		text := fmt.Sprint(n.Alert.Action, " ", n.Event.Type.Short())
		if n.Event.Type == event.AlertEnded {
			text += ":" + n.Event.Data.Reason
		}
		if flapping := n.Alert.Flapping; flapping != nil {
			text += fmt.Sprintf(" %d/%d", flapping.Failures, flapping.Runs)
		}
		got = append(got, fmt.Sprint(text, " at ", n.Alert.At.Sub(h.start)))
	}
	if !slices.Equal(got, want) {
		h.Fatalf("told:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return outputs
}

func (h *harness) wantForgotten() {
	h.Helper()
	if saved := testkit.Saved(h, h.Dispatcher); len(saved) > 1 || len(h.watcher.Alerts()) > 0 {
		h.Errorf("it remembers %s", saved)
	}
}

func because(reason string) func(*event.Data) { return func(d *event.Data) { d.Reason = reason } }

func deleted(d *event.Data) { d.CronJob.Deleted = true }

func tooQuick(d *event.Data) { d.Anomaly = event.AnomalyFast }

func harmless(d *event.Data) { d.Severity = event.SeverityInfo }
