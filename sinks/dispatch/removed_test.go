package dispatch_test

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	grace       = time.Hour
	heldMetric  = "jobherald_removed_sink_events"
	givenUp     = "jobherald_removed_sink_dropped_total"
	choosySink  = `name: a, events: [job.started, job.failed], match: {expr: "data.job.name != 'other'"}`
	anotherSink = "name: b"
)

func TestAReloadThatLeavesNoSinkIsRefused(t *testing.T) {
	for _, file := range []string{"# Our sinks\n", "cluster: prod\n", "sinks:\n", "sinks:\n-", "sinks: []"} {
		synctest.Test(t, func(t *testing.T) {
			h := newHarness(t, "name: a").run()
			h.must(os.WriteFile(h.path, []byte(file), 0o600))
			if _, err := h.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "no sink") {
				t.Fatalf("%q gave %v", file, err)
			}
			h.accept("job", event.JobFailed)
			h.wantTaken(0, "job-failed")
		})
	}
}

func TestAFileThatNeverHadASinkReloadsAndItsConsoleIsNotMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t).run()
		h.reload()
		h.reload("name: a")
		h.accept("job", event.JobFailed)
		if statuses := h.statuses(); len(statuses) != 1 || statuses[0].Name != "a" {
			t.Errorf("the sinks are %+v", statuses)
		}
	})
}

func TestASinkThatComesBackWithinTheGraceLosesNothing(t *testing.T) {
	restart := func(h *harness, entries ...string) *harness {
		next := newHarness(h.TB, entries...)
		next.must(next.RestoreFrom(h.Undelivered()))
		return next.run()
	}
	reload := func(h *harness, entries ...string) *harness {
		h.reload(entries...)
		return h
	}
	for name, steps := range map[string][3]func(*harness, ...string) *harness{
		"reloads": {reload, reload, reload}, "restarts": {restart, restart, restart},
		"a failover between": {reload, restart, reload}, "a restart with it": {reload, reload, restart},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHarness(t, choosySink, anotherSink).run()
				h.sinks[0].fail(errDown)
				h.accept("job", event.JobStarted)
				synctest.Wait()
				h = steps[0](h, anotherSink)
				h.accept("other", event.JobFailed)
				time.Sleep(grace / 2)
				h = steps[1](h, anotherSink)
				h.accept("job", event.JobProgress, event.JobFailed)
				time.Sleep(grace/2 - time.Second)
				if status := h.firstStatus(); !status.Removed || status.Pending != 3 || time.Until(status.HeldUntil) != time.Second {
					t.Errorf("the removed sink is %+v", status)
				}

				h = steps[2](h, anotherSink, choosySink)
				h.wantTaken(len(h.sinks)-1, "job-started", "job-failed")
				time.Sleep(grace)
				if status := h.firstStatus(); status.Removed || !status.HeldUntil.IsZero() || status.Pending+len(status.DeadLetters) != 0 {
					t.Errorf("the sink that is back is %+v", status)
				}
			})
		})
	}
}

func TestAfterTheGraceWhatIsGivenUpIsCountedAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a", "name: b").run()
		h.sinks[0].fail(errDown)
		h.accept("early", event.JobFailed)
		synctest.Wait()
		h.reload("name: b")
		h.accept("held", event.JobStarted, event.JobFailed)
		if got := h.metricsOf(0); got[heldMetric] != 3 || got["jobherald_queue_depth"] != 0 {
			t.Errorf("during the grace the metrics are %v", got)
		}
		time.Sleep(grace)
		synctest.Wait()
		h.accept("late", event.JobFailed)
		synctest.Wait()
		if status := h.firstStatus(); !status.Removed || len(status.DeadLetters) != 1 || status.Pending != 0 {
			t.Errorf("the removed sink is %+v", status)
		}
		if got := h.metricsOf(0); got[heldMetric] != 0 || got[givenUp] != 2 || !strings.Contains(h.log.String(), "sink=a dropped=2 deadLetters=1") {
			t.Errorf("the metrics are %v, and the log is:\n%s", got, &h.log)
		}
		h.reload("name: a", "name: b")
		h.Redeliver("a")
		h.wantTaken(2, "early-failed")
	})
}

func TestDiscardConfirmsARemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a", "name: b").run()
		h.reload("name: b")
		h.accept("held", event.JobStarted, event.JobFailed)
		if discarded := h.Discard("a"); discarded != 2 {
			t.Errorf("%d events were discarded", discarded)
		}
		h.accept("late", event.JobFailed)
		if statuses := h.statuses(); len(statuses) != 1 {
			t.Errorf("the sinks are %+v", statuses)
		}
	})
}

func TestDrainDoesNotWaitForARemovedSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a", "name: b").run()
		h.reload("name: b")
		h.Accept(event.Notice{Event: sample("held", event.JobFailed)})
		began := time.Now()
		h.Drain(t.Context())
		if waited := time.Since(began); waited != 0 {
			t.Errorf("Drain took %s", waited)
		}
	})
}
