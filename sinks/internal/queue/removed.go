package queue

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// removalGrace is how long events are held for a sink that has left the config.
// A file that was cut short between two sinks is valid, and looks just like a removal.
const removalGrace = time.Hour

// Held is an event that came while its sink was out of the config, and has yet to pass the sink's filters.
type Held struct {
	extension.Envelope
	Body []byte
}

// Holds reports whether the sink has left the config, and events of this type are still held for it.
func (q *Queue) Holds(eventType event.Type) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.isHolding() && slices.Contains(q.status.Events, eventType)
}

func (q *Queue) isHolding() bool { return !q.status.HeldUntil.IsZero() }

// applyPresence acts on whether the sink is in the config. If it is, it takes the held events out and returns them.
func (q *Queue) applyPresence() []Held {
	q.status.Removed = q.route == nil
	switch {
	case q.route != nil:
		q.status.Events, q.status.HeldUntil = q.route.EventsToHold(), time.Time{}
		return q.takeHeld()
	case q.isHolding():
	case len(q.status.Events) > 0:
		q.status.HeldUntil = time.Now().Add(removalGrace).UTC()
		q.log.Warn("the sink has left the config; its events are held in case it comes back. "+
			"If it is gone for good, run `jobherald redeliver --discard --sink "+q.name+"`", "until", q.status.HeldUntil)
	default:
		q.giveUp()
	}
	return nil
}

func (q *Queue) takeHeld() (held []Held) {
	for _, it := range q.backlog.filter(func(it *item) bool { return it.held }) {
		envelope, err := it.envelope()
		if err != nil {
			q.ReportDropped(it.id, it.eventType, it.subject, "it cannot be decoded: "+err.Error())
		} else {
			text, _ := it.MarshalJSON() // the envelope has come from it
			held = append(held, Held{envelope, text})
		}
		q.remove(it)
	}
	return held
}

// checkGrace gives up once the grace is over. It returns when to call it again.
func (q *Queue) checkGrace(now time.Time) (next time.Time) {
	if q.isHolding() && !now.Before(q.status.HeldUntil) {
		dropped := q.giveUp()
		q.log.Warn("the sink has not come back; the events that were held for it are dropped, and no more are held",
			"dropped", dropped, "deadLetters", q.backlog.dead)
	}
	return q.status.HeldUntil
}

// giveUp drops the held events, and returns their number. Those from before the removal had passed the sink's
// filters and were owed to it, so they become dead letters.
func (q *Queue) giveUp() (dropped int) {
	q.stopHolding()
	for _, it := range q.backlog.filter(func(it *item) bool { return it.held || it.isPending() }) {
		if it.held {
			q.remove(it)
			dropped++
		} else {
			q.deadLetter(it, causeSinkRemoved, "the sink was removed from the config")
		}
	}
	q.metrics.givenUp.Add(float64(dropped))
	return dropped
}

func (q *Queue) stopHolding() {
	q.status.Events, q.status.HeldUntil = nil, time.Time{}
	q.changes.Add(1)
}
