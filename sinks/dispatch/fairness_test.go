package dispatch_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// acceptIn takes count events whose IDs start with the namespace.
func (h *harness) acceptIn(namespace, callback string, count int, eventType event.Type) {
	for i := range count {
		job := &event.Job{Namespace: namespace, Name: fmt.Sprint("job-", i)}
		data := event.Data{Job: job, Series: &event.Series{Kind: event.SeriesJob, Name: job.Name}}
		h.Accept(event.Notice{Event: event.New(fmt.Sprint(namespace, i), eventType, time.Now(), data), Hints: event.Hints{Callback: callback}})
	}
}

// oneASecond answers as a sink does that keeps to a rate limit, and gets one call at a time.
func oneASecond() func(context.Context, event.Event) error {
	var next time.Time
	return func(context.Context, event.Event) error {
		if time.Now().Before(next) {
			return extension.Wait{Until: next}
		}
		next = time.Now().Add(time.Second)
		return nil
	}
}

func takeASecond(ctx context.Context, _ event.Event) error {
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	return ctx.Err()
}

func TestAQuietNamespaceDoesNotWaitForAnothersBacklog(t *testing.T) {
	for name, outage := range map[string]struct{ before, after time.Duration }{
		"the sink works":         {},
		"the others are retries": {before: 5 * time.Minute},
		"its own is a retry too": {before: 5 * time.Minute, after: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHarness(t, "name: a")
				h.acceptIn("storm", "", 600, event.JobFailed)
				h.sinks[0].fail(errDown)
				h.run()
				time.Sleep(outage.before)
				if outage.after > 0 {
					h.acceptIn("quiet", "", 1, event.JobFailed)
					time.Sleep(outage.after)
				}
				h.sinks[0].set(takeASecond)
				time.Sleep(5 * time.Second)
				if outage.after == 0 {
					h.acceptIn("quiet", "", 1, event.JobFailed)
				}
				time.Sleep(2 * time.Second)
				if _, taken := h.sinks[0].seen(); !slices.Contains(taken, "quiet0") {
					t.Errorf("the sink has taken only %v", taken)
				}
			})
		})
	}
}

func TestTurnsAtAPacedSinkGoRoundTheNamespaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, batched: {}")
		h.sinks[0].set(oneASecond())
		h.acceptIn("a", "", 600, event.JobFailed)
		h.acceptIn("b", "", 600, event.JobFailed)
		h.run()
		time.Sleep(3500 * time.Millisecond)
		h.acceptIn("quiet", "", 2, event.JobFailed)
		time.Sleep(5 * time.Second)
		h.wantTaken(0, "a0", "b0", "a1", "b1", "quiet0", "a2", "b2", "quiet1", "a3")
	})
}

func TestABatchGoesRoundTheNamespaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, batched: {}")
		h.acceptIn("storm", "", 600, event.JobFailed)
		h.acceptIn("quiet", "", 2, event.JobFailed)
		if _, taken := h.run().sinks[0].seen(); len(taken) != 602 || strings.Join(taken[:5], " ") != "storm0 quiet0 storm1 quiet1 storm2" {
			t.Errorf("the sink took %v", taken)
		}
	})
}

func TestAtTheLimitTheNamespaceThatHoldsMostLosesEvents(t *testing.T) {
	for name, destinations := range map[string]int{"in the same destination": 1, "spread over many pools": 61} {
		h := newHarnessWithLimit(t, small, withDestinations)
		h.acceptIn("quiet", "0/", 20, event.JobStarted)
		for i := range destinations {
			h.acceptIn("storm", fmt.Sprint(i, "/"), 610/destinations, event.JobFailed)
		}
		h.wantBacklog(0, small.Events, 0, 30)
		if strings.Contains(h.log.String(), "id=quiet") {
			t.Errorf("a storm %s evicted another namespace's events", name)
		}
	}
}

func TestTheDeadLettersOfManyNamespacesLeaveRoomForPendingEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarnessWithLimit(t, small, "name: a")
		h.sinks[0].fail(&sinks.Error{Class: sinks.Rejected})
		for i := range small.Events / 2 {
			h.acceptIn(fmt.Sprint("dead", i, "-"), "", 2, event.JobFailed)
		}
		h.run().sinks[0].seen()
		h.sinks[0].set(hang)
		h.acceptIn("quiet", "", 10, event.JobStarted)
		h.wantBacklog(0, 10, small.Events-10, 10)
	})
}
