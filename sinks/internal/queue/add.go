package queue

import (
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// compressFrom is how many events must be pending for a new one to be compressed.
const compressFrom = 256

// Entry is an event that has been routed to this queue's sink.
type Entry struct {
	// Event must not change afterwards. Queues that are given the same pointer in a row share its JSON.
	Event *event.Event
	Hints event.Hints
	// Alert is zero unless the event goes as a notification. Queues that are given the same in a row share it too.
	Alert   alert.Notification
	Address extension.Address
	// MatchErr is set if the sink's match.expr failed. Sending the event could be wrong, and so could dropping it,
	// so it becomes a dead letter.
	MatchErr error
}

// Add queues an event, and evicts what then exceeds the limits. It never waits for the sink.
// If the sink has left the config, it keeps the event unrouted, provided that the sink may want it and may yet come back.
func (q *Queue) Add(entry Entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	isUnrouted := q.route == nil
	if isUnrouted && !q.keeps(entry.Event.Type) {
		return
	}
	willWait := q.backlog.pending >= compressFrom || entry.MatchErr != nil || isUnrouted
	body, err := q.encoder.encode(entry.Event, willWait)
	if err != nil {
		q.ReportUnencodable(entry.Event, err)
		return
	}
	it := &item{SavedEvent: &SavedEvent{QueuedAt: time.Now(), Unrouted: isUnrouted, Body: body}}
	if entry.Hints != (event.Hints{}) {
		it.Hints = new(entry.Hints)
	}
	if entry.Alert.Action != "" {
		it.Alert = q.encoder.keep(entry.Alert)
	}
	q.report(it, extension.Pending, "")
	q.backlog.add(it, entry.Address)
	q.lanes.add(it)
	if entry.MatchErr != nil {
		q.deadLetter(it, causeMatchFailed, "match.expr failed: "+route.ClipError(entry.MatchErr.Error()))
	}
	q.evict()
	q.changed()
	q.wake()
}
