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
	"github.com/jobherald/jobherald/watcher/event"
)

func (h *harness) reload(entries ...string) {
	h.Helper()
	h.write(entries...)
	_, err := h.Reload(h.Context())
	h.must(err)
}

func TestAReloadLetsAnAttemptFinishAndKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.sinks[0].set(func(ctx context.Context, _ event.Event) error { time.Sleep(time.Second); return ctx.Err() })
		h.accept("job", event.JobStarted, event.JobFailed)
		synctest.Wait()
		h.reload("name: a, scripted: {version: 2}")
		h.wantTaken(1)
		if h.sinks[0].isClosed() {
			t.Error("the old sink was closed under its attempt")
		}
		time.Sleep(time.Second)
		h.wantTaken(0, "job-started")
		h.wantTaken(1, "job-failed")
		if !h.sinks[0].isClosed() || h.sinks[1].isClosed() {
			t.Error("the old sink alone should be closed")
		}
	})
}

func TestAReloadOfTheFiltersAloneKeepsTheSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.reload("name: a, events: [job.failed]", "name: added")
		h.accept("job", event.JobStarted, event.JobFailed)
		h.wantTaken(0, "job-failed")
		h.wantTaken(1, "job-started", "job-failed")
	})
}

func TestACorrectedSinkDrainsItsBacklogAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.sinks[0].fail(&sinks.Error{Class: sinks.FixSetup})
		h.accept("job", event.JobStarted, event.JobFailed)
		time.Sleep(time.Hour)
		h.reload("name: a, scripted: {version: 2}")
		h.wantTaken(1, "job-started", "job-failed")
	})
}

func TestABadFileChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.write("name: a, events: [job.started], scripted: {version: 2}", "name: b, retryFor: soon")
		if _, err := h.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "retryFor") {
			t.Fatalf("got %v", err)
		}
		h.accept("job", event.JobFailed)
		h.wantTaken(0, "job-failed")
	})
}

func TestReloadsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		var want, got []string
		for i := range 50 {
			want = append(want, fmt.Sprintf("job%d-started", i), fmt.Sprintf("job%d-failed", i))
		}
		go func() {
			for i := range 50 {
				h.accept(fmt.Sprint("job", i), event.JobStarted, event.JobFailed)
			}
		}()
		for i := range 20 {
			h.reload(fmt.Sprintf("name: a, scripted: {version: %d}", i))
		}
		for _, sink := range h.sinks {
			_, taken := sink.seen()
			got = append(got, taken...)
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("taken: %q", got)
		}
	})
}

func TestAReloadToAnotherSortOfSinkKeepsAJobsOrder(t *testing.T) {
	for _, entries := range [][2]string{{withDestinations, "name: a"}, {"name: a", withDestinations}} {
		synctest.Test(t, func(t *testing.T) {
			h := newHarness(t, entries[0]).run()
			h.sinks[0].set(func(context.Context, event.Event) error { time.Sleep(time.Second); return errDown })
			h.acceptFor("ours/url", "job", event.JobStarted)
			synctest.Wait()
			h.reload(entries[1])
			h.acceptFor("ours/url", "job", event.JobFailed)
			time.Sleep(time.Minute)
			h.wantTaken(1, "job-started", "job-failed")
		})
	}
}

func TestASinkThatIsPutBackAfterARestartHasItsDestinationsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := newHarness(t, withDestinations)
		before.acceptFor("ours/dead", "dead", event.JobFailed)
		before.acceptFor("ours/alive", "alive", event.JobFailed)
		h := newHarness(t, "name: b")
		h.must(h.RestoreFrom(before.Undelivered()))
		h.run()
		time.Sleep(grace)
		synctest.Wait()
		h.reload(withDestinations)
		h.sinks[1].failFor("dead", &sinks.Error{RetryAfter: time.Hour})
		h.Redeliver("a")
		synctest.Wait()
		h.acceptFor("ours/dead", "dead", event.JobDeleted)
		time.Sleep(time.Minute)
		if attempts, _ := h.sinks[1].seen(); len(attempts) != 2 {
			t.Errorf("%d attempts, want one for each destination", len(attempts))
		}
		h.wantTaken(1, "alive-failed")
	})
}
