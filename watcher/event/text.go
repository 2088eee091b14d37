package event

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapeCode is a terminal's control sequence, or one of its strings. Unlike a terminal it gives up
// at the end of the line, so that a stray byte in a log cannot swallow the rest.
var escapeCode = regexp.MustCompile(`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]`)

// PlainText makes text from a cluster fit to show: valid UTF-8 without escape codes, and with no control but line breaks and tabs.
func PlainText(text string) string {
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	if strings.Contains(text, "\x1b") || strings.Contains(text, "\u009b") { // the pattern is slow, and most text has neither
		text = escapeCode.ReplaceAllString(text, "")
	}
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

// OneLine is PlainText with a single space for each run of white space.
func OneLine(text string) string { return strings.Join(strings.Fields(PlainText(text)), " ") }
