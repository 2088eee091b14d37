package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

var start = time.Date(2030, time.January, 31, 2, 0, 0, 0, time.UTC)

// harness plays one series to a Store, on a clock of its own, and restarts from the saved state after each step.
type harness struct {
	*testing.T
	rules         alert.Rules
	kind          event.SeriesKind
	hints         event.Hints
	silencedUntil time.Time

	store    *Store
	now      time.Time
	outputs  []Output
	heldBack string

	events, failures int
	ailing           bool
	createdAt        map[string]time.Time
}

func newHarness(t *testing.T, kind event.SeriesKind) *harness {
	return &harness{
		T: t, kind: kind, store: NewStore(nil), now: start, createdAt: map[string]time.Time{},
		rules: alert.Rules{AfterFailures: 1, RepeatAfter: time.Hour, Events: alert.DefaultEvents()},
	}
}

func (h *harness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *harness) policy() Policy {
	return Policy{
		RulesFor:      func(*event.Event, event.Hints) alert.Rules { return h.rules },
		SilencedUntil: func(*event.Event, time.Time) time.Time { return h.silencedUntil },
	}
}

func (h *harness) restart() {
	text, err := json.Marshal(h.store.Pages())
	h.must(err)
	var saved []*States
	h.must(json.Unmarshal(text, &saved))
	for _, page := range saved {
		h.must(page.Check())
	}
	h.store = NewStore(saved)
}

// emit sends one event of the named run, as the watcher would, and the recovery that may follow it.
func (h *harness) emit(run string, eventType event.Type, edits ...func(*event.Data)) {
	recovers := eventType == event.JobSucceeded && h.ailing && h.kind == event.SeriesCronJob
	h.ailing = needsRecovery(eventType) || h.ailing && eventType != event.JobSucceeded
	switch eventType {
	case event.JobFailed:
		h.failures++
	case event.JobSucceeded:
		h.failures = 0
	}
	if h.createdAt[run].IsZero() {
		h.createdAt[run] = h.now
	}
	data := event.Data{Cluster: "prod", Summary: run + " " + eventType.Short(), Series: &event.Series{Kind: h.kind, Name: "work", ConsecutiveFailures: h.failures}}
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
	h.accept(event.New(fmt.Sprint("event-", h.events), eventType, h.now, data))
	if recovers {
		h.emit(run, event.CronJobRecovered)
	}
}

func (h *harness) accept(e event.Event) {
	out, err := h.store.OnEvent(h.policy(), Input{Event: &e, Hints: h.hints, Wanted: h.rules.Lists(&e)}, h.now)
	h.must(err)
	h.outputs, h.heldBack = append(h.outputs, out.Outputs...), out.HeldBack
	h.restart()
}

// wait moves the clock from one timer to the next.
func (h *harness) wait(d time.Duration) {
	for end := h.now.Add(d); ; {
		h.outputs = append(h.outputs, h.store.OnTimer(h.policy(), h.now).Outputs...)
		if h.now.Equal(end) {
			h.restart()
			return
		}
		if !h.store.NextDue().After(h.now) {
			h.Fatalf("a timer is still due at %s", h.now)
		}
		h.now = clock.Earlier(end, h.store.NextDue())
	}
}

// play has one run for each letter, F for one that fails and S for one that succeeds.
func (h *harness) play(runs string, every time.Duration) {
	for _, letter := range runs {
		h.emit(fmt.Sprint("run-", h.events), map[rune]event.Type{'F': event.JobFailed, 'S': event.JobSucceeded}[letter])
		h.wait(every)
	}
}

// want compares what has been told since it was last called. A notification reads like "open job.failed 2/3 at 2m0s".
func (h *harness) want(want ...string) {
	h.Helper()
	var got []string
	for _, n := range h.outputs {
		text := fmt.Sprint(n.Action, " ", n.Event.Type.Short())
		if n.Flapping != nil {
			text += fmt.Sprintf(" %d/%d", n.Flapping.Failures, n.Flapping.Runs)
		}
		got = append(got, fmt.Sprint(text, " at ", n.At.Sub(start)))
	}
	if !slices.Equal(got, want) {
		h.Errorf("told:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	h.outputs = nil
}

func (h *harness) wantForgotten() {
	h.Helper()
	if h.store.Len() > 0 {
		h.Errorf("it remembers %+v", *h.store.Pages()[0])
	}
}

func because(reason string) func(*event.Data) { return func(d *event.Data) { d.Reason = reason } }

func deleted(d *event.Data) { d.CronJob.Deleted = true }

func tooQuick(d *event.Data) { d.Anomaly = event.AnomalyFast }

func harmless(d *event.Data) { d.Severity = event.SeverityInfo }
