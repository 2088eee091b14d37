package ledger

import (
	"encoding"
	"encoding/json"
	"errors"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/detect"
)

// Watch is the watcher's own part of the state.
type Watch struct {
	Known detect.Known `json:"known"`
	// Answers holds, by sink, the last request about dead letters that a leader carried out.
	Answers map[string]Answer `json:"answers,omitempty"`
}

// Answer says that a request was carried out, and on how many dead letters.
type Answer struct {
	Request string `json:"request"`
	Count   int    `json:"count"`
}

// Snapshot is the state at one moment, ready to be committed.
type Snapshot struct {
	// Watch holds a clone of what is known.
	Watch Watch
	// Backlog's pages never change, and are told apart with ==, so that each is encoded once.
	Backlog []encoding.BinaryMarshaler
	// IsIdle means that no event is behind the commit, so that looking for stray and missing chunks can wait.
	IsIdle bool
}

// State is what a commit left behind. The zero State is a first start.
type State struct {
	Watch   Watch
	Backlog [][]byte
	SavedAt time.Time
}

// State gives what committing and loading the snapshot would.
func (s Snapshot) State() (State, error) {
	text, err := json.Marshal(s.Watch)
	var state State
	err = errors.Join(err, json.Unmarshal(text, &state.Watch))
	for _, page := range s.Backlog {
		data, pageErr := page.MarshalBinary()
		state.Backlog, err = append(state.Backlog, data), errors.Join(err, pageErr)
	}
	return state, err
}
