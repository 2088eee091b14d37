package queue

import (
	"encoding/json"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// The alert policy runs under the queue's lock, so that its state and the notifications that it has queued are saved as one.

// Decide is Add for a sink that follows the alert policy. It takes every event, since one that the sink's filters leave out may end an alert.
func (q *Queue) Decide(e *event.Event, hints event.Hints) {
	whyNot, matchErr := q.route.Filter(e)
	q.mu.Lock()
	defer q.mu.Unlock()
	isTold := q.decide(alert.Input{Event: deepCopy(e), Hints: hints, Wanted: whyNot == "" && matchErr == nil})
	if matchErr != nil && !isTold {
		q.addNotice(alert.Notice{Event: e, Hints: hints}, matchErr)
	}
}

func (q *Queue) decide(in alert.Input) (isTold bool) {
	e := in.Event
	outcome, err := q.alerts.OnEvent(q.route.Policy(q.silencedUntil), in, time.Now())
	switch {
	case err != nil:
		q.ReportDropped(e.ID, e.Type, e.Subject, "it cannot be encoded: "+err.Error())
	case outcome.HeldBack != "":
		q.reportQuiet(e.ID, e.Subject, outcome.HeldBack)
		q.recordUnqueued(e, extension.HeldBack, outcome.HeldBack)
	}
	q.apply(outcome)
	return len(outcome.Notices) > 0
}

func (q *Queue) apply(outcome alert.Outcome) {
	for _, notice := range outcome.Notices {
		// Reminders do not pile up behind a sink that is down.
		if notice.Action != alert.Remind || q.lanes[notice.Key] == nil {
			q.addNotice(notice, nil)
		}
	}
	if outcome.Evicted > 0 {
		q.log.Warn("too many series are in trouble; the alerts that would have expired soonest have done so now", "count", outcome.Evicted)
	}
	if outcome.Changed {
		q.changes.Add(1)
		q.wakeTimers()
	}
}

func (q *Queue) addNotice(notice alert.Notice, matchErr error) {
	e := notice.Event
	entry := Entry{Envelope: envelopeOf(notice), MatchErr: matchErr}
	var err error
	entry.Body, err = json.Marshal(e)
	if err != nil {
		q.ReportDropped(e.ID, e.Type, e.Subject, "it cannot be encoded: "+err.Error())
		return
	}
	entry.Address, _ = q.route.Address(entry.Envelope) // a sink for people has an address for everything
	q.add(entry)
}

func envelopeOf(notice alert.Notice) extension.Envelope {
	return extension.Envelope{Event: *notice.Event, Hints: notice.Hints, Alert: notice.Notification}
}

func (q *Queue) reportQuiet(id, subject, reason string) {
	q.metrics.attempts.WithLabelValues(resultQuiet).Inc()
	q.log.Debug("event kept quiet", "id", id, "job", subject, "reason", reason)
}

// SetSilences takes the function that gives the end of a silence that covers an event.
func (q *Queue) SetSilences(silencedUntil func(*event.Event, time.Time) time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.silencedUntil = silencedUntil
	q.alerts.PolicyChanged()
	q.wakeTimers()
}

// fitAlertsToRoute follows a restore or a reload.
func (q *Queue) fitAlertsToRoute() {
	switch {
	case q.route == nil:
	case !q.route.FollowsPolicy():
		q.alerts = alert.Store{}
	case q.route.Migrator != nil:
		q.migrate()
	}
	q.alerts.PolicyChanged()
	q.wakeTimers()
}

// migrate is for state in format 2, where the sink decided on each event as it sent it.
func (q *Queue) migrate() {
	for name, state := range q.route.Migrator.MigrateNotes(q.memory) {
		if err := q.alerts.Add(name, state); err != nil {
			q.log.Warn("a saved alert is not followed up", "err", err)
		}
	}
	for _, it := range q.backlog.filter(func(it *item) bool { return it.isPending() && it.alert == nil }) {
		envelope, err := it.envelope()
		if err == nil {
			q.remove(it)
			q.decide(alert.Input{Event: &envelope.Event, Hints: envelope.Hints, Wanted: !it.followUp})
		}
	}
}

// admitAgain reports whether a dead letter may be queued again, and removes one that its alert has left behind.
func (q *Queue) admitAgain(it *item) bool {
	switch {
	case !q.route.FollowsPolicy():
	case it.alert == nil: // the policy never saw it, and cannot tell whether its trouble is over
		it.alert = &alert.Notification{Action: alert.Inform, ID: it.id, Key: it.lane}
	case q.alerts.IsOutdated(*it.alert):
		q.metrics.attempts.WithLabelValues(resultQuiet).Inc()
		q.log.Info("a dead letter is not sent, because its alert has ended since", "id", it.id, "type", it.eventType.Short(), "job", it.subject)
		q.record(it, extension.HeldBack, "its alert had ended when it was redelivered")
		q.remove(it)
		return false
	}
	return true
}
