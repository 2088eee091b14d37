package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// maxAborts runs in a row that are deleted before they end are trouble, as so many replaced ones are.
const maxAborts = 2

// Take shows an event, while its run is still a member. The notice must stay where it is until Commit, which may set its Alert.
func (b *Board) Take(n *event.Notice, now time.Time) {
	key := n.Data.SeriesKey()
	b.Touch(key)
	if n.IsSuccess() {
		b.cureJoined(n)
	}
	s := b.existingStep(key)
	if n.IsTrouble() || isUnexplainedAbort(&n.Event) {
		s = b.step(key)
	}
	if s == nil {
		return
	}

	had := b.members[n.JobUID()].troubles
	switch {
	case n.IsSuccess():
		b.cure(s, n)
	case n.Type.IsVerdict():
		b.leaveBehind(s, n, had, now)
		b.countAbort(s, n, now)
	case n.Type == event.JobDeleted:
		s.eachAbout(n.JobUID(), "", loseJob)
	case n.Type == event.CronJobDeleted:
		s.takeCronJobDeletion(n)
	case n.Type == event.JobUnstuck:
		s.goWith(n)
		s.good = n
	case n.Type == event.CronJobRecovered:
		s.goWith(n)
		s.good = n
		s.eachAbout(n.Data.CronJob.UID, n.Data.CronJob.Name, func(c *event.Condition) { // the success may have gone unseen
			if c.Event.Type == event.JobFailed || !c.Event.IsSuspect() && n.Data.Series.LastSuccessAt.After(c.LeftAt) {
				c.LeftAt, c.ExpiresAt = time.Time{}, time.Time{}
			}
		})
	case n.Type == event.JobSuspended && had != 0:
		s.goWith(n)
	}
	if n.IsTrouble() {
		s.countFailure(&n.Event, now)
		b.raise(s, n, now)
		s.notice = n
	}
}

// goWith has the change go with this event, unless it goes with trouble.
func (s *step) goWith(n *event.Notice) {
	if s.notice == nil || !s.notice.IsTrouble() {
		s.notice = n
	}
}

// raise makes the event the latest of its condition.
func (b *Board) raise(s *step, n *event.Notice, now time.Time) {
	c, isNew := s.conditionFor(n)
	spreads := !isNew && n.Data.Job == nil && cronJobOf(c.Event) != cronJobOf(&n.Event)
	if isNew || spreads {
		c.Began = unstamped
	}
	if isNew || spreads || causeOf(c.Event) != causeOf(&n.Event) && c.Event.Data.Cause != nil {
		s.Changed, s.Acknowledged = unstamped, nil
	}
	c.Event, c.Hints, c.Revision, c.IsCured, c.IsGone = state.KeptEvent(&n.Event), n.Hints, unstamped, false, false
	c.IsRestated, s.Dismissed = false, slices.DeleteFunc(s.Dismissed, func(t event.Type) bool { return t == n.Type })
	if n.Type.IsVerdict() {
		b.leave(c, happenedAt(&n.Event, now), now)
	}
}

// Restate gives an event to a trouble that [Board.Lacks] has named. It is no news: the event is not sent, and counts for nothing.
func (b *Board) Restate(n *event.Notice) {
	if !n.IsTrouble() {
		return
	}
	s := b.step(n.Data.SeriesKey())
	c, isNew := s.conditionFor(n)
	if isNew {
		c.Began, c.Revision, c.IsRestated, s.Changed, s.Acknowledged = unstamped, unstamped, true, unstamped, nil
	}
	c.Event, c.Hints, c.IsCured, c.IsGone = state.KeptEvent(&n.Event), n.Hints, false, false
}

// conditionFor adds the condition if the series does not have it.
func (s *step) conditionFor(n *event.Notice) (c *event.Condition, isNew bool) {
	if c := s.Condition(n.Type); c != nil {
		return c, false
	}
	s.Conditions = append(slices.Clip(s.Conditions), event.Condition{Event: &n.Event, Since: n.Time})
	return &s.Conditions[len(s.Conditions)-1], true
}

// leave has the condition outlast its run.
func (b *Board) leave(c *event.Condition, at, now time.Time) {
	from := now
	if silenced := b.SilenceOf(c.Event, c.Hints, now); silenced != nil { // nobody hears of it before then
		from = clock.Earlier(silenced.Until, now.Add(keepWatched))
	}
	c.LeftAt, c.ExpiresAt = at, from.Add(keepAfter(c.Event)).UTC().Truncate(time.Second)
}

// leaveBehind keeps the troubles that a run had when it ended without a success.
// A deleted run takes them along if no other is to come, or if one has succeeded since they began.
func (b *Board) leaveBehind(s *step, n *event.Notice, had Troubles, now time.Time) {
	isDeleted := n.Type == event.JobAborted
	isLast := n.IsLone() || n.Data.CronJob != nil && n.Data.CronJob.Deleted
	for i := range s.Conditions {
		c := &s.Conditions[i]
		switch {
		case !had.Has(c.Event.Type):
		case isDeleted && n.Data.Cause != nil && n.Data.Cause.Reason == event.EndedNamespaceDeleted:
			s.goWith(n)
			s.ending = namespaceDeleted
		case isDeleted && (isLast || n.Data.Series.LastSuccessAt.After(c.Event.Time)):
			s.goWith(n)
			s.ending = Ending{event.EndedDeleted, n.Data.Job.Noun() + " " + n.Data.Job.Name + " has been " + howAborted(&n.Event)}
		default:
			s.goWith(n)
			b.leave(c, happenedAt(&n.Event, now), now)
			if c.Event.JobUID() == n.JobUID() {
				c.Event = new(*c.Event)
				c.Event.Data.Summary += "; that run is over, and none has succeeded since"
			}
		}
	}
}

// cure ends what earlier runs have left behind, if the success says anything of them.
func (b *Board) cure(s *step, n *event.Notice) {
	s.good, s.success, s.Aborts, s.AbortedAt = n, n, 0, time.Time{}
	s.goWith(n)
	if n.Data.Series.ConsecutiveFailures > 0 { // as beside a JobSet's Job that has failed
		return
	}
	// In other series runs work side by side, and the success of one says nothing of its sibling's verdict.
	runsInTurn := n.Data.CronJob != nil || s.key.Kind == event.SeriesJob
	for i := range s.Conditions {
		c := &s.Conditions[i]
		isLater := runsInTurn || c.Event.JobUID() == n.JobUID() || !c.Event.Type.IsVerdict() || !n.Data.Job.CreatedAt.Before(c.LeftAt)
		if !isLater || n.IsSuspect() && c.Event.IsSuspect() {
			continue
		}
		c.LeftAt, c.ExpiresAt = time.Time{}, time.Time{}
		if c.Event.Type == event.JobFailed { // also that of another CronJob in the series
			s.dismiss(event.JobFailed)
		}
	}
}

// dismiss keeps the members that have the trouble from holding its condition, until it comes anew.
func (s *step) dismiss(eventType event.Type) {
	if !slices.Contains(s.Dismissed, eventType) {
		s.Dismissed = append(s.Dismissed, eventType)
	}
}

// takeCronJobDeletion leaves only what its unfinished runs have, and a promise that it has broken.
func (s *step) takeCronJobDeletion(n *event.Notice) {
	s.good = n
	s.goWith(n)
	s.eachAbout(n.Data.CronJob.UID, n.Data.CronJob.Name, func(c *event.Condition) {
		release(c)
		c.Event = new(*c.Event)
		c.Event.Data.CronJob = new(*c.Event.Data.CronJob)
		c.Event.Data.CronJob.Deleted = true
	})
	if s.key.Kind != event.SeriesNamed {
		s.Tally, s.Aborts, s.AbortedAt = tally{}, 0, time.Time{}
	}
}

// isUnexplainedAbort leaves out a run that went with its namespace, JobSet or CronJob, and one that was replaced, which has a reason: those have rules of their own.
func isUnexplainedAbort(e *event.Event) bool {
	wentWithCronJob := e.Data.CronJob != nil && e.Data.CronJob.Deleted
	mayBeReplaced := e.Data.CronJob != nil && e.Data.Job.IsWorkload() // a person who stops other work knows of it
	return e.Type == event.JobAborted && e.Data.Severity != event.SeverityInfo && (e.Data.Reason == "" || mayBeReplaced) && !wentWithCronJob
}

func howAborted(e *event.Event) string {
	if e.Data.Job.IsWorkload() && e.Data.Reason != "" {
		return "stopped"
	}
	return "deleted"
}

// countAbort raises a condition for a series whose runs keep being deleted. Runs that are deleted together count once.
func (b *Board) countAbort(s *step, n *event.Notice, now time.Time) {
	if n.Type == event.JobFailed {
		s.Aborts, s.AbortedAt = 0, time.Time{}
	}
	if !isUnexplainedAbort(&n.Event) || n.Data.Job.CreatedAt.Before(s.AbortedAt) {
		return
	}
	s.Aborts, s.AbortedAt = s.Aborts+1, happenedAt(&n.Event, now)
	s.ForgetAt = clock.Later(s.ForgetAt, now.Add(keepAfter(&n.Event)).UTC().Truncate(time.Second))
	if s.Aborts < maxAborts {
		return
	}
	trouble := *n
	trouble.Data.Severity = event.SeverityError
	trouble.Data.Summary = fmt.Sprintf("%s %s keeps being %s before it ends: %d runs in a row", n.Data.Noun(), n.Subject, howAborted(&n.Event), s.Aborts)
	b.raise(s, &trouble, now)
	s.notice = n
}

// happenedAt is the event's time, unless a clock that runs ahead has put that in the future.
func happenedAt(e *event.Event, now time.Time) time.Time {
	now = now.UTC().Truncate(time.Second)
	return clock.Earlier(cmp.Or(e.Time, now), now)
}

func causeOf(e *event.Event) string {
	if e.Data.Cause == nil {
		return ""
	}
	return e.Data.Cause.Reason
}
