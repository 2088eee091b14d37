package termui

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Printable keeps text from a file or a server from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case strconv.IsGraphic(r):
			return r
		case r == '\t', r == '\n':
			return ' '
		}
		return utf8.RuneError
	}, text)
}

// Age gives the time since then in whole seconds, or "-" for the zero time.
func Age(since time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return max(time.Since(since), 0).Round(time.Second).String()
}
