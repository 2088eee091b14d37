package queue

import (
	"cmp"
	"crypto/sha256"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// savedPage is part of the saved state's format: every later release must read what it writes.
// A sink has one page with its status, then any number with events, and then any with notes, alerts or records.
type savedPage struct {
	Sink    string             `json:"sink"`
	Status  *savedStatus       `json:"standing,omitempty"`
	Events  []savedEvent       `json:"events,omitempty"`
	Notes   extension.Notes    `json:"notes,omitempty"`
	Alerts  alert.Shard        `json:"alerts,omitempty"`
	Records []extension.Record `json:"records,omitempty"`
}

// savedStatus is what `status` says of a sink beside its events.
type savedStatus struct {
	Removed   bool   `json:"removed,omitempty"`
	LastError string `json:"lastError,omitempty"`
	Dropped   uint64 `json:"dropped,omitempty"`

	// These came with format 3.
	LastSuccessAt time.Time `json:"lastSuccessAt,omitzero"`
	LastFailure   string    `json:"lastFailure,omitempty"`
	LastFailureAt time.Time `json:"lastFailureAt,omitzero"`
	PausedUntil   time.Time `json:"pausedUntil,omitzero"`
	// Events are the types to hold if the sink leaves the config. A leader that starts without the sink has nothing else to go by.
	Events []event.Type `json:"events,omitempty"`
	// HeldUntil is set while they are being held.
	HeldUntil time.Time `json:"heldUntil,omitzero"`
}

type savedEvent struct {
	QueuedAt   time.Time           `json:"queuedAt"`
	DeadReason string              `json:"deadFor,omitempty"`
	DeadAt     time.Time           `json:"deadAt,omitzero"`
	Hints      *event.Hints        `json:"hints,omitempty"`
	Alert      *alert.Notification `json:"alert,omitempty"`
	FollowUp   bool                `json:"followUp,omitempty"`
	Held       bool                `json:"held,omitempty"`
	Event      *body               `json:"event"`
}

func (p *savedPage) MarshalBinary() ([]byte, error) { return json.Marshal(p) }

// notesPage equals the one handed out before for as long as its notes are unchanged.
type notesPage struct {
	sink  string
	notes *extension.Notes
}

func (p notesPage) MarshalBinary() ([]byte, error) {
	return json.Marshal(savedPage{Sink: p.sink, Notes: *p.notes})
}

// alertsPage equals the one handed out before for as long as its alerts are unchanged.
type alertsPage struct {
	sink   string
	alerts *alert.Shard
}

func (p alertsPage) MarshalBinary() ([]byte, error) {
	return json.Marshal(savedPage{Sink: p.sink, Alerts: *p.alerts})
}

// Saved is one sink's part of a saved backlog.
type Saved struct {
	status  savedStatus
	pages   [][]*item
	notes   []extension.Notes
	alerts  alert.Store
	records []extension.Record
}

// DecodePages reads what [Queue.Pages] wrote, by sink. It holds the JSON of one page at a time.
func DecodePages(pages []encoding.BinaryMarshaler) (map[string]Saved, error) {
	d := pageDecoder{sinks: map[string]Saved{}, bodies: map[[sha256.Size]byte]*body{}}
	for i, page := range pages {
		data, err := page.MarshalBinary()
		if err == nil {
			err = d.decode(data)
		}
		if err != nil {
			return nil, fmt.Errorf("backlog page %d: %w", i+1, err)
		}
	}
	return d.sinks, nil
}

type pageDecoder struct {
	sinks      map[string]Saved
	compressor compressor
	// bodies lets sinks share an event, though each has saved it.
	bodies map[[sha256.Size]byte]*body
}

func (d *pageDecoder) bodyOf(saved *body) (*body, error) {
	text := cmp.Or(saved, &body{data: []byte("null")}).data
	digest := sha256.Sum256(text)
	if known := d.bodies[digest]; known != nil {
		return known, nil
	}
	var e event.Event
	if err := json.Unmarshal(text, &e); err != nil {
		return nil, err
	}
	if e.ID == "" {
		return nil, errors.New("an event has no ID")
	}
	d.bodies[digest] = d.compressor.compress(&e, text)
	return d.bodies[digest], nil
}

func (d *pageDecoder) decode(data []byte) error {
	var page savedPage
	if err := json.Unmarshal(data, &page); err != nil {
		return err
	}
	if page.Sink == "" {
		return errors.New("it names no sink")
	}
	if slices.ContainsFunc(page.times(), cannotBeSaved) {
		return errors.New("a time is out of range")
	}
	var items []*item
	for _, saved := range page.Events {
		shared, err := d.bodyOf(saved.Event)
		if err != nil {
			return err
		}
		items = append(items, &item{
			body: shared, hints: saved.Hints, alert: saved.Alert, followUp: saved.FollowUp, held: saved.Held,
			queuedAt: saved.QueuedAt, deadReason: saved.DeadReason, deadAt: saved.DeadAt,
		})
	}
	sink := d.sinks[page.Sink]
	if err := sink.alerts.Load(page.Alerts); err != nil {
		return err
	}
	if page.Status != nil {
		sink.status = *page.Status
	}
	sink.pages, sink.notes = append(sink.pages, items), append(sink.notes, page.Notes)
	sink.records = append(sink.records, page.Records...)
	d.sinks[page.Sink] = sink
	return nil
}

func (p *savedPage) times() (times []time.Time) {
	if s := p.Status; s != nil {
		times = append(times, s.LastSuccessAt, s.LastFailureAt, s.PausedUntil, s.HeldUntil)
	}
	for _, e := range p.Events {
		times = append(times, e.QueuedAt, e.DeadAt, hintsOf(e.Hints).MuteUntil)
	}
	for _, note := range p.Notes {
		times = append(times, note.Until)
	}
	for _, r := range p.Records {
		times = append(times, r.At)
	}
	return times
}

// cannotBeSaved is true of a time that encoding/json reads but does not write. It would fail every later save.
func cannotBeSaved(t time.Time) bool {
	_, offset := t.Zone()
	return t.UTC().Year() < 0 || t.UTC().Year() > 9999 || max(offset, -offset) >= 24*60*60
}
