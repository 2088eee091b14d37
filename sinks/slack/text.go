package slack

import (
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/slack-go/slack/slackutilsx"

	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// Slack's limits, in characters.
const (
	maxHeader  = 150
	maxSection = 3000
	maxText    = 4000
)

const ellipsis = "…"

// escape makes text from the cluster safe in any Slack text: it can then neither mention nor link.
func escape(text string) string {
	return slackutilsx.EscapeMessage(event.PlainText(text))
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

// inAddress replaces what would end the address of a link.
var inAddress = strings.NewReplacer("&", "&amp;", "<", "%3C", ">", "%3E", "|", "%7C", " ", "%20", "`", "%60")

func linkText(link message.Link) string {
	return "<" + inAddress.Replace(link.URL) + "|" + escapeMarkdown(link.Text) + ">"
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
		units += utf16.RuneLen(r)
		if units >= limit {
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
