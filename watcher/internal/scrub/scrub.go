// Package scrub makes text from a cluster fit to pass on.
package scrub

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// How much is kept of a name or a reason, and of a message.
const (
	MaxNameBytes    = 253
	MaxMessageBytes = 2048
)

const ellipsis = "…"

// escapeCode is a terminal's control sequence, or one of its strings. Unlike a terminal it gives up
// at the end of the line, so that a stray byte in a log cannot swallow the rest.
var escapeCode = regexp.MustCompile(`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]`)

// Plain returns valid UTF-8 without escape codes, and with no control but line breaks and tabs.
func Plain(text string) string {
	text = escapeCode.ReplaceAllString(strings.ToValidUTF8(text, string(utf8.RuneError)), "")
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
		case r == '\r':
			return '\n' // a progress bar's frames
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Output is Plain for what a workload printed, which may also hold credentials.
func Output(text string) string { return mask(strings.TrimRight(Plain(text), "\n\t ")) }

// Line puts text on one line of at most limit bytes.
func Line(text string, limit int) string { return Head(strings.Join(strings.Fields(text), " "), limit) }

// Name is Plain for a name or a reason.
func Name(text string) string { return Line(Plain(text), MaxNameBytes) }

// Head keeps the start of text, in at most limit bytes.
func Head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(limit-len(ellipsis), 0)], "") + ellipsis
}

// Tail keeps the end of text, in at most limit bytes.
func Tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return ellipsis + strings.ToValidUTF8(text[len(text)-max(limit-len(ellipsis), 0):], "")
}
