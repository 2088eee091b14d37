// Package clip shortens text to a limit, and never cuts within a character.
package clip

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Ellipsis marks where text was cut. It counts toward the limit.
const Ellipsis = "…"

// Unit is what a limit counts.
type Unit int

// The units. UTF16 is the stricter reading of a service's "characters".
const (
	Bytes Unit = iota
	Characters
	UTF16
)

// Len measures text.
func (u Unit) Len(text string) (units int) {
	switch u {
	case Bytes:
		return len(text)
	case Characters:
		return utf8.RuneCountInString(text)
	}
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

// Prefix keeps the start of text as valid UTF-8, and leaves no mark.
func (u Unit) Prefix(text string, limit int) string {
	end := 0
	for end < len(text) {
		_, size := utf8.DecodeRuneInString(text[end:])
		if limit -= u.Len(text[end : end+size]); limit < 0 {
			break
		}
		end += size
	}
	return strings.ToValidUTF8(text[:end], "")
}

// Head keeps the start of text.
func (u Unit) Head(text string, limit int) string {
	if u.Len(text) <= limit {
		return text
	}
	return u.Prefix(text, limit-u.Len(Ellipsis)) + Ellipsis
}

// Tail keeps the end of text, where a log says what went wrong.
func (u Unit) Tail(text string, limit int) string {
	if u.Len(text) <= limit {
		return text
	}
	start := len(text)
	for limit -= u.Len(Ellipsis); start > 0; {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		if limit -= u.Len(text[start-size : start]); limit < 0 {
			break
		}
		start -= size
	}
	return Ellipsis + strings.ToValidUTF8(text[start:], "")
}
