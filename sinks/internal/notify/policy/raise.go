package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// Beyond so many unfinished Jobs with one trouble, a new one takes the place of the oldest.
	maxRuns = 500
	// Beyond so many CronJobs of one series with one trouble, a new one takes the place of the latest.
	maxCronJobs = 20
	// A JobSet or a hook may never run again, so a failure that is short of afterFailures is told after this long.
	nextRunWait = time.Hour
)

// raise adds the event's trouble.
func (s *step) raise() {
	e := s.in.Event
	t := s.troubleOf(e)
	isSameRun := slices.Contains(t.Runs, runOf(e))
	// A Job that a queue evicts and admits again is stuck anew in each round, which is news only if its reason has changed.
	hasNewReason := isSameRun && t.Event.Data.Reason != e.Data.Reason
	t.Event, t.Hints = e, s.in.Hints
	switch {
	case runOf(e) == "" || e.Type.IsVerdict():
		t.LeftAt = s.happenedAt()
	case !isSameRun:
		t.Runs = append(t.Runs[max(len(t.Runs)-maxRuns+1, 0):], runOf(e))
	}
	isPartOfFlapping := s.isRepeat() || canFlap(e.Type)
	if isPartOfFlapping && s.isToldAsFlapping() {
		t.IsTold = true
	}
	s.schedule(t, hasNewReason)
	if t.DueAt.IsZero() {
		t.Event = withoutLog(e)
	}
}

// isRepeat reports whether those who would be told have heard of this trouble already.
func (s *step) isRepeat() bool {
	eventType := s.in.Event.Type
	_, wasTold := s.LastTold[eventType]
	isNewAudience := s.Told != nil && s.Told.Audience != s.rules.Audience
	beginsToFlap := s.Tally.IsFlapping && !s.isToldAsFlapping() && canFlap(eventType)
	return wasTold && !isNewAudience && !beginsToFlap
}

// schedule says when the event's trouble is due to be told, if at all.
// It goes by the events' own times, so that after an outage they are told as they would have been at once.
func (s *step) schedule(t *Trouble, hasNewReason bool) {
	e, isRepeat := s.in.Event, s.isRepeat()
	quietFor := left(s.rules.RepeatAfter, s.LastTold[e.Type], e.Time)
	awaitsMoreFailures := s.isShortOfAfterFailures() && !s.Tally.IsFlapping && !t.IsTold
	updatesOneOff := hasNewReason && t.IsTold && e.Data.CronJob == nil
	switch {
	case awaitsMoreFailures:
		s.heldBack = fmt.Sprintf("afterFailures is %d, and this is failure %d in a row", s.afterFailures(), e.Data.Series.ConsecutiveFailures)
		if kindOf(e) == event.SeriesJobSet || kindOf(e) == event.SeriesHook {
			t.DueAt = cmp.Or(t.DueAt, s.now.Add(nextRunWait))
		}
	case isRepeat && updatesOneOff:
		t.DueAt, t.IsMinor = s.now, true
	case isRepeat && quietFor > 0:
		s.heldBack = "the same trouble was told less than repeatAfter ago"
		if !t.IsTold { // the last one passed by itself, but this one may not
			t.DueAt = cmp.Or(t.DueAt, s.now.Add(quietFor))
		}
	default:
		t.DueAt, t.IsMinor = s.now, false
	}
}

// troubleOf makes the trouble if the series does not have it. Each CronJob is stale, or misses runs, by itself.
func (s *step) troubleOf(e *event.Event) *Trouble {
	others := 0
	for i := range s.Troubles {
		t := &s.Troubles[i]
		if t.Event.Type != e.Type {
			continue
		}
		others++
		isSameTrouble := !isOfCronJobItself(e) || isOfSameCronJob(t.Event, e)
		if isSameTrouble || others == maxCronJobs {
			return t
		}
	}
	if others > 0 && !s.isToldAsFlapping() { // what was told was about another CronJob
		delete(s.LastTold, e.Type)
	}
	s.Troubles = append(s.Troubles, Trouble{Since: e.Time})
	return &s.Troubles[len(s.Troubles)-1]
}

// afterFailures leaves out a Job that only shares its name with others, unless it asks: it has no next run to wait for.
func (s *step) afterFailures() int {
	switch {
	case s.in.Hints.AfterFailures > 0:
		return s.in.Hints.AfterFailures
	case kindOf(s.in.Event) == event.SeriesJob:
		return 1
	}
	return s.rules.AfterFailures
}

func (s *step) isShortOfAfterFailures() bool {
	failures := s.in.Event.Data.Series.ConsecutiveFailures
	return s.in.Event.Type == event.JobFailed && failures > 0 && failures < s.afterFailures()
}
