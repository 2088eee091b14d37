package sinks

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// savedPage is part of the saved state's format: every later release must read what it writes.
// A sink has one page with its standing, then any number with events, and then any with notes.
type savedPage struct {
	Sink     string        `json:"sink"`
	Standing *standing     `json:"standing,omitempty"`
	Events   []savedEvent  `json:"events,omitempty"`
	Notes    ability.Notes `json:"notes,omitempty"`
}

// standing is what `status` says of a sink beside its events.
type standing struct {
	Removed   bool   `json:"removed,omitempty"`
	LastError string `json:"lastError,omitempty"`
	Dropped   uint64 `json:"dropped,omitempty"`
}

type savedEvent struct {
	QueuedAt time.Time       `json:"queuedAt"`
	DeadFor  string          `json:"deadFor,omitempty"`
	Hints    *savedHints     `json:"hints,omitempty"`
	FollowUp bool            `json:"followUp,omitempty"`
	Event    json.RawMessage `json:"event"`
}

func (p *savedPage) MarshalBinary() ([]byte, error) { return json.Marshal(p) }

// notesPage equals the one handed out before for as long as its notes are unchanged.
type notesPage struct {
	sink  string
	notes *ability.Notes
}

func (p notesPage) MarshalBinary() ([]byte, error) {
	return json.Marshal(savedPage{Sink: p.sink, Notes: *p.notes})
}

type savedSink struct {
	standing standing
	pages    [][]*item
	notes    []ability.Notes
}

func decodePages(pages [][]byte) (map[string]savedSink, error) {
	sinks := map[string]savedSink{}
	for i, data := range pages {
		if err := decodePage(data, sinks); err != nil {
			return nil, fmt.Errorf("backlog page %d: %w", i+1, err)
		}
	}
	return sinks, nil
}

func decodePage(data []byte, sinks map[string]savedSink) error {
	var page savedPage
	if err := json.Unmarshal(data, &page); err != nil {
		return err
	}
	if page.Sink == "" {
		return errors.New("it names no sink")
	}
	var items []*item
	for _, saved := range page.Events {
		var e event.Event
		if err := json.Unmarshal(saved.Event, &e); err != nil {
			return err
		}
		if e.ID == "" {
			return errors.New("an event has no ID")
		}
		items = append(items, &item{
			id: e.ID, eventType: e.Type, subject: e.Subject,
			body: saved.Event, hints: saved.Hints, followUp: saved.FollowUp, queuedAt: saved.QueuedAt, deadFor: saved.DeadFor,
		})
	}
	sink := sinks[page.Sink]
	if page.Standing != nil {
		sink.standing = *page.Standing
	}
	sink.pages, sink.notes = append(sink.pages, items), append(sink.notes, page.Notes)
	sinks[page.Sink] = sink
	return nil
}

// Status is one sink's part of a saved backlog.
type Status struct {
	Name string `json:"name"`
	// Removed is set for a sink that has left the config, and left dead letters behind.
	Removed       bool         `json:"removed,omitempty"`
	Pending       int          `json:"pending"`
	OldestPending time.Time    `json:"oldestPending,omitzero"`
	DeadLetters   []DeadLetter `json:"deadLetters"`
	// Dropped counts the events given up at the backlog's limit.
	Dropped uint64 `json:"dropped"`
	// LastError is empty while the sink works.
	LastError string `json:"lastError,omitempty"`
}

// DeadLetter is an event that is kept, but no longer tried.
type DeadLetter struct {
	ID      string     `json:"id"`
	Type    event.Type `json:"type"`
	Subject string     `json:"subject"`
	Reason  string     `json:"reason"`
}

// Inspect sums up pages that came from [Dispatcher.Undelivered], by sink.
func Inspect(pages [][]byte) ([]Status, error) {
	sinks, err := decodePages(pages)
	if err != nil {
		return nil, err
	}
	statuses := []Status{}
	for _, name := range slices.Sorted(maps.Keys(sinks)) {
		saved := sinks[name]
		b := newBacklog(1)
		b.restore(saved.pages, func(*item) ability.Address { return ability.Address{} })
		status := Status{
			Name: name, Removed: saved.standing.Removed, Pending: b.pending, DeadLetters: []DeadLetter{},
			Dropped: saved.standing.Dropped, LastError: saved.standing.LastError,
		}
		if oldest := b.oldestPending(); oldest != nil {
			status.OldestPending = oldest.queuedAt
		}
		for _, it := range b.deadLetters() {
			status.DeadLetters = append(status.DeadLetters, DeadLetter{it.id, it.eventType, it.subject, it.deadFor})
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
