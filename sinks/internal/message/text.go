package message

import (
	"regexp"
	"strings"

	"github.com/jobherald/jobherald/watcher/event"
)

const ellipsis = "…"

// Head keeps the start of text, in at most limit characters.
func Head(text string, limit int) string {
	characters := []rune(text)
	if len(characters) <= limit {
		return text
	}
	return string(characters[:max(limit-1, 0)]) + ellipsis
}

// Tail keeps the end of text, where a log says what went wrong, in at most limit characters.
func Tail(text string, limit int) string {
	characters := []rune(text)
	if len(characters) <= limit {
		return text
	}
	return ellipsis + string(characters[len(characters)-max(limit-1, 0):])
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Line makes text from outside one line of at most limit characters, with nothing in it that could reorder the words around it.
func Line(text string, limit int) string { return Head(oneLine(event.PlainText(text)), limit) }

var (
	lookAlikes = strings.NewReplacer("<", "‹", ">", "›", "](", "] (", "`", "ˋ")
	// An @ within a word, as in image@sha256:…, pings nobody unless it names a whole room.
	mention = regexp.MustCompile(`\B@|@(everyone|here)`)
)

// Inert is for text that a service passes on to a chat whose markup is not known. Look-alikes take the place of
// the characters with which it could ping someone, or make a tag, a code block or a link with a text of its own.
func Inert(text string) string {
	return mention.ReplaceAllString(lookAlikes.Replace(text), "＠${1}")
}
