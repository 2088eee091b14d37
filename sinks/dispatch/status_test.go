package dispatch_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestTheLastSuccessAndFailureOutlastARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, after := newHarness(t, "name: a").run(), newHarness(t, "name: a")
		before.sinks[0].failFor("bad", &sinks.Error{Class: sinks.Rejected, Err: errDown})
		succeededAt := time.Now()
		before.accept("good", event.JobFailed)
		time.Sleep(time.Minute)
		before.accept("bad", event.JobFailed)
		synctest.Wait()
		after.must(after.RestoreFrom(before.Undelivered()))
		got := after.firstStatus()
		if !got.LastSuccessAt.Equal(succeededAt) || !got.LastFailureAt.Equal(time.Now()) || got.LastFailure != "rejected: down" ||
			len(got.DeadLetters) != 1 || !got.DeadLetters[0].DeadAt.Equal(time.Now()) {
			t.Errorf("the sink is %+v", got)
		}
	})
}

// Each change can cause a commit.
func TestTheLastSuccessAddsNoChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		before := h.Changes()
		h.accept("job", event.JobFailed)
		time.Sleep(time.Hour)
		if changes := h.Changes() - before; changes != 2 {
			t.Errorf("%d changes, want the event's arrival and its delivery", changes)
		}
	})
}
