package dispatch_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

func hang(ctx context.Context, _ event.Event) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestEventsAndMatchChooseWhatASinkGets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, events: [job.failed]", `name: b, match: {namespaces: [billing, "data-*"], selector: "tier!=test"}`).run()
		for _, c := range []struct {
			name, namespace, tier string
			eventType             event.Type
		}{
			{"both", "billing", "", event.JobFailed},
			{"pattern", "data-eu", "prod", event.JobStarted},
			{"tier", "billing", "test", event.JobStarted},
			{"namespace", "billing-2", "", event.JobFailed},
		} {
			e := sample(c.name, c.eventType)
			e.Data.Job.Namespace, e.Data.Job.Labels = c.namespace, map[string]string{"tier": c.tier}
			h.Accept(event.Notice{Event: e})
			synctest.Wait()
		}
		h.wantTaken(0, "both-failed", "namespace-failed")
		h.wantTaken(1, "both-failed", "pattern-started")
	})
}

func TestASinkThatHangsDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a", "name: b").run()
		h.sinks[0].set(hang)
		h.accept("a", event.JobStarted, event.JobFailed)
		h.wantTaken(1, "a-started", "a-failed")
	})
}

func TestJobsGoSideBySideUpToTheKindsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.sinks[0].set(hang)
		h.accept("one", event.JobStarted, event.JobFailed)
		if attempts, _ := h.sinks[0].seen(); len(attempts) != 1 {
			t.Errorf("%d attempts at once for one Job", len(attempts))
		}
		h.acceptMany("other", 10, event.JobStarted)
		if attempts, _ := h.sinks[0].seen(); len(attempts) != 4 {
			t.Errorf("%d attempts at once, want 4", len(attempts))
		}
	})
}

func TestEventsThatAlwaysFailHoldUpOnlyTheirOwnJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.sinks[0].failFor("poison", errDown)
		h.acceptMany("poison", 20, event.JobStarted)
		h.accept("poison0", event.JobFailed)
		time.Sleep(time.Hour)

		h.accept("healthy", event.JobStarted, event.JobFailed)
		time.Sleep(time.Second)
		h.wantTaken(0, "healthy-started", "healthy-failed")
	})
}

func TestASinkThatIsDownIsProbedNotHammered(t *testing.T) {
	for _, backlog := range []int{1, 100} {
		synctest.Test(t, func(t *testing.T) {
			h := newHarness(t, "name: a").run()
			h.sinks[0].fail(errDown)
			h.acceptMany("job", backlog, event.JobFailed)
			time.Sleep(time.Hour)

			attempts, _ := h.sinks[0].seen()
			pauses := map[time.Duration]bool{}
			for i := len(attempts) - 50; i < len(attempts); i++ {
				pause := attempts[i].Sub(attempts[i-1])
				pauses[pause] = true
				if pause < 15*time.Second || pause > 30*time.Second {
					t.Fatalf("with %d events, a pause of %s", backlog, pause)
				}
			}
			if len(pauses) < 10 {
				t.Errorf("the pauses have no jitter: %v", pauses)
			}

			h.sinks[0].set(nil)
			time.Sleep(30 * time.Second)
			synctest.Wait()
			h.wantBacklog(0, 0, 0, 0)
		})
	}
}

func TestRetryAfterHoldsBackTheWholeSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.sinks[0].fail(&sinks.Error{RetryAfter: 2 * time.Minute, Err: errDown})
		h.accept("first", event.JobFailed)
		synctest.Wait()
		h.sinks[0].set(nil)
		h.accept("second", event.JobFailed)
		time.Sleep(2*time.Minute - time.Millisecond)
		h.wantTaken(0)
		time.Sleep(time.Millisecond)
		synctest.Wait()
		h.wantBacklog(0, 0, 0, 0)
	})
}

func TestAfterRetryForEventsBecomeDeadLettersThatKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, retryFor: 1h").run()
		h.sinks[0].fail(&sinks.Error{Class: sinks.FixSetup, Err: errDown})
		h.accept("old", event.JobStarted, event.JobFailed)
		time.Sleep(59 * time.Minute)
		h.accept("old", event.JobDeleted)
		h.wantBacklog(0, 3, 0, 0)
		time.Sleep(2 * time.Minute)
		h.wantBacklog(0, 1, 2, 0)
		if reason := h.firstStatus().DeadLetters[0].Reason; reason != "not delivered within 1h0m0s: down" {
			t.Errorf("the reason is %q", reason)
		}

		// They get a new hour, and go ahead of the event that is still pending.
		h.Redeliver("a")
		time.Sleep(30 * time.Minute)
		h.sinks[0].set(nil)
		time.Sleep(time.Minute)
		h.wantTaken(0, "old-started", "old-failed", "old-deleted")
	})
}

func TestAVerdictBehindAnEventThatExpiresGetsItsOwnAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, retryFor: 1h").run()
		h.sinks[0].failFor("a-started", errDown)
		h.accept("a", event.JobStarted, event.JobFailed)
		time.Sleep(2 * time.Hour)
		h.wantTaken(0, "a-failed")
	})
}

func TestALongBacklogExpiresWithoutAnAttemptForEachEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, retryFor: 1m").run()
		h.sinks[0].fail(errDown)
		h.acceptMany("job", 1000, event.JobFailed)
		time.Sleep(2 * time.Minute)
		h.wantBacklog(0, 0, 1000, 0)
	})
}

func TestTimeWithoutADaemonExpiresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, after := newHarness(t, "name: a"), newHarness(t, "name: a")
		before.accept("a", event.JobFailed)
		time.Sleep(7 * 24 * time.Hour)
		after.must(after.RestoreFrom(before.Undelivered()))
		after.run().wantTaken(0, "a-failed")
	})
}

func TestASinkThatPanicsMakesADeadLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.sinks[0].set(func(context.Context, event.Event) error { panic(strings.Repeat("long ", 1000)) })
		h.accept("a", event.JobFailed)
		synctest.Wait()
		if dead := h.firstStatus().DeadLetters; len(dead) != 1 || !strings.Contains(dead[0].Reason, "panicked") || len(dead[0].Reason) > 600 {
			t.Errorf("the dead letters are %v", dead)
		}
	})
}

func TestDrainWaitsForASlowSinkButNotForOneThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: down", "name: slow").run()
		h.sinks[0].fail(errDown)
		h.sinks[1].set(func(context.Context, event.Event) error { time.Sleep(2 * time.Second); return nil })
		h.accept("a", event.JobStarted, event.JobFailed)
		began := time.Now()
		h.Drain(t.Context())
		if waited := time.Since(began); waited != 4*time.Second {
			t.Errorf("Drain took %s, want the slow sink's 4s", waited)
		}

		h.accept("late", event.JobFailed)
		time.Sleep(time.Minute)
		h.wantTaken(1, "a-started", "a-failed")
		h.wantBacklog(0, 3, 0, 0)
		h.wantBacklog(1, 1, 0, 0)
	})
}

func TestWhileDrainWaitsForASinkThatHangsTheOthersGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: hangs", "name: healthy").run()
		h.sinks[0].set(hang)
		h.accept("a", event.JobFailed)
		time.AfterFunc(13*time.Second, func() { h.accept("late", event.JobFailed) })
		h.Drain(t.Context())
		h.wantBacklog(0, 2, 0, 0)
		h.wantTaken(1, "a-failed", "late-failed")
	})
}

func TestDrainBarelyWaitsForTheProbeOfASinkThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a").run()
		h.sinks[0].fail(errDown)
		h.accept("a", event.JobFailed)
		time.Sleep(time.Minute)
		h.sinks[0].set(hang)
		time.Sleep(time.Minute)
		began := time.Now()
		h.Drain(t.Context())
		if time.Since(began) != time.Second {
			t.Errorf("Drain took %s", time.Since(began))
		}
	})
}

// lapsed is a term whose time is up, though its timer has not fired.
type lapsed struct{ context.Context }

func (lapsed) Err() error { return errors.New("lapsed") }

func TestNothingIsSentOnceTheContextSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a")
		h.accept("a", event.JobFailed)
		h.Run(lapsed{t.Context()})
		h.wantTaken(0)
	})
}

func TestASinkThatChangesItsEventHarmsNoOneElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a", "name: b").run()
		for _, sink := range h.sinks {
			sink.set(func(_ context.Context, e event.Event) error {
				if e.Data.Job.Labels["team"] != "billing" {
					t.Errorf("it got the labels %v", e.Data.Job.Labels)
				}
				clear(e.Data.Job.Labels)
				return errDown
			})
		}
		e := sample("job", event.JobFailed)
		e.Data.Job.Labels = map[string]string{"team": "billing"}
		h.Accept(event.Notice{Event: e})
		time.Sleep(time.Minute)
		if attempts, _ := h.sinks[1].seen(); len(attempts) < 2 || len(e.Data.Job.Labels) != 1 {
			t.Errorf("after %d attempts, the watcher's labels are %v", len(attempts), e.Data.Job.Labels)
		}
	})
}
