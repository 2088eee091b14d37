package ledger

import (
	"encoding"
	"time"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Snapshot is the state at one moment, ready to be committed.
type Snapshot struct {
	// At is that moment. Whatever had been delivered by then is not repeated after a crash.
	At time.Time
	// Watch holds a clone of the state.
	Watch state.Watch
	// Backlog's pages never change, and are told apart with ==, so that each is encoded once.
	Backlog []encoding.BinaryMarshaler
	// IsIdle means that no event is behind the commit, so that looking for stray chunks can wait.
	IsIdle bool
	// IsHurried means that the process is stopping, so that time counts for more than size and the load on the API server.
	IsHurried bool
}

// State is what a commit left behind. The zero State is a first start.
type State struct {
	Watch   state.Watch
	Backlog []encoding.BinaryMarshaler
	SavedAt time.Time
	Loss    Loss
}
