package alertmanager

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

// run tells of the Job ns/a, and returns when every replica that works has heard.
func (w *world) run(verdict event.Type) {
	e := sinksim.About("ns/a", verdict)
	e.ID += time.Now().Format(time.TimeOnly)
	w.Tell(e)
	time.Sleep(2 * time.Second)
}

func TestAnEndIsRepeatedForFiveMinutes(t *testing.T) {
	simulate(t, func(w *world) {
		w.run(event.JobFailed)
		w.run(event.JobSucceeded)
		time.Sleep(20 * time.Minute)
		ends := w.first.endsTaken()
		if len(ends) != 6 || ends[5].Sub(ends[0]) > 5*time.Minute {
			w.Errorf("the end was posted at %v, want at once and with the next five renewals", ends)
		}
	})
}

func TestAnEndHoldsAtAReplicaWhoseClockIsBehind(t *testing.T) {
	simulate(t, func(w *world) {
		w.second.behind = 30 * time.Second
		w.run(event.JobFailed)
		w.wantFiring(w.second, "a")
		w.run(event.JobSucceeded)
		w.wantFiring(w.first, "")
		w.wantFiring(w.second, "")
	})
}

func TestAReplicaGetsTheEndThatItMissed(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"in a long outage":  func(*world) { time.Sleep(10 * time.Minute) },
		"before a failover": func(w *world) { w.FailOver() },
		"before a reload":   func(w *world) { w.Reconfigure(w.sink("timeout: 10s")) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.run(event.JobFailed)
				down := w.second.answer(http.StatusServiceUnavailable, "")
				w.run(event.JobSucceeded)
				meanwhile(w)
				w.wantFiring(w.second, "a")
				down()
				time.Sleep(time.Minute)
				w.wantFiring(w.second, "")
			})
		})
	}
}

func TestNoEndIsRepeatedOnceItsAlertHasOpenedAgain(t *testing.T) {
	for name, reopen := range map[string]func(*world){
		"under one leader":  func(w *world) { w.run(event.JobFailed) },
		"before a failover": func(w *world) { w.run(event.JobFailed); w.FailOver() },
		"before a reload":   func(w *world) { w.run(event.JobFailed); w.Reconfigure(w.sink("labels: {severity: error}")) },
		"after the last save": func(w *world) {
			pages := w.Saved()
			w.run(event.JobFailed)
			w.Stop()
			w.Lead(pages)
			time.Sleep(3 * time.Second) // the watch replays what was not saved
			w.run(event.JobFailed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.run(event.JobFailed)
				down := w.second.answer(http.StatusServiceUnavailable, "")
				w.run(event.JobSucceeded)
				reopen(w)
				down()
				time.Sleep(6 * time.Minute)
				if first, second := w.first.endsTaken(), w.second.endsTaken(); len(first) != 1 || len(second) != 0 {
					w.Errorf("ends were posted at %v, and to the replica that was down at %v", first, second)
				}
				w.wantFiring(w.first, "a")
				w.wantFiring(w.second, "a")
			})
		})
	}
}

// frozenTerm has ended, as after a freeze, though its timer has yet to say so.
type frozenTerm struct {
	context.Context
	hasEnded atomic.Bool
}

func (f *frozenTerm) Err() error {
	if f.hasEnded.Load() {
		return context.Canceled
	}
	return f.Context.Err()
}

// The next leader may have opened the alert again.
func TestALeaderWhoseTermIsOverRepeatsNoEnd(t *testing.T) {
	simulate(t, func(w *world) {
		w.Stop()
		ctx, cancel := context.WithCancel(w.Context())
		term := &frozenTerm{Context: ctx}
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { w.Dispatcher.Run(term) })
		w.run(event.JobFailed)
		w.run(event.JobSucceeded)
		time.Sleep(10 * time.Second)
		term.hasEnded.Store(true)
		time.Sleep(3 * time.Minute)
		if ends := w.first.endsTaken(); len(ends) != 1 {
			w.Errorf("the end was posted at %v", ends)
		}
	})
}
