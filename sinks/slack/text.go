package slack

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/slack-go/slack/slackutilsx"
)

// Slack's limits, in characters.
const (
	maxHeader  = 150
	maxSection = 3000
	maxText    = 4000
	maxButton  = 75
	maxURL     = 3000
)

const ellipsis = "…"

var terminalCodes = regexp.MustCompile(`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)`)

// escape makes text from the cluster safe in any Slack text: it can then neither mention nor link.
func escape(text string) string {
	text = terminalCodes.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), "")
	return slackutilsx.EscapeMessage(strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r == '\r':
			return '\n' // a progress bar's lines
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n")))
}

// Slack has no escape for its own marks, so they are replaced with ones that look alike.
var (
	inCode     = strings.NewReplacer("`", "ˋ")
	inMarkdown = strings.NewReplacer("`", "ˋ", "*", "∗", "~", "∼")
	// An underscore within a word marks nothing, and people copy such names.
	openingUnderscore = regexp.MustCompile(`(^|[^\pL\pN])_`)
)

// escapeMarkdown also keeps text from formatting what is around it.
func escapeMarkdown(text string) string {
	return openingUnderscore.ReplaceAllString(inMarkdown.Replace(escape(text)), "${1}＿")
}

// length counts UTF-16 units, which is the stricter reading of Slack's "characters".
func length(text string) (units int) {
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

// cut keeps the start of escaped text. It cuts between characters, and never inside an escape or a <link>.
func cut(text string, limit int) string {
	if length(text) <= limit {
		return text
	}
	units := 0
	for i, r := range text {
		if units += utf16.RuneLen(r); units >= limit {
			text = text[:i]
			break
		}
	}
	if open := strings.LastIndexByte(text, '<'); open > strings.LastIndexByte(text, '>') {
		text = text[:open]
	}
	if open := strings.LastIndexByte(text, '&'); open > strings.LastIndexByte(text, ';') && len(text)-open < len("&amp;") {
		text = text[:open]
	}
	return text + ellipsis
}

var restOfEscape = regexp.MustCompile(`^[a-z]{0,3};`)

// cutStart keeps the end of escaped text, where a log says what went wrong.
func cutStart(text string, limit int) string {
	excess := length(text) - limit
	if excess <= 0 {
		return text
	}
	for i, r := range text {
		if excess < 0 {
			return ellipsis + restOfEscape.ReplaceAllString(text[i:], "")
		}
		excess -= utf16.RuneLen(r)
	}
	return ellipsis
}
