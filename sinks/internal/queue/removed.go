package queue

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// removalGrace is how long events are kept for a sink that has left the config.
// A file that was cut short between two sinks is valid, and looks just like a removal.
const removalGrace = time.Hour

// keeps reports whether events of this type are still kept for a sink that has left the config.
func (q *Queue) keeps(eventType event.Type) bool {
	return q.isInGrace() && slices.Contains(q.status.Events, eventType)
}

func (q *Queue) isInGrace() bool { return !q.status.GraceEndsAt.IsZero() }

// applyPresence acts on whether the sink is in the config. If it is, it takes the unrouted events out and returns them.
func (q *Queue) applyPresence() (unrouted []event.Notice) {
	q.status.Removed = q.route == nil
	switch {
	case q.route != nil:
		q.status.Events, q.status.GraceEndsAt = q.route.EventsToKeep(), time.Time{}
		return q.takeUnrouted()
	case q.isInGrace():
	case len(q.status.Events) > 0:
		q.status.GraceEndsAt = time.Now().Add(removalGrace).UTC()
		q.log.Warn("the sink has left the config; its events are held in case it comes back. "+
			"If it is gone for good, run `jobherald redeliver --discard --sink "+q.name+"`", "until", q.status.GraceEndsAt)
	default:
		q.giveUp()
	}
	return nil
}

func (q *Queue) takeUnrouted() (unrouted []event.Notice) {
	for _, it := range q.backlog.filter(func(it *item) bool { return it.Unrouted }) {
		envelope, err := it.envelope()
		if err != nil {
			q.reportDropped(it.Body, "it cannot be decoded: "+err.Error())
		} else {
			unrouted = append(unrouted, event.Notice{Event: envelope.Event, Hints: envelope.Hints})
		}
		q.remove(it)
	}
	return unrouted
}

// checkGrace gives up once the grace is over. It returns when to call it again.
func (q *Queue) checkGrace(now time.Time) (next time.Time) {
	if q.isInGrace() && !now.Before(q.status.GraceEndsAt) {
		dropped := q.giveUp()
		q.log.Warn("the sink has not come back; the events that were held for it are dropped, and no more are held",
			"dropped", dropped, "deadLetters", q.backlog.dead)
	}
	return q.status.GraceEndsAt
}

// giveUp drops the unrouted events, and returns their number. Those from before the removal had passed the sink's
// filters and were owed to it, so they become dead letters.
func (q *Queue) giveUp() (dropped int) {
	q.endGrace()
	for _, it := range q.backlog.filter(func(it *item) bool { return it.Unrouted || it.isPending() }) {
		if it.Unrouted {
			q.remove(it)
			dropped++
		} else {
			q.deadLetter(it, causeSinkRemoved, "the sink was removed from the config")
		}
	}
	q.metrics.givenUp.Add(float64(dropped))
	return dropped
}

func (q *Queue) endGrace() {
	q.status.Events, q.status.GraceEndsAt = nil, time.Time{}
	q.changed()
}
