package queue

import (
	"cmp"
	"container/list"
	"encoding/json"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// item is one event that one sink has not taken.
type item struct {
	SavedEvent
	// maxBatch, if not zero, is the size of the largest batch that it may be in. It is set once a batch with it has made the sink panic.
	maxBatch   int
	attempts   int
	lastReason string

	to      *destination
	lane    string
	seq     uint64
	element *list.Element // nil once it has left the backlog
}

func (it *item) isPending() bool { return it.element != nil && it.DeadReason == "" }

func (it *item) size() int {
	if h := it.Hints; h != nil {
		return it.Body.length + len(h.Callback) + len(h.SlackChannel) + len(h.SlackMention)
	}
	return it.Body.length
}

// envelope decodes the event anew each time, because a sink may change the one that it is given.
func (it *item) envelope() (envelope extension.Envelope, err error) {
	envelope.Alert = it.notification()
	if it.Hints != nil {
		envelope.Hints = *it.Hints
	}
	envelope.Body, err = it.Body.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(envelope.Body, &envelope.Event)
	}
	return envelope, err
}

func (it *item) notification() alert.Notification {
	if it.Alert == nil {
		return alert.Notification{}
	}
	return *it.Alert
}

func bySeq(a, b *item) int { return cmp.Compare(a.seq, b.seq) }

// older takes nil for no item.
func older(a, b *item) *item {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if b.QueuedAt.Before(a.QueuedAt) {
		return b
	}
	return a
}
