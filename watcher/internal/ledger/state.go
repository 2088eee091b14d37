package ledger

import (
	"encoding"
	"encoding/json"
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
	Watch Watch
	// Backlog's pages never change, and are told apart with ==, so that each is encoded once.
	Backlog []encoding.BinaryMarshaler
}

// State is what a commit left behind. The zero State is a first start.
type State struct {
	Watch   Watch
	Backlog [][]byte
	SavedAt time.Time
}

// State gives what committing and loading the snapshot would.
func (s Snapshot) State() (State, error) {
	state := State{Watch: s.Watch}
	for _, page := range s.Backlog {
		data, err := page.MarshalBinary()
		if err != nil {
			return State{}, err
		}
		state.Backlog = append(state.Backlog, data)
	}
	return state, nil
}

func decodeState(parts [][]byte, savedAt time.Time) (State, error) {
	if len(parts) == 0 {
		return State{}, nil
	}
	state := State{Backlog: parts[1:], SavedAt: savedAt}
	if err := json.Unmarshal(parts[0], &state.Watch); err != nil {
		return State{}, damaged("its roster: %w", err)
	}
	return state, nil
}
