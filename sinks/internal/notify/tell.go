package notify

import (
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// A JobSet, a hook or a generated series may never run again, so a failure that is short of afterFailures is told after this long.
const nextRunWait = time.Hour

// tellNews tells of the conditions that are due. One notification, about the worst that is new to the sink, stands for all of them.
func (s *comparison) tellNews() {
	if !s.alert.IsOpen() {
		return
	}
	var due []*event.Condition
	for i := range s.alert.Conditions {
		if c := &s.alert.Conditions[i]; s.isDue(c) {
			due = append(due, c)
		}
	}
	if len(due) == 0 {
		s.tellNewReason()
		return
	}
	isNew := func(c *event.Condition) bool { t := s.told(c.Event.Type); return t == nil || !t.isOpen() }
	s.tell(due[max(slices.IndexFunc(due, isNew), 0)])
	for _, c := range due {
		s.noteTold(c)
	}
}

func (s *comparison) isDue(c *event.Condition) bool {
	t, e := s.told(c.Event.Type), c.Event
	isKnown := t != nil && t.isOpen()
	if isKnown && t.Revision == c.Revision || !s.wants(e, c.Hints) {
		return false
	}
	rules := s.route.Rules(e, c.Hints)
	isNewAudience := s.isOpen() && s.Audience != rules.Audience
	hasOutgrownAck := s.Acknowledged && s.alert.Acknowledged == nil
	switch {
	case !isKnown && s.awaitsMoreFailures(c, rules):
		return false
	case t == nil, isNewAudience, hasOutgrownAck, isKnown && t.Began != c.Began:
	case isKnown && s.alert.Acknowledged != nil:
		s.holdBack(e, s.alert.Acknowledged.By+" has acknowledged the alert")
		return false
	// A known one waits for its next event. One that passed by itself the last time may not do so again, and has a timer.
	case isKnown && rules.RepeatAfter > 0 && e.Time.Before(t.At.time().Add(rules.RepeatAfter)), !isKnown && !s.hasCome(t.At.time().Add(rules.RepeatAfter)):
		s.holdBack(e, whyNotAgain(e.Type, t.At.time(), rules.RepeatAfter))
		return false
	}
	if c.Silenced != nil {
		s.holdBack(e, whySilenced(c.Silenced))
	}
	return c.Silenced == nil
}

// awaitsMoreFailures leaves out a Job that may have no next run to wait for, unless it asks.
func (s *comparison) awaitsMoreFailures(c *event.Condition, rules alert.Rules) bool {
	e, needed := c.Event, rules.AfterFailures
	kind := s.key.Kind
	if e.Data.CronJob != nil {
		kind = event.SeriesCronJob
	}
	if c.Hints.AfterFailures > 0 {
		needed = c.Hints.AfterFailures
	} else if kind == event.SeriesJob || (kind == event.SeriesGenerated || e.Data.Job.IsWorkload()) && e.IsLone() {
		needed = 1
	}
	failures := e.Data.Series.ConsecutiveFailures
	isShort := e.Type == event.JobFailed && failures > 0 && failures < needed
	if flapping := s.alert.Flapping; !isShort || flapping != nil && flapping.Persists {
		return false
	}
	if mayBeLast := e.IsOneOff() && kind != event.SeriesJob; mayBeLast && !c.IsCured && s.hasCome(c.Since.Add(nextRunWait)) {
		return false
	}
	s.holdBack(e, fmt.Sprintf("afterFailures is %d, and this is failure %d in a row", needed, failures))
	return true
}

func (s *comparison) tell(c *event.Condition) {
	e, action := c.Event, alert.Update
	if !s.isOpen() || s.InStorm {
		action = alert.Open
		s.Entry = Entry{OpenID: e.ID, Opened: s.alert.Opened, Cluster: s.alert.Cluster, Told: s.Told, InStorm: s.inStorm()}
	}
	earlier := s.Severity
	if s.Severity != event.SeverityError {
		s.Severity = e.Data.Severity
	}
	s.Audience, s.Flapping = s.route.Rules(e, c.Hints).Audience, s.Flapping || s.alert.Flapping != nil && e.Type.CanFlap()
	s.noteTold(c)
	n := s.notify(action, e, c.Hints, fmt.Sprint("_", action, "_", c.Revision))
	if action == alert.Open {
		s.OpenID, n.OpenID, n.Found = n.ID, n.ID, s.isReview || c.IsRestated
		if label := s.route.Alerting().Labels; label != nil {
			s.Labels = label(envelopeOf(*n))
			n.Labels = s.Labels
		}
	} else if earlier != s.Severity {
		n.RoseFrom = earlier
	}
	if before := s.before.Condition(e.Type); before != nil && !s.isNotice(e) {
		n.WasSilenced = before.Silenced != nil
	}
}

// noteTold starts the waits for a repeat and for a reminder.
func (s *comparison) noteTold(c *event.Condition) {
	t := s.told(c.Event.Type)
	if t == nil {
		s.Told = append(s.Told, Told{})
		t = &s.Told[len(s.Told)-1]
	}
	*t, s.At = Told{Type: c.Event.Type, Began: c.Began, Revision: c.Revision, At: MillisOf(s.timeOf(c.Event))}, MillisOf(s.now)
}

// tellNewReason is for a Job that a queue evicts and admits again. It is stuck anew in each round, which is news only if its reason has changed.
func (s *comparison) tellNewReason() {
	for c := range s.openConditions {
		e, before := c.Event, s.before.Condition(c.Event.Type)
		if !s.isNotice(e) || before == nil || e.Data.CronJob != nil || c.Silenced != nil {
			continue
		}
		if before.Event.RunUID() == e.RunUID() && before.Event.Data.Reason != e.Data.Reason && s.wants(e, c.Hints) {
			s.notify(alert.Update, e, c.Hints, "").Minor = true
		}
	}
}

// followUp tells what has happened to an open alert, short of new trouble.
func (s *comparison) followUp() {
	var worst *event.Condition
	for worst = range s.openConditions {
		break
	}
	if worst == nil {
		return
	}
	ack := s.alert.Acknowledged
	wasAcknowledged, wasSilencedUntil := s.Acknowledged, s.SilencedUntil
	s.Acknowledged, s.Flapping = ack != nil, s.Flapping && s.alert.Flapping != nil
	if ack != nil && !wasAcknowledged {
		s.tellAcknowledged(worst, ack)
	}
	if s.route.Alerting().ShowsMarks {
		s.SilencedUntil = 0
		if silence := s.silence(); silence != nil {
			s.SilencedUntil = MillisOf(silence.Until)
		}
		isTold := slices.ContainsFunc(s.outputs, func(n output) bool { return n.Action.Raises() }) // with the marks
		if hasChanged := s.Acknowledged != wasAcknowledged || s.SilencedUntil != wasSilencedUntil; hasChanged && !isTold {
			s.notify(alert.Suppress, worst.Event, worst.Hints, fmt.Sprint("_suppress_", s.alert.Revision))
		}
	}
	if ack == nil && !s.InStorm && s.At != 0 {
		s.remindIfDue()
	}
}

func (s *comparison) tellAcknowledged(worst *event.Condition, ack *event.Mark) {
	summary := fmt.Sprintf("%s has acknowledged the alert for %s/%s", ack.By, s.key.Namespace, s.key.Name)
	if ack.Comment != "" {
		summary += ": " + ack.Comment
	}
	id := fmt.Sprint(worst.Event.ID, "_acknowledged_", s.alert.Changed)
	s.notify(alert.Acknowledge, new(event.AboutAlert(id, event.AlertAcknowledged, ack.At, s.alert.Cluster, s.key, worst.Event, summary)), worst.Hints, "")
}

// remindIfDue leaves out a lone Job that has been deleted: whoever did that has seen it, or no longer can.
func (s *comparison) remindIfDue() {
	for c := range s.openConditions {
		remindAfter := s.route.Rules(c.Event, c.Hints).RemindAfter
		if remindAfter == 0 || c.Silenced != nil || c.IsGone && c.Event.IsLone() || !s.wants(c.Event, c.Hints) {
			continue
		}
		if due := s.At.time().Add(remindAfter); s.hasCome(due) && len(s.outputs) == 0 {
			s.notify(alert.Remind, c.Event, c.Hints, fmt.Sprint("_remind_", due.Unix()))
			s.noteTold(c)
			s.hasCome(s.now.Add(remindAfter))
		}
		return
	}
}

// whyNotAgain does not call it the same trouble, since the earlier one may have had another cause.
func whyNotAgain(eventType event.Type, earlier time.Time, repeatAfter time.Duration) string {
	return fmt.Sprintf("an earlier %s of this series (%s) was reported, so no other is until %s, whatever its cause (repeatAfter)",
		troubleNouns[eventType], earlier.Format(time.RFC3339), earlier.Add(repeatAfter).Format(time.RFC3339))
}

var troubleNouns = map[event.Type]string{
	event.JobFailed: "failure", event.JobLost: "lost run", event.JobStuck: "stuck run", event.JobOverdue: "overdue run", event.JobRetrying: "failed attempt",
	event.JobAborted: "aborted run", event.JobSucceeded: "suspect success", event.CronJobMissed: "missed run", event.CronJobStale: "broken promise",
}

func whySilenced(silence *event.Mark) string {
	cause := "a silence"
	if silence.By == event.ByAnnotation {
		cause = silence.By
	}
	return cause + " quiets it until " + silence.Until.UTC().Format(time.RFC3339)
}
