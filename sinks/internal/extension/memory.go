package extension

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/paged"
)

const (
	maxNotes     = 16_000
	notesPerPage = 250
	// sweepEvery spares most changes a look at every note for those that have expired.
	sweepEvery = time.Minute
)

// Memory holds a sink's notes. They are saved with its backlog, and so outlast a reload and a change of leader.
type Memory struct {
	changed func()

	mu      sync.Mutex
	notes   *paged.Store[string, Note, Notes]
	sweptAt time.Time
}

// Notes is a page of notes by key, and part of the saved state's format.
type Notes map[string]Note

// Note is a value that is forgotten at a time.
type Note struct {
	Value json.RawMessage `json:"value"`
	Until time.Time       `json:"until"`
	// Namespace is empty for a note about the sink as a whole.
	Namespace string `json:"namespace,omitempty"`
}

// NewMemory makes an empty one, which calls changed after each change.
func NewMemory(changed func()) *Memory {
	m := &Memory{changed: changed}
	m.Restore(nil)
	return m
}

// Get returns nil if there is no such note.
func (m *Memory) Get(key string) json.RawMessage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if note, _ := m.notes.Get(key); time.Now().Before(note.Until) {
		return note.Value
	}
	return nil
}

// All returns the values of the notes by key, once it has deleted those that have expired.
func (m *Memory) All() map[string]json.RawMessage {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweep(time.Now())
	all := map[string]json.RawMessage{}
	for key, note := range m.notes.All() {
		all[key] = note.Value
	}
	return all
}

// Set is SetIn for a note that is about no namespace.
func (m *Memory) Set(key string, value json.RawMessage, keep time.Duration) {
	m.SetIn("", key, value, keep)
}

// SetIn keeps value for a time, or deletes the note if value is nil. At the limit, the namespace that has most notes loses those that would end soonest.
func (m *Memory) SetIn(namespace, key string, value json.RawMessage, keep time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.changed()
	now := time.Now()
	if now.Sub(m.sweptAt) >= sweepEvery {
		m.sweep(now)
	}
	if value == nil {
		m.notes.Delete(key)
		return
	}
	if _, exists := m.notes.Get(key); !exists && m.notes.Len() >= maxNotes {
		m.notes.Shrink(maxNotes-notesPerPage, func(note Note) (string, int64) { return note.Namespace, note.Until.Unix() })
	}
	m.notes.Put(key, Note{value, now.Add(keep).UTC(), namespace}, 1)
}

func (m *Memory) sweep(now time.Time) {
	var expired []string
	for key, note := range m.notes.All() {
		if !now.Before(note.Until) {
			expired = append(expired, key)
		}
	}
	for _, key := range expired {
		m.notes.Delete(key)
		m.changed()
	}
	m.sweptAt = now
}

// Pages returns all notes for saving. A page is the same pointer for as long as it is unchanged.
func (m *Memory) Pages() []*Notes {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.notes.Pages()
}

// Restore replaces the notes with saved ones.
func (m *Memory) Restore(saved []*Notes) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notes = paged.New(notesPerPage, func(page iter.Seq2[string, Note]) Notes { return maps.Collect(page) })
	for _, page := range saved {
		m.notes.StartPage()
		for _, key := range slices.Sorted(maps.Keys(*page)) {
			m.notes.Put(key, (*page)[key], 1)
		}
	}
}
