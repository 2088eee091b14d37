package extension

import (
	"encoding/json"
	"hash/crc32"
	"maps"
	"sync"
	"time"
)

const (
	// Notes are kept in shards, so that a change to one does not have all of them saved again.
	shards           = 16
	maxNotesPerShard = 1000
)

// Memory holds a sink's notes. They are saved with its backlog, and so outlast a reload and a change of leader.
type Memory struct {
	changed func()

	mu     sync.Mutex
	shards [shards]*Notes
}

// Notes is one shard, and part of the saved state's format. It is replaced, never changed.
type Notes map[string]Note

// Note is a value that is forgotten at a time.
type Note struct {
	Value json.RawMessage `json:"value"`
	Until time.Time       `json:"until"`
}

// NewMemory starts from what Shards returned, and calls changed after each change.
func NewMemory(saved []Notes, changed func()) *Memory {
	m := &Memory{changed: changed}
	for i := range m.shards {
		m.shards[i] = &Notes{}
	}
	for _, notes := range saved {
		for key, note := range notes {
			(*m.shards[shardOf(key)])[key] = note
		}
	}
	return m
}

func shardOf(key string) uint32 { return crc32.ChecksumIEEE([]byte(key)) % shards }

// Get returns nil if there is no such note.
func (m *Memory) Get(key string) json.RawMessage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if note, found := (*m.shards[shardOf(key)])[key]; found && time.Now().Before(note.Until) {
		return note.Value
	}
	return nil
}

// Set keeps value for a time, or deletes the note if value is nil. At the limit, the note that would end soonest goes.
func (m *Memory) Set(key string, value json.RawMessage, keep time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, notes := time.Now(), maps.Clone(*m.shards[shardOf(key)])
	maps.DeleteFunc(notes, func(other string, note Note) bool { return other == key || !now.Before(note.Until) })
	if value != nil {
		if len(notes) >= maxNotesPerShard {
			delete(notes, notes.soonest())
		}
		notes[key] = Note{value, now.Add(keep).UTC()}
	}
	m.shards[shardOf(key)] = &notes
	m.changed()
}

func (n Notes) soonest() (soonest string) {
	for key, note := range n {
		if soonest == "" || note.Until.Before(n[soonest].Until) {
			soonest = key
		}
	}
	return soonest
}

// All returns the values of the notes that have not expired, by key.
func (m *Memory) All() map[string]json.RawMessage {
	all, now := map[string]json.RawMessage{}, time.Now()
	for _, notes := range m.Shards() {
		for key, note := range *notes {
			if now.Before(note.Until) {
				all[key] = note.Value
			}
		}
	}
	return all
}

// Shards returns all notes. A shard is the same pointer for as long as it is unchanged.
func (m *Memory) Shards() []*Notes {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := m.shards
	return all[:]
}
