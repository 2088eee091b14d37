package dispatch_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/event"
)

const pausedMetric = "jobherald_sink_paused_seconds"

// pause has the first sink answer one event with Retry-After, and then work.
func (h *harness) pause(retryAfter time.Duration) {
	h.sinks[0].fail(&sinks.Error{RetryAfter: retryAfter, Err: errDown})
	h.accept("job", event.JobFailed)
	synctest.Wait()
	h.sinks[0].set(nil)
}

func TestALongRetryAfterIsCappedAndShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.pause(24 * time.Hour)
		if left, metric := time.Until(h.firstStatus().PausedUntil), h.metricsOf(0)[pausedMetric]; left != 10*time.Minute || metric != 600 {
			t.Errorf("the status shows %s, and the metric %d", left, metric)
		}
		if !strings.Contains(h.log.String(), "retryAfter=24h0m0s pause=10m0s") {
			t.Errorf("the log is:\n%s", &h.log)
		}
		time.Sleep(10*time.Minute - time.Second)
		h.wantTaken(0)
		time.Sleep(time.Second)
		h.wantTaken(0, "job-failed")
		if until, metric := h.firstStatus().PausedUntil, h.metricsOf(0)[pausedMetric]; !until.IsZero() || metric != 0 {
			t.Errorf("afterwards the status shows %s, and the metric %d", until, metric)
		}
	})
}

func TestAShortRetryAfterIsOrdinaryBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.pause(5 * time.Second)
		if until := h.firstStatus().PausedUntil; !until.IsZero() || strings.Contains(h.log.String(), "pause") {
			t.Errorf("the status shows %s, and the log is:\n%s", until, &h.log)
		}
	})
}

func TestWhatLiftsAPause(t *testing.T) {
	for name, c := range map[string]struct {
		act   func(h *harness, urlFile string)
		lifts bool
	}{
		"redeliver":                          {func(h *harness, _ string) { h.Redeliver("a") }, true},
		"new settings":                       {func(h *harness, _ string) { h.reload("name: a, scripted: {version: 2}") }, true},
		"a new urlFile":                      {func(h *harness, file string) { h.must(os.WriteFile(file, []byte("new"), 0o600)) }, true},
		"not the same urlFile written again": {func(h *harness, file string) { h.must(os.WriteFile(file, []byte("old"), 0o600)) }, false},
		"not a reload that adds another sink": {func(h *harness, file string) {
			h.reload(fmt.Sprintf("name: a, scripted: {urlFile: %q}", file), "name: b")
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				file := testkit.File(t, "old")
				h := newHarness(t, fmt.Sprintf("name: a, scripted: {urlFile: %q}", file)).run()
				h.pause(time.Hour)
				c.act(h, file)
				time.Sleep(5 * time.Second)
				synctest.Wait()
				status := h.firstStatus()
				if delivered := status.Pending == 0; delivered != c.lifts || status.PausedUntil.IsZero() != c.lifts {
					t.Errorf("the sink is %+v", status)
				}
			})
		})
	}
}
