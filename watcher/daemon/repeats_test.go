package daemon

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/detect"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
)

// timedSink takes a fixed time for each event, 32 at once, as a webhook does.
type timedSink struct {
	takes   time.Duration
	isDown  atomic.Bool
	arrived atomic.Int64
}

func (s *timedSink) Send(context.Context, sinks.Delivery) error {
	if s.isDown.Load() {
		return errInternal
	}
	s.arrived.Add(1)
	time.Sleep(s.takes)
	return nil
}

func (s *timedSink) timeUntil(count int) time.Duration {
	began := time.Now()
	for s.arrived.Load() < int64(count) {
		time.Sleep(time.Millisecond)
	}
	return time.Since(began)
}

// leadWithBacklog returns when a sink has taken the first of the events that waited through its outage.
func (m *model) leadWithBacklog(events int, takes time.Duration) *timedSink {
	s, built := &timedSink{takes: takes}, 0
	m.kind = sinks.Kind{Name: "model", Parallel: 32, New: func(sinks.Setup) sinks.Sink {
		built++
		if built%len(m.sinks) == 1 {
			return s
		}
		return &timedSink{}
	}}
	s.isDown.Store(true)
	m.lead(true)
	time.Sleep(time.Second)
	m.accept("backlog", events)
	time.Sleep(time.Minute)
	s.isDown.Store(false)
	s.timeUntil(1)
	return s
}

func (m *model) accept(prefix string, events int) {
	for i := range events {
		name := fmt.Sprint(prefix, i)
		m.replica.outbox.Accept(detect.Notice{Event: event.New(name, event.JobStarted, time.Now(), event.Data{Job: &event.Job{Name: name}})})
	}
}

func TestACrashWhileABacklogDrainsRepeatsOneWindowAtMost(t *testing.T) {
	for events, window := range map[int]int64{300: 8, 1300: 100} {
		for _, share := range []int{10, 50, 90} {
			scenario(t, func(m *model) {
				s := m.leadWithBacklog(events, time.Millisecond)
				s.timeUntil(events * share / 100)
				m.resign(false)
				m.lead(true)
				time.Sleep(time.Minute)
				synctest.Wait()
				if repeats := s.arrived.Load() - int64(events); repeats < 0 || repeats > window {
					t.Errorf("a crash at %d%% of %d events repeated %d", share, events, repeats)
				}
			})
		}
	}
}

func TestACrashAtARandomMomentOfADrainMostlyRepeatsNothing(t *testing.T) {
	const crashes = 12
	var repeats int64
	for i := range crashes {
		scenario(t, func(m *model) {
			s := m.leadWithBacklog(150, time.Millisecond)
			time.Sleep(2*time.Second + time.Duration(i)*23*time.Millisecond)
			m.resign(false)
			m.lead(true)
			time.Sleep(time.Minute)
			repeats += s.arrived.Load() - 150
		})
	}
	if repeats < 0 || repeats > crashes*8/2 {
		t.Errorf("%d crashes repeated %d events, want under half a window each", crashes, repeats)
	}
}

func TestSavesThatTakeASecondRepeatNoMoreThanOneWindow(t *testing.T) {
	for arrived := int64(20); arrived < 44; arrived += 4 {
		scenario(t, func(m *model) {
			m.store.BeforeWrite = func() ledgertest.Fate {
				time.Sleep(time.Second)
				return ledgertest.Succeeds
			}
			s := m.leadWithBacklog(50, time.Millisecond)
			s.timeUntil(int(arrived))
			m.resign(false)
			m.lead(true)
			time.Sleep(time.Minute)
			if repeats := s.arrived.Load() - 50; repeats < 0 || repeats > 8 {
				t.Errorf("a crash after %d events repeated %d", arrived, repeats)
			}
		})
	}
}

// These times are on synctest's clock, and so do not depend on the machine.
func TestWindowsSlowNothingButTheBacklogOfAnOutage(t *testing.T) {
	want := func(what string, got, limit time.Duration) {
		t.Helper()
		if got > limit {
			t.Errorf("%s took %s, want %s at most", what, got, limit)
		}
	}
	scenario(t, func(m *model) {
		s := m.leadWithBacklog(4000, 50*time.Millisecond)
		want("a large backlog for a slow receiver", s.timeUntil(4000), 4000*time.Second/600)
	})
	scenario(t, func(m *model) {
		s := m.leadWithBacklog(300, time.Millisecond)
		want("a small backlog", s.timeUntil(300), 12*time.Second)
		m.accept("burst", 300)
		want("the burst that follows it", s.timeUntil(600), 50*time.Millisecond)
	})
	scenario(t, func(m *model) {
		var refuses atomic.Bool
		m.store.BeforeWrite = func() ledgertest.Fate {
			if refuses.Load() {
				return ledgertest.IsRefused
			}
			return ledgertest.Succeeds
		}
		s := m.leadWithBacklog(300, time.Millisecond)
		refuses.Store(true)
		want("a backlog whose progress cannot be saved", s.timeUntil(300), time.Second)
	})
	scenario(t, func(m *model) {
		s := m.leadWithBacklog(500, time.Millisecond)
		s.timeUntil(20)
		m.resign(true)
		if got := s.arrived.Load(); got != 500 {
			t.Errorf("a shutdown delivered %d of 500 events", got)
		}
	})
}
