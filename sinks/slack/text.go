package slack

import (
	"regexp"
	"strings"

	"github.com/slack-go/slack/slackutilsx"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// Slack's limits, in characters.
const (
	maxHeader  = 150
	maxSection = 3000
	maxText    = 4000
)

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
	text = inMarkdown.Replace(escape(text))
	if !strings.Contains(text, "_") { // the pattern is slow, and no Job's name has one
		return text
	}
	return openingUnderscore.ReplaceAllString(text, "${1}＿")
}

// inAddress replaces what would end the address of a link.
var inAddress = strings.NewReplacer("&", "&amp;", "<", "%3C", ">", "%3E", "|", "%7C", " ", "%20", "`", "%60")

func linkText(link message.Link) string {
	return "<" + inAddress.Replace(link.URL) + "|" + escapeMarkdown(link.Text) + ">"
}

// cut keeps the start of escaped text. It cuts between characters, and never inside an escape or a <link>.
func cut(text string, limit int) string {
	if clip.UTF16.Len(text) <= limit {
		return text
	}
	text = clip.UTF16.Prefix(text, limit-1)
	if open := strings.LastIndexByte(text, '<'); open > strings.LastIndexByte(text, '>') {
		text = text[:open]
	}
	if open := strings.LastIndexByte(text, '&'); open > strings.LastIndexByte(text, ';') && len(text)-open < len("&amp;") {
		text = text[:open]
	}
	return text + clip.Ellipsis
}

var restOfEscape = regexp.MustCompile(`^` + clip.Ellipsis + `[a-z]{0,3};`)

// cutStart keeps the end of escaped text, where a log says what went wrong.
func cutStart(text string, limit int) string {
	if clip.UTF16.Len(text) <= limit {
		return text
	}
	return restOfEscape.ReplaceAllString(clip.UTF16.Tail(text, limit), clip.Ellipsis)
}
