package queue

import (
	"encoding/json"
	"iter"
	"reflect"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// A large backlog changes only at its ends. Cut into pages, most of it need not be saved again.
const pageBytes = 512 << 10

// Saved is a queue's part of the saved state. The types that it holds are part of that state's format.
type Saved struct {
	// Status is nil if nothing is known of the sink, or nothing is left of it.
	Status *Status
	Pages  []*Page
}

// Status is what `jobherald status` says of a sink beside its events.
type Status struct {
	Removed   bool   `json:"removed,omitempty"`
	LastError string `json:"lastError,omitempty"`
	Dropped   uint64 `json:"dropped,omitempty"`

	// These came with format 3.
	LastSuccessAt time.Time `json:"lastSuccessAt,omitzero"`
	LastFailure   string    `json:"lastFailure,omitempty"`
	LastFailureAt time.Time `json:"lastFailureAt,omitzero"`
	PausedUntil   time.Time `json:"pausedUntil,omitzero"`
	// Events are the types to keep if the sink leaves the config. A leader that starts without the sink has nothing else to go by.
	Events []event.Type `json:"events,omitempty"`
	// GraceEndsAt is set while they are being kept.
	GraceEndsAt time.Time `json:"heldUntil,omitzero"`

	// Problem is what the sink says is wrong apart from its deliveries.
	Problem string `json:"problem,omitempty"`
}

// Page holds events in the order in which they were accepted.
type Page []SavedEvent

// SavedEvent is what outlasts a restart of an event that the sink has not taken.
type SavedEvent struct {
	QueuedAt time.Time `json:"queuedAt"`
	// DeadReason says why it is a dead letter. It is empty while the event is pending.
	DeadReason string    `json:"deadFor,omitempty"`
	DeadAt     time.Time `json:"deadAt,omitzero"`
	// Hints is nil if there are none, and Alert unless the event goes as a notification.
	Hints *event.Hints        `json:"hints,omitempty"`
	Alert *alert.Notification `json:"alert,omitempty"`
	// Unrouted means that it has yet to pass the sink's filters, as when it came while the sink was out of the config.
	Unrouted bool  `json:"held,omitempty"`
	Body     *Body `json:"event"`
}

// envelope decodes the event anew each time, because a sink may change the one that it is given.
func (e *SavedEvent) envelope() (envelope extension.Envelope, err error) {
	envelope.Alert = e.notification()
	if e.Hints != nil {
		envelope.Hints = *e.Hints
	}
	envelope.Body, err = e.Body.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(envelope.Body, &envelope.Event)
	}
	return envelope, err
}

func (e *SavedEvent) notification() alert.Notification {
	if e.Alert == nil {
		return alert.Notification{}
	}
	return *e.Alert
}

// freeze has each item use the page's copy from now on, so that it is in memory once.
func freeze(items iter.Seq2[uint64, *item]) Page {
	count := 0
	for range items {
		count++
	}
	page := make(Page, 0, count)
	for _, it := range items {
		saved := *it.SavedEvent
		saved.QueuedAt = saved.QueuedAt.UTC()
		page = append(page, saved)
		it.SavedEvent = &page[len(page)-1]
	}
	return page
}

// Snapshot returns the queue for saving. Its status and each page are the same pointer for as long as they are unchanged.
func (q *Queue) Snapshot() Saved {
	q.mu.Lock()
	defer q.mu.Unlock()
	if isGone := q.status.Removed && !q.isInGrace() && q.backlog.dead == 0; isGone {
		return Saved{}
	}
	if !reflect.DeepEqual(q.savedStatus, &q.status) {
		q.savedStatus = new(q.status)
	}
	return Saved{Status: q.savedStatus, Pages: q.backlog.items.Pages()}
}

// Restore replaces the backlog. It must not be called during Run.
// If the sink is in the config, it takes the unrouted events out and returns them.
func (q *Queue) Restore(saved Saved) (unrouted []event.Notice) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queueState = queueState{}
	if saved.Status != nil {
		q.status = *saved.Status
	}
	// A new leader tries the sink at once, and so finds out for itself whether it still fails.
	q.status.LastError, q.status.Problem, q.status.PausedUntil = "", "", time.Time{}
	pages := make([][]*item, len(saved.Pages))
	for i, page := range saved.Pages {
		for j := range *page {
			pages[i] = append(pages[i], &item{SavedEvent: &(*page)[j]})
		}
	}
	q.index(pages)
	return q.applyPresence()
}

// index makes the backlog and the lanes anew.
func (q *Queue) index(pages [][]*item) {
	q.backlog, q.lanes = newBacklog(q.limit), lanes{}
	if q.route != nil {
		q.backlog.parallel = q.route.Parallel
	}
	q.backlog.restore(pages, q.addressOf)
	for _, it := range q.backlog.filter((*item).isPending) {
		q.lanes.add(it)
	}
}

// addressOf is for a saved event. One that the sink has no address for is rejected when it is sent.
func (q *Queue) addressOf(it *item) (address extension.Address) {
	if q.route == nil || !q.route.HasDestinations() {
		return address
	}
	envelope, err := it.envelope()
	if err == nil {
		address, _ = q.route.Address(envelope)
	}
	return address
}
