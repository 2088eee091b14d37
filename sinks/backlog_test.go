package sinks_test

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

const limit = 60_000

func TestAtTheLimitRoutineEventsGoFirstAndOtherSinksLoseNothing(t *testing.T) {
	b := newBench(t, "name: full", "name: other, events: [job.suspended]")
	b.accept("oldest", event.JobFailed)
	b.accept("routine", event.JobStarted, event.JobResumed)
	b.acceptMany("filler", limit-3, event.JobSucceeded)
	b.accept("new", event.JobAborted, event.JobLost)
	b.accept("new", event.JobSuspended) // it finds only verdicts, and goes itself
	b.accept("newest", event.JobFailed)

	var dropped []string
	for _, match := range regexp.MustCompile(`"event dropped" sink=full id=(\S+)`).FindAllStringSubmatch(b.log.String(), -1) {
		dropped = append(dropped, match[1])
	}
	if want := []string{"routine-started", "routine-resumed", "new-suspended", "oldest-failed"}; !slices.Equal(dropped, want) {
		t.Errorf("dropped %q, want %q", dropped, want)
	}
	b.wantBacklog(0, limit, 0, 4)
	b.wantBacklog(1, 1, 0, 0)
}

func TestDeadLettersAtTheLimitDoNotStarveASinkThatWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a")
		dead := `{"deadFor":"rejected","event":{"id":"dead","type":"jobherald.job.failed"}}`
		b.must(b.Restore([][]byte{[]byte(`{"sink":"a","events":[` + strings.Repeat(dead+",", limit-1) + dead + `]}`)}))
		b.run().accept("a", event.JobStarted)
		b.wantTaken(0, "a-started")
	})
}

func TestLargeEventsMeetALimitInBytes(t *testing.T) {
	b, bulk := newBench(t, "name: a"), strings.Repeat("x", 1<<20-1000)
	for i := range 100 {
		e := sample(fmt.Sprint(i), event.JobFailed)
		e.Data.Message = bulk
		b.Accept(sinks.Delivery{Event: e})
	}
	b.wantBacklog(0, 96, 0, 4)
}

func TestOnlyPagesThatChangeAreHandedOverAnew(t *testing.T) {
	b := newBench(t, "name: a")
	b.acceptMany("job", 10_000, event.JobFailed)
	before, changes := b.Undelivered(), b.Changes()
	b.accept("one-more", event.JobFailed)
	fresh := 0
	for _, page := range b.Undelivered() {
		if !slices.Contains(before, page) {
			fresh++
		}
	}
	if len(before) < 5 || fresh != 1 || b.Changes() == changes {
		t.Errorf("%d of %d pages are new", fresh, len(before))
	}
}

func TestScatteredDeadLettersShareAPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a")
		for i := range 10 {
			b.accept(fmt.Sprint("bad", i), event.JobFailed)
			b.acceptMany("good", 1000, event.JobFailed)
		}
		b.sinks[0].failFor("bad", &sinks.Error{Class: sinks.Rejected})
		b.run()
		synctest.Wait()
		b.wantBacklog(0, 0, 10, 0)
		if pages := len(b.Undelivered()); pages != 2 {
			t.Errorf("%d pages, want one for the sink and one for its events", pages)
		}
	})
}

func TestARestoredBacklogSavesAsTheSameBytes(t *testing.T) {
	before, after := newBench(t, "name: a", "name: b"), newBench(t, "name: a", "name: b")
	before.acceptMany("<job>", 3000, event.JobFailed)
	after.accept("forgotten", event.JobFailed)
	after.must(after.Restore(before.saved()))
	if !slices.EqualFunc(before.saved(), after.saved(), bytes.Equal) {
		t.Error("the pages differ, so a new leader would write all of them again")
	}
}

func FuzzRestore(f *testing.F) {
	seed := newBench(f, "name: a", "name: removed")
	seed.accept("a", event.JobStarted, event.JobFailed)
	pages := seed.saved()
	f.Add(pages[0], pages[1])
	f.Add(pages[3], []byte(`{"sink":"a","events":[{"deadFor":"x","event":{"id":"1"}}]}`))
	b := newBench(f, "name: a")
	f.Fuzz(func(t *testing.T, first, second []byte) {
		if b.Restore([][]byte{first, second}) != nil {
			return
		}
		b.Redeliver("a")
		var saved [][]byte
		for _, page := range b.Undelivered() {
			// A time zone can carry a year past 9999, which only a forged page could hold.
			if data, err := page.MarshalBinary(); err == nil {
				saved = append(saved, data)
			}
		}
		if err := b.Restore(saved); err != nil {
			t.Errorf("what was restored cannot be saved and restored again: %v", err)
		}
	})
}
