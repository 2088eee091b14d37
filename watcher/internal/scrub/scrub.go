// Package scrub makes text from a cluster fit to pass on.
package scrub

import (
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
)

// How much is kept of a name or a reason, and of a message.
const (
	MaxNameBytes    = 253
	MaxMessageBytes = 2048
)

// Output is event.PlainText for what a workload printed, which may also hold credentials.
func Output(text string) string { return mask(strings.TrimRight(event.PlainText(text), "\n\t ")) }

// Line puts text on one line of at most limit bytes.
func Line(text string, limit int) string {
	return clip.Bytes.Head(strings.Join(strings.Fields(text), " "), limit)
}

// Name is event.PlainText for a name or a reason.
func Name(text string) string { return Line(event.PlainText(text), MaxNameBytes) }
