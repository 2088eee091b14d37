package leader

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// The election itself is tested end to end. These tests run on synctest's clock.

func TestATermLastsFromTheLastRenewalThatWasSentInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		term := newTerm(t.Context(), began, 10*time.Second)
		time.Sleep(9 * time.Second)
		term.renewed(began.Add(5 * time.Second))
		<-term.Done()
		if lasted := time.Since(began); lasted != 15*time.Second {
			t.Errorf("it lasted %s, want 15s", lasted)
		}
	})
}

func TestAfterAFreezeATermIsOverBeforeItsTimerFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := newTerm(t.Context(), time.Now(), 10*time.Second)
		derived, cancel := context.WithCancel(term)
		defer cancel()
		term.timer.Stop()
		time.Sleep(time.Minute)
		term.renewed(time.Now())
		if term.Err() == nil || !errors.Is(context.Cause(derived), errNotRenewed) {
			t.Errorf("the term says %v, and a context under it %v", term.Err(), context.Cause(derived))
		}
	})
}
