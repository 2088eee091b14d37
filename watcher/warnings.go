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

// suppress is for a warning that would be of no concern.
func (w *warnings) suppress(key string) { w.isNew(key) }

func (w *warnings) once(key, message string, args ...any) {
	if w.isNew(key) {
		w.log.Warn(message, args...)
	}
}

func (w *warnings) isNew(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.given[key] {
		return false
	}
	if w.given == nil || len(w.given) == maxWarnings {
		w.given = map[string]bool{}
	}
	w.given[key] = true
	return true
}
