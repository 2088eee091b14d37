package daemon

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

type modelSink struct {
	model *model

	mu      sync.Mutex
	down    bool
	arrived []event.Event
}

func (s *modelSink) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func (s *modelSink) Send(ctx context.Context, delivery sinks.Delivery) error {
	time.Sleep(10 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errors.New("down")
	}
	s.arrived = append(s.arrived, delivery.Event)
	if s.model.chance(20) {
		return errors.New("the answer was lost")
	}
	return ctx.Err()
}

// check holds what a receiver that drops repeated IDs would see against the truth.
func (s *modelSink) check() {
	m, byJob, firsts := s.model, map[string][]event.Event{}, map[string]event.Event{}
	for _, e := range s.arrived {
		first, repeat := firsts[e.ID]
		switch {
		case !repeat && e.Data.Job == nil:
			firsts[e.ID] = e
		case !repeat:
			firsts[e.ID], byJob[e.Data.Job.UID] = e, append(byJob[e.Data.Job.UID], e)
		case m.gentle:
			m.Errorf("%s was repeated without a crash", e.ID)
		case e.Type != first.Type && e.Type != event.JobLost:
			m.Errorf("%s was %s, and then %s", e.ID, first.Type, e.Type)
		}
	}
	if len(firsts) < 10 {
		m.Errorf("only %d events arrived", len(firsts))
	}
	for _, cronJob := range m.cronJobs {
		m.checkStreak(cronJob, firsts)
	}
	for _, l := range m.jobs {
		events := byJob[string(l.UID)]
		if problem := cmp.Or(l.checkEvents(events), l.checkCause(events), m.checkRun(l, events)); problem != "" {
			var got []string
			for _, e := range events {
				got = append(got, e.Type.Short())
			}
			m.Errorf("%s, which is %q, got %v: %s", l.UID, l.verdict.Short(), got, problem)
		}
	}
}

func (l *modelJob) checkEvents(events []event.Event) (problem string) {
	var verdict event.Type
	var lastFlip time.Time
	counts := map[event.Type]int{}
	for _, e := range events {
		isFlip := e.Type == event.JobSuspended || e.Type == event.JobResumed
		counts[e.Type]++
		switch {
		case isFlip && !e.Time.After(lastFlip), !isFlip && counts[e.Type] > 1:
			return "an event came twice under two IDs, or out of order"
		case counts[event.JobDeleted] > 0 && e.Type != event.JobDeleted, verdict != "" && e.Type != event.JobDeleted:
			return "an event came after the end"
		case isFlip:
			lastFlip = e.Time
		case e.Type.IsVerdict():
			verdict = e.Type
		}
	}
	switch deleted := counts[event.JobDeleted] > 0; {
	case l.isHistory && len(events) > counts[event.JobDeleted]:
		return "history was reported"
	case deleted && l.gone == 0, !deleted && l.gone > 0 && !l.deletionMayBeUnknown:
		return "the deletion is false or missing"
	case l.isHistory, verdict == l.verdict, verdict == "" && l.mayBeUnknown, verdict == event.JobLost && l.mayBeLost:
		return ""
	}
	return "the verdict is wrong or missing"
}
