package message

import (
	"regexp"
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
)

// Line makes text from outside one line of at most limit characters, with nothing in it that could reorder the words around it.
func Line(text string, limit int) string {
	return clip.Characters.Head(event.OneLine(text), limit)
}

var (
	lookAlikes = strings.NewReplacer("<", "‹", ">", "›", "](", "] (", "`", "ˋ")
	// An @ within a word, as in image@sha256:…, pings nobody unless it names a whole room.
	mention = regexp.MustCompile(`\B@|@(everyone|here)`)
)

// Inert is for text that a service passes on to a chat whose markup is not known. Look-alikes take the place of
// the characters with which it could ping someone, or make a tag, a code block or a link with a text of its own.
func Inert(text string) string {
	text = lookAlikes.Replace(text)
	if !strings.Contains(text, "@") { // the pattern is slow, and most text has none
		return text
	}
	return mention.ReplaceAllString(text, "＠${1}")
}
