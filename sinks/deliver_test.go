package sinks_test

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
		b := newBench(t, "name: a, events: [job.failed]", `name: b, match: {namespaces: [billing, "data-*"], selector: "tier!=test"}`).run()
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
			b.Accept(sinks.Delivery{Event: e})
			synctest.Wait()
		}
		b.wantTaken(0, "both-failed", "namespace-failed")
		b.wantTaken(1, "both-failed", "pattern-started")
	})
}

func TestASinkThatHangsDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a", "name: b").run()
		b.sinks[0].set(hang)
		b.accept("a", event.JobStarted, event.JobFailed)
		b.wantTaken(1, "a-started", "a-failed")
	})
}

func TestJobsGoSideBySideUpToTheKindsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.sinks[0].set(hang)
		b.accept("one", event.JobStarted, event.JobFailed)
		if attempts, _ := b.sinks[0].seen(); len(attempts) != 1 {
			t.Errorf("%d attempts at once for one Job", len(attempts))
		}
		b.acceptMany("other", 10, event.JobStarted)
		if attempts, _ := b.sinks[0].seen(); len(attempts) != 4 {
			t.Errorf("%d attempts at once, want 4", len(attempts))
		}
	})
}

func TestEventsThatAlwaysFailHoldUpOnlyTheirOwnJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.sinks[0].failFor("poison", errDown)
		b.acceptMany("poison", 20, event.JobStarted)
		b.accept("poison0", event.JobFailed)
		time.Sleep(time.Hour)

		b.accept("healthy", event.JobStarted, event.JobFailed)
		time.Sleep(time.Second)
		b.wantTaken(0, "healthy-started", "healthy-failed")
	})
}

func TestASinkThatIsDownIsProbedNotHammered(t *testing.T) {
	for _, backlog := range []int{1, 100} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, "name: a").run()
			b.sinks[0].fail(errDown)
			b.acceptMany("job", backlog, event.JobFailed)
			time.Sleep(time.Hour)

			attempts, _ := b.sinks[0].seen()
			pauses := map[time.Duration]bool{}
			for i := len(attempts) - 50; i < len(attempts); i++ {
				pause := attempts[i].Sub(attempts[i-1])
				if pauses[pause] = true; pause < 15*time.Second || pause > 30*time.Second {
					t.Fatalf("with %d events, a pause of %s", backlog, pause)
				}
			}
			if len(pauses) < 10 {
				t.Errorf("the pauses have no jitter: %v", pauses)
			}

			b.sinks[0].set(nil)
			time.Sleep(30 * time.Second)
			synctest.Wait()
			b.wantBacklog(0, 0, 0, 0)
		})
	}
}

func TestRetryAfterHoldsBackTheWholeSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.sinks[0].fail(&sinks.Error{RetryAfter: 2 * time.Minute, Err: errDown})
		b.accept("first", event.JobFailed)
		synctest.Wait()
		b.sinks[0].set(nil)
		b.accept("second", event.JobFailed)
		time.Sleep(2*time.Minute - time.Millisecond)
		b.wantTaken(0)
		time.Sleep(time.Millisecond)
		synctest.Wait()
		b.wantBacklog(0, 0, 0, 0)
	})
}

func TestAfterRetryForEventsBecomeDeadLettersThatKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a, retryFor: 1h").run()
		b.sinks[0].fail(&sinks.Error{Class: sinks.FixSetup, Err: errDown})
		b.accept("old", event.JobStarted, event.JobFailed)
		time.Sleep(59 * time.Minute)
		b.accept("old", event.JobDeleted)
		b.wantBacklog(0, 3, 0, 0)
		time.Sleep(2 * time.Minute)
		b.wantBacklog(0, 1, 2, 0)
		if reason := b.status(0).DeadLetters[0].Reason; reason != "not delivered within 1h0m0s: down" {
			t.Errorf("the reason is %q", reason)
		}

		// They get a new hour, and go ahead of the event that is still pending.
		b.Redeliver("a")
		time.Sleep(30 * time.Minute)
		b.sinks[0].set(nil)
		time.Sleep(time.Minute)
		b.wantTaken(0, "old-started", "old-failed", "old-deleted")
	})
}

func TestAVerdictBehindAnEventThatExpiresGetsItsOwnAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a, retryFor: 1h").run()
		b.sinks[0].failFor("a-started", errDown)
		b.accept("a", event.JobStarted, event.JobFailed)
		time.Sleep(2 * time.Hour)
		b.wantTaken(0, "a-failed")
	})
}

func TestALongBacklogExpiresWithoutAnAttemptForEachEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a, retryFor: 1m").run()
		b.sinks[0].fail(errDown)
		b.acceptMany("job", 1000, event.JobFailed)
		time.Sleep(2 * time.Minute)
		b.wantBacklog(0, 0, 1000, 0)
	})
}

func TestTimeWithoutADaemonExpiresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, after := newBench(t, "name: a"), newBench(t, "name: a")
		before.accept("a", event.JobFailed)
		time.Sleep(7 * 24 * time.Hour)
		after.must(after.Restore(before.saved()))
		after.run().wantTaken(0, "a-failed")
	})
}

func TestASinkThatPanicsMakesADeadLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.sinks[0].set(func(context.Context, event.Event) error { panic(strings.Repeat("long ", 1000)) })
		b.accept("a", event.JobFailed)
		synctest.Wait()
		if dead := b.status(0).DeadLetters; len(dead) != 1 || !strings.Contains(dead[0].Reason, "panicked") || len(dead[0].Reason) > 600 {
			t.Errorf("the dead letters are %v", dead)
		}
	})
}

func TestDrainWaitsForASlowSinkButNotForOneThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: down", "name: slow").run()
		b.sinks[0].fail(errDown)
		b.sinks[1].set(func(context.Context, event.Event) error { time.Sleep(2 * time.Second); return nil })
		b.accept("a", event.JobStarted, event.JobFailed)
		began := time.Now()
		b.Drain(t.Context())
		if waited := time.Since(began); waited != 4*time.Second {
			t.Errorf("Drain took %s, want the slow sink's 4s", waited)
		}

		b.accept("late", event.JobFailed)
		time.Sleep(time.Minute)
		b.wantTaken(1, "a-started", "a-failed")
		b.wantBacklog(0, 3, 0, 0)
		b.wantBacklog(1, 1, 0, 0)
	})
}

func TestWhileDrainWaitsForASinkThatHangsTheOthersGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: hangs", "name: healthy").run()
		b.sinks[0].set(hang)
		b.accept("a", event.JobFailed)
		time.AfterFunc(13*time.Second, func() { b.accept("late", event.JobFailed) })
		b.Drain(t.Context())
		b.wantBacklog(0, 2, 0, 0)
		b.wantTaken(1, "a-failed", "late-failed")
	})
}

func TestDrainBarelyWaitsForTheProbeOfASinkThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a").run()
		b.sinks[0].fail(errDown)
		b.accept("a", event.JobFailed)
		time.Sleep(time.Minute)
		b.sinks[0].set(hang)
		time.Sleep(time.Minute)
		began := time.Now()
		if b.Drain(t.Context()); time.Since(began) != time.Second {
			t.Errorf("Drain took %s", time.Since(began))
		}
	})
}

// lapsed is a term whose time is up, though its timer has not fired.
type lapsed struct{ context.Context }

func (lapsed) Err() error { return errors.New("lapsed") }

func TestNothingIsSentOnceTheContextSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a")
		b.accept("a", event.JobFailed)
		b.Run(lapsed{t.Context()})
		b.wantTaken(0)
	})
}

func TestASinkThatChangesItsEventHarmsNoOneElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "name: a", "name: b").run()
		for _, sink := range b.sinks {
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
		b.Accept(sinks.Delivery{Event: e})
		time.Sleep(time.Minute)
		if attempts, _ := b.sinks[1].seen(); len(attempts) < 2 || len(e.Data.Job.Labels) != 1 {
			t.Errorf("after %d attempts, the watcher's labels are %v", len(attempts), e.Data.Job.Labels)
		}
	})
}
