package pace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

var fourASecond = Limit{Requests: 4, Per: time.Second}

func TestNoSpanHasMoreRequestsThanItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Limiter
		token, sent := fourASecond.For("token"), make(chan time.Time, 60)
		var requests sync.WaitGroup
		for i := range cap(sent) {
			channel := Limit{Requests: 3, Per: 2 * time.Second}.For("token", []string{"a", "b", "c"}[i%3])
			requests.Go(func() {
				if l.Wait(t.Context(), channel, token) == nil {
					sent <- time.Now()
				}
			})
			time.Sleep(70 * time.Millisecond)
		}
		requests.Wait()
		var times []time.Time
		for len(sent) > 0 {
			times = append(times, <-sent)
		}
		if len(times) != cap(sent) {
			t.Fatalf("%d requests were made", len(times))
		}
		for _, end := range times {
			within := slices.DeleteFunc(slices.Clone(times), func(at time.Time) bool { return at.After(end) || end.Sub(at) >= fourASecond.Per })
			if len(within) > fourASecond.Requests {
				t.Fatalf("these are within one span: %v", within)
			}
		}
		time.Sleep(time.Minute)
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.counters) > 0 {
			t.Errorf("%d idle quotas are remembered", len(l.counters))
		}
	})
}

func TestRequestsThatWaitForHalfAQuotaDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Limiter
		token := fourASecond.For("token")
		for range 100 {
			go func() { _ = l.Wait(t.Context(), token.Half("flood"), token) }()
		}
		for range 5 {
			time.Sleep(time.Second)
			synctest.Wait()
			if err := l.Check(token); err != nil {
				t.Errorf("the token has no room: %v", err)
			}
			if _, waits := errors.AsType[extension.Wait](l.Check(token.Half("flood"))); !waits {
				t.Error("the flood has room")
			}
		}
	})
}

func TestATermThatEndsLeavesNoTurnsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Limiter
		token := fourASecond.For("token")
		term, end := context.WithCancel(t.Context())
		for range 100 {
			go func() { _ = l.Wait(term, token) }()
		}
		synctest.Wait()
		end()
		time.Sleep(fourASecond.Per)
		synctest.Wait()
		if err := l.Check(token); err != nil {
			t.Errorf("the next term has no room: %v", err)
		}
		if l.Wait(term, token) == nil {
			t.Error("a request may go out after its term")
		}
	})
}
