package dispatch_test

import (
	"bytes"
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

const withDestinations = "name: a, addressed: {}"

// addressed takes a callback for "POOL/DESTINATION".
type addressed struct{ *scripted }

func (addressed) Address(envelope extension.Envelope) (extension.Address, error) {
	pool, destination, _ := strings.Cut(envelope.Hints.Callback, "/")
	return extension.Address{Pool: pool, Destination: destination, Lane: envelope.Event.Subject + " " + envelope.Hints.Callback}, nil
}

func (h *harness) acceptFor(callback, job string, eventType event.Type) {
	h.Accept(event.Notice{Event: sample(job, eventType), Hints: event.Hints{Callback: callback}})
}

func TestADeadDestinationDelaysNoOther(t *testing.T) {
	for name, fault := range map[string]func(context.Context, event.Event) error{
		"hangs":       hang,
		"fails":       func(context.Context, event.Event) error { return errDown },
		"Retry-After": func(context.Context, event.Event) error { return &sinks.Error{RetryAfter: time.Hour} },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHarness(t, withDestinations).run()
				h.sinks[0].set(func(ctx context.Context, e event.Event) error {
					if strings.HasPrefix(e.ID, "dead") {
						return fault(ctx, e)
					}
					return nil
				})
				for i := range 100 {
					h.acceptFor("ours/dead", fmt.Sprint("dead", i), event.JobFailed)
					h.acceptFor(fmt.Sprint("theirs/", i), fmt.Sprint("dead-too", i), event.JobFailed)
				}
				time.Sleep(time.Minute)
				h.acceptFor("ours/alive", "alive", event.JobStarted)
				h.acceptFor("ours/alive", "alive", event.JobFailed)
				h.wantTaken(0, "alive-started", "alive-failed")
			})
		})
	}
}

func TestManyDeadDestinationsOfOnePoolAreNotHammered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, withDestinations).run()
		h.sinks[0].fail(errDown)
		for i := range 3000 {
			h.acceptFor(fmt.Sprint("pool/", i), fmt.Sprint("job", i), event.JobFailed)
		}
		time.Sleep(time.Minute)
		before, _ := h.sinks[0].seen()
		time.Sleep(time.Minute)
		if after, _ := h.sinks[0].seen(); len(after)-len(before) > 4*20*60 {
			t.Errorf("%d attempts in a minute", len(after)-len(before))
		}
		if lines := strings.Count(h.log.String(), "sink is failing"); lines > 3 {
			t.Errorf("%d log lines in two minutes", lines)
		}

		h.sinks[0].set(nil)
		time.Sleep(31 * time.Second)
		synctest.Wait()
		h.wantBacklog(0, 0, 0, 0)
		if left, lastError := h.metricsOf(0)["jobherald_destinations"], h.firstStatus().LastError; left != 0 || lastError != "" {
			t.Errorf("%d idle destinations are kept, and the last error is %q", left, lastError)
		}
	})
}

func TestAtTheLimitANamespaceLosesEventsWhereItHoldsMost(t *testing.T) {
	for _, flood := range []string{"ours/flood", "theirs/flood"} {
		h := newHarnessWithLimit(t, small, withDestinations)
		h.acceptFor("ours/modest", "modest", event.JobStarted)
		for i := range small.Events + 10 {
			h.acceptFor(flood, fmt.Sprint("flood", i), event.JobFailed)
		}
		h.acceptFor("ours/modest", "modest", event.JobResumed)
		h.wantBacklog(0, small.Events, 0, 12)
		if strings.Contains(h.log.String(), "id=modest") {
			t.Errorf("%s evicted another's events", flood)
		}
	}
}

func TestHintsSurviveAChangeOfLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, after := newHarness(t, withDestinations), newHarness(t, withDestinations)
		before.acceptFor("pool/one", "one", event.JobFailed)
		// JSON has no spelling for this time, and no annotation may keep the state from being saved.
		before.Accept(event.Notice{Event: sample("two", event.JobFailed), Hints: event.Hints{
			Callback: "pool/two", SlackMention: strings.Repeat("U", 200_000), MuteUntil: time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -24*3600)),
		}})
		after.must(after.RestoreFrom(before.Undelivered()))
		if got := after.metricsOf(0)["jobherald_destinations"]; got != 2 || !slices.EqualFunc(before.saved(), after.saved(), bytes.Equal) {
			t.Errorf("%d destinations were restored, from:\n%s", got, before.saved())
		}
		if size := len(slices.Concat(after.saved()...)); size > 10_000 {
			t.Errorf("two events take %d bytes", size)
		}
	})
}
