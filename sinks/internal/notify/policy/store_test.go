package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

func (h *harness) failOneOff(name, summary string) Outcome {
	e := event.New(name, event.JobFailed, h.now, event.Data{
		Summary: summary, Job: &event.Job{Namespace: "ns", Name: name, UID: name}, Series: &event.Series{Kind: event.SeriesJob, Name: name},
	})
	out, err := h.store.OnEvent(h.policy(), Input{Event: &e, Wanted: true}, h.now)
	h.must(err)
	return out
}

func TestAtTheLimitOneOffJobsExpireFirst(t *testing.T) {
	for name, c := range map[string]struct{ jobs, summaryBytes int }{"of states": {maxStates + 500, 1}, "of bytes": {300, 50_000}} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, event.SeriesCronJob)
			h.emit("a", event.JobFailed)
			open := 1
			for i := range c.jobs {
				for _, n := range h.failOneOff(fmt.Sprint("job-", i), strings.Repeat("x", c.summaryBytes)).Outputs {
					open += map[alert.Action]int{alert.Open: +1, alert.Expire: -1}[n.Action]
				}
			}
			_, hasCronJob := h.store.states.Get("ns/work")
			if open != h.store.Len() || open > min(maxStates, c.jobs) || h.store.states.Size() > maxBytes || !hasCronJob {
				t.Errorf("the sink has %d alerts open, and the store %d in %d bytes", open, h.store.Len(), h.store.states.Size())
			}
		})
	}
}

func TestAChangeHasOnePageSavedAgain(t *testing.T) {
	h := newHarness(t, event.SeriesJob)
	for i := range 2000 {
		h.failOneOff(fmt.Sprint("job-", i), "")
	}
	h.restart()
	before := h.store.Pages()
	h.failOneOff("job-7", "again")
	changed := slices.DeleteFunc(h.store.Pages(), func(s *States) bool { return slices.Contains(before, s) })
	if len(before) < 4 || len(changed) != 1 {
		t.Errorf("%d of %d pages changed", len(changed), len(before))
	}
}

func TestALogIsKeptOnlyUntilItIsTold(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	h.silencedUntil = start.Add(day)
	h.emit("a", event.JobFailed, func(d *event.Data) { d.Cause = &event.Cause{LogTail: "the log"} })
	h.wait(day)
	saved, err := json.Marshal(h.store.Pages())
	h.must(err)
	if h.outputs[0].Event.Data.Cause.LogTail != "the log" || strings.Contains(string(saved), "the log") {
		t.Errorf("it told %+v, and saved %s", h.outputs[0].Event.Data.Cause, saved)
	}
}

func TestAStateThatThePolicyCannotHaveWrittenIsRefused(t *testing.T) {
	for _, text := range []string{`"troubles":[{}]`, `"told":{}`, `"ending":{}`, `"troubles":[{"event":{},"isTold":true}]`} {
		var saved States
		if err := json.Unmarshal([]byte(`{"ns/a":{"expiresAt":"2030-01-01T00:00:00Z",`+text+`}}`), &saved); err != nil {
			t.Fatal(err)
		}
		if err := saved.Check(); err == nil || !strings.Contains(err.Error(), "ns/a") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
