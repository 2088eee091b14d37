package daemon

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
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

func (s *timedSink) await(count int) {
	for s.arrived.Load() < int64(count) {
		time.Sleep(time.Millisecond)
	}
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
	s.await(1)
	return s
}

func (m *model) accept(prefix string, events int) {
	for i := range events {
		name := fmt.Sprint(prefix, i)
		m.replica.outbox.Accept(event.Notice{Event: event.New(name, event.JobStarted, time.Now(), event.Data{Job: &event.Job{Name: name}})})
	}
}

func TestABacklogDrainsWhileNoSaveEnds(t *testing.T) {
	scenario(t, func(m *model) {
		var hangs atomic.Bool
		drained := make(chan struct{})
		m.store.BeforeWrite = func() ledgertest.Fate {
			if hangs.Load() {
				<-drained
			}
			return ledgertest.Succeeds
		}
		s := m.leadWithBacklog(500, time.Millisecond)
		hangs.Store(true)
		time.Sleep(time.Second)
		if got := s.arrived.Load(); got != 500 {
			t.Errorf("%d of 500 events arrived while a save hung", got)
		}
		close(drained)
	})
}

func TestACrashRepeatsOnlyWhatWasDeliveredSinceTheLastSave(t *testing.T) {
	const events = 600
	for _, share := range []int{10, 50, 90} {
		scenario(t, func(m *model) {
			s := m.leadWithBacklog(events, 200*time.Millisecond)
			s.await(events * share / 100)
			m.resign(false)
			saved, err := ledger.New(m.store, "").Load(m.Context())
			m.must(err)
			backlogs, err := dispatch.Inspect(saved.Backlog)
			m.must(err)
			var waiting int64
			for _, backlog := range backlogs {
				waiting = max(waiting, int64(backlog.Pending))
			}
			before := s.arrived.Load()
			m.lead(true)
			time.Sleep(time.Minute)
			synctest.Wait()
			if after := s.arrived.Load() - before; after != waiting || before+after < events {
				t.Errorf("a crash at %d%%: %d arrived before it and %d after, with %d in the saved backlog", share, before, after, waiting)
			}
			if share > 10 && waiting == events {
				t.Errorf("a crash at %d%%: no progress had been saved", share)
			}
		})
	}
}

func TestATrickleOfEventsIsSavedOnceASecondThoughEverySinkTakesThem(t *testing.T) {
	const seconds, perSecond = 20, 6
	scenario(t, func(m *model) {
		var writes atomic.Int64
		m.store.BeforeWrite = func() ledgertest.Fate {
			writes.Add(1)
			return ledgertest.Succeeds
		}
		m.leadWithBacklog(1, 0)
		time.Sleep(time.Minute)
		writes.Store(0)
		for i := range seconds * perSecond {
			m.accept(fmt.Sprint("trickle-", i), 1)
			time.Sleep(time.Second / perSecond)
		}
		if got := writes.Load(); got < seconds-1 || got > seconds+1 {
			t.Errorf("%d seconds with %d sinks took %d writes", seconds, len(m.sinks), got)
		}
	})
}
