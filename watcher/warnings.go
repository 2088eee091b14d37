package watcher

import (
	"log/slog"
	"sync"
)

const maxWarnings = 10_000

// warnings logs each thing once.
type warnings struct {
	log *slog.Logger

	mu    sync.Mutex
	given map[string]bool
}

func (w *warnings) once(key, message string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.given[key] {
		return
	}
	if w.given == nil || len(w.given) == maxWarnings {
		w.given = map[string]bool{}
	}
	w.given[key] = true
	w.log.Warn(message, args...)
}
