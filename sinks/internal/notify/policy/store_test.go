package alert

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/watcher/event"
)

func (h *harness) failOneOff(name, summary string) Outcome {
	e := event.New(name, event.JobFailed, h.now, event.Data{Summary: summary, Job: &event.Job{Namespace: "ns", Name: name, UID: name}})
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
				for _, n := range h.failOneOff(fmt.Sprint("job-", i), strings.Repeat("x", c.summaryBytes)).Notices {
					open += map[Action]int{Open: +1, Expire: -1}[n.Action]
				}
			}
			if open != h.store.Len() || open > min(maxStates, c.jobs) || h.store.bytes > maxBytes || h.store.byName["ns/work"] == nil {
				t.Errorf("the sink has %d alerts open, and the store %d in %d bytes", open, h.store.Len(), h.store.bytes)
			}
		})
	}
}

func TestAChangeHasOneShardSavedAgain(t *testing.T) {
	h := newHarness(t, event.SeriesJob)
	for i := range 2000 {
		h.failOneOff(fmt.Sprint("job-", i), "")
	}
	h.restart()
	before := h.store.Shards()
	h.failOneOff("job-7", "again")
	changed := slices.DeleteFunc(h.store.Shards(), func(s *Shard) bool { return slices.Contains(before, s) })
	if len(before) < 4 || len(changed) != 1 {
		t.Errorf("%d of %d shards changed", len(changed), len(before))
	}
}

func TestALogIsKeptOnlyUntilItIsTold(t *testing.T) {
	h := newHarness(t, event.SeriesCronJob)
	h.silencedUntil = start.Add(day)
	h.emit("a", event.JobFailed, func(d *event.Data) { d.Cause = &event.Cause{LogTail: "the log"} })
	h.wait(day)
	saved, err := json.Marshal(h.store.Shards())
	h.must(err)
	if h.notices[0].Event.Data.Cause.LogTail != "the log" || strings.Contains(string(saved), "the log") {
		t.Errorf("it told %+v, and saved %s", h.notices[0].Event.Data.Cause, saved)
	}
}

func TestAStateThatThePolicyCannotHaveWrittenIsRefused(t *testing.T) {
	for _, text := range []string{`"troubles":[{}]`, `"told":{}`, `"ending":{}`, `"troubles":[{"event":{},"isTold":true}]`} {
		var saved Shard
		if err := json.Unmarshal([]byte(`{"ns/a":{"expiresAt":"2030-01-01T00:00:00Z",`+text+`}}`), &saved); err != nil {
			t.Fatal(err)
		}
		if err := new(Store).Load(saved); err == nil || !strings.Contains(err.Error(), "ns/a") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
