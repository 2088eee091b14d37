package dispatch_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAtTheLimitRoutineEventsGoFirstVerdictsLastAndOtherSinksLoseNothing(t *testing.T) {
	h := newHarnessWithLimit(t, small, "name: full", "name: other, events: [job.suspended]")
	h.accept("oldest", event.JobFailed)
	h.accept("warning", event.JobStuck, event.JobOverdue, event.CronJobMissed)
	h.accept("routine", event.JobStarted, event.JobProgress, event.CronJobDeleted)
	h.acceptMany("filler", small.Events-7, event.JobSucceeded)
	h.accept("new", event.JobAborted, event.JobLost, event.JobFailed)
	h.accept("new", event.JobSuspended) // it finds nothing that matters less, and goes itself
	h.acceptMany("newest", 4, event.JobFailed)

	var dropped []string
	for _, match := range regexp.MustCompile(`"event dropped" sink=full id=(\S+)`).FindAllStringSubmatch(h.log.String(), -1) {
		dropped = append(dropped, match[1])
	}
	want := []string{
		"routine-started", "routine-progress", "routine-cronjob.deleted", "new-suspended",
		"warning-stuck", "warning-overdue", "warning-cronjob.missed", "oldest-failed",
	}
	if !slices.Equal(dropped, want) {
		t.Errorf("dropped %q, want %q", dropped, want)
	}
	h.wantBacklog(0, small.Events, 0, 8)
	h.wantBacklog(1, 1, 0, 0)
}

func TestDeadLettersAtTheLimitDoNotStarveASinkThatWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a")
		const limit = 60_000
		dead := `{"deadFor":"rejected","event":{"id":"dead","type":"jobherald.job.failed"}}`
		h.must(h.RestoreFrom(rawPages([]byte(`{"sink":"a","events":[` + strings.Repeat(dead+",", limit-1) + dead + `]}`))))
		h.run().accept("a", event.JobStarted)
		h.wantTaken(0, "a-started")
		h.wantBacklog(0, 0, limit-1, 1)
	})
}

func TestLargeEventsMeetALimitInBytes(t *testing.T) {
	h := newHarness(t, "name: a")
	h.acceptLarge("job", 100, 1<<20-1000)
	h.wantBacklog(0, 96, 0, 4)
}

func TestOnlyPagesThatChangeAreHandedOverAnew(t *testing.T) {
	h := newHarness(t, "name: a")
	h.acceptLarge("job", 55, 50_000)
	before, changes := h.Undelivered(), h.Changes()
	h.accept("one-more", event.JobFailed)
	fresh := 0
	for _, page := range h.Undelivered() {
		if !slices.Contains(before, page) {
			fresh++
		}
	}
	if len(before) < 5 || fresh != 1 || h.Changes() == changes {
		t.Errorf("%d of %d pages are new", fresh, len(before))
	}
}

func TestScatteredDeadLettersShareAPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a")
		for i := range 10 {
			h.accept(fmt.Sprint("bad", i), event.JobFailed)
			h.acceptLarge("good", 4, 100_000)
		}
		h.sinks[0].failFor("bad", &sinks.Error{Class: sinks.Rejected})
		h.run()
		synctest.Wait()
		h.wantBacklog(0, 0, 10, 0)
		if pages := len(h.Undelivered()); pages != 2 {
			t.Errorf("%d pages, want one for the sink and one for its events", pages)
		}
	})
}

func TestARestoredBacklogSavesAsTheSameBytes(t *testing.T) {
	before, after := newHarness(t, "name: a", "name: b"), newHarness(t, "name: a", "name: b")
	before.acceptLarge("<job>", 25, 50_000)
	after.accept("forgotten", event.JobFailed)
	after.must(after.RestoreFrom(before.Undelivered()))
	if !slices.EqualFunc(before.saved(), after.saved(), bytes.Equal) {
		t.Error("the pages differ, so a new leader would write all of them again")
	}
}
