package dispatch

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// SetSilences puts silences in force for the sinks that follow the alert policy. Call it again each time that they
// change: trouble that they no longer cover is then told.
//
// silencedUntil returns the end of a silence that covers e at now, or else the zero time, and is asked again at that end.
// It must be quick, and must not call the Dispatcher.
func (d *Dispatcher) SetSilences(silencedUntil func(e *event.Event, now time.Time) time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.silences = silencedUntil
	for _, o := range slices.Concat(d.outlets, d.removed) {
		o.notifier.SetSilences(silencedUntil)
	}
}
