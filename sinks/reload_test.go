package sinks_test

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

func (b *bench) reload(entries ...string) {
	b.Helper()
	b.write(entries...)
	_, err := b.Reload(b.Context())
	b.must(err)
}

func TestAReloadLetsAnAttemptFinishAndKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.sinks[0].set(func(ctx context.Context, _ event.Event) error { time.Sleep(time.Second); return ctx.Err() })
		b.accept("job", event.JobStarted, event.JobFailed)
		synctest.Wait()
		b.reload("name: a, scripted: {version: 2}")
		b.wantTaken(1)
		if b.sinks[0].isClosed() {
			t.Error("the old sink was closed under its attempt")
		}
		time.Sleep(time.Second)
		b.wantTaken(0, "job-started")
		b.wantTaken(1, "job-failed")
		if !b.sinks[0].isClosed() || b.sinks[1].isClosed() {
			t.Error("the old sink alone should be closed")
		}
	})
}

func TestAReloadOfTheFiltersAloneKeepsTheSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.reload("name: a, events: [job.failed]", "name: added")
		b.accept("job", event.JobStarted, event.JobFailed)
		b.wantTaken(0, "job-failed")
		b.wantTaken(1, "job-started", "job-failed")
	})
}

func TestACorrectedSinkDrainsItsBacklogAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.sinks[0].fail(&sinks.Error{Class: sinks.FixSetup})
		b.accept("job", event.JobStarted, event.JobFailed)
		time.Sleep(time.Hour)
		b.reload("name: a, scripted: {version: 2}")
		b.wantTaken(1, "job-started", "job-failed")
	})
}

func TestASinkThatIsRemovedAndPutBackKeepsItsEventsAsDeadLetters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a", "name: b").run()
		b.sinks[0].fail(errDown)
		b.accept("early", event.JobFailed)
		synctest.Wait()
		b.reload("name: b")
		b.accept("late", event.JobFailed)
		if status := b.status(0); !status.Removed || len(status.DeadLetters) != 1 || status.Pending != 0 {
			t.Errorf("the removed sink is %+v", status)
		}
		if status := b.status(1); status.Removed {
			t.Errorf("the sink that stays is %+v", status)
		}
		b.reload("name: a", "name: b")
		b.Redeliver("a")
		b.wantTaken(2, "early-failed")
		b.wantTaken(1, "early-failed", "late-failed")
	})
}

func TestABadFileChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.write("name: a, events: [job.started], scripted: {version: 2}", "name: b, retryFor: soon")
		if _, err := b.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "retryFor") {
			t.Fatalf("got %v", err)
		}
		b.accept("job", event.JobFailed)
		b.wantTaken(0, "job-failed")
	})
}

func TestReloadsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		var want, got []string
		for i := range 50 {
			want = append(want, fmt.Sprintf("job%d-started", i), fmt.Sprintf("job%d-failed", i))
		}
		go func() {
			for i := range 50 {
				b.accept(fmt.Sprint("job", i), event.JobStarted, event.JobFailed)
			}
		}()
		for i := range 20 {
			b.reload(fmt.Sprintf("name: a, scripted: {version: %d}", i))
		}
		for _, sink := range b.sinks {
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
			b := newBench(t, entries[0]).run()
			b.sinks[0].set(func(context.Context, event.Event) error { time.Sleep(time.Second); return errDown })
			b.acceptFor("ours/url", "job", event.JobStarted)
			synctest.Wait()
			b.reload(entries[1])
			b.acceptFor("ours/url", "job", event.JobFailed)
			time.Sleep(time.Minute)
			b.wantTaken(1, "job-started", "job-failed")
		})
	}
}

func TestASinkThatIsPutBackAfterARestartHasItsDestinationsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := newBench(t, withDestinations)
		before.acceptFor("ours/dead", "dead", event.JobFailed)
		before.acceptFor("ours/alive", "alive", event.JobFailed)
		b := newBench(t, "name: b")
		b.must(b.Restore(before.saved()))
		b.run().reload(withDestinations)
		b.sinks[1].failFor("dead", &sinks.Error{RetryAfter: time.Hour})
		b.Redeliver("a")
		synctest.Wait()
		b.acceptFor("ours/dead", "dead", event.JobDeleted)
		time.Sleep(time.Minute)
		if attempts, _ := b.sinks[1].seen(); len(attempts) != 2 {
			t.Errorf("%d attempts, want one for each destination", len(attempts))
		}
		b.wantTaken(1, "alive-failed")
	})
}
