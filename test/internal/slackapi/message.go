package slackapi

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
)

// Message is a post.
type Message struct {
	Text        string  `json:"text"`
	Blocks      []Block `json:"blocks"`
	Parse       string  `json:"parse"`
	LinkNames   bool    `json:"link_names"`
	UnfurlLinks *bool   `json:"unfurl_links"`
	UnfurlMedia *bool   `json:"unfurl_media"`
}

// Block is a header, section or context block.
type Block struct {
	Type     string `json:"type"`
	Text     *Text  `json:"text"`
	Fields   []Text `json:"fields"`
	Elements []Text `json:"elements"`
}

// Text is a text object.
type Text struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim"`
}

// problem returns the first rule that the message breaks, or "".
func (m Message) problem() string {
	switch {
	case len(m.Blocks) == 0 || len(m.Blocks) > 50:
		return fmt.Sprintf("%d blocks", len(m.Blocks))
	case m.Parse == "full" || m.LinkNames:
		return "names would be linked"
	case m.UnfurlLinks == nil || *m.UnfurlLinks || m.UnfurlMedia == nil || *m.UnfurlMedia:
		return "links would unfurl"
	}
	problem := Text{Type: "plain_text", Text: m.Text}.problem(4000)
	for _, block := range m.Blocks {
		problem = cmp.Or(problem, block.problem())
	}
	return problem
}

func (b Block) problem() string {
	var problem string
	switch {
	case b.Type == "header" && b.Text != nil && b.Text.Type == "plain_text":
		problem = b.Text.problem(150)
	case b.Type == "section" && b.Text != nil && len(b.Fields) <= 10:
		problem = b.Text.problem(3000)
		for _, field := range b.Fields {
			problem = cmp.Or(problem, field.problem(2000))
		}
	case b.Type == "context" && len(b.Elements) > 0 && len(b.Elements) <= 10:
		for _, element := range b.Elements {
			problem = cmp.Or(problem, element.problem(3000))
		}
	default:
		problem = "a malformed " + b.Type + " block"
	}
	return problem
}

var escapes = regexp.MustCompile(`&(amp|lt|gt);`)

func (t Text) problem(limit int) string {
	switch length := len(utf16.Encode([]rune(t.Text))); {
	case length == 0 || length > limit:
		return fmt.Sprintf("text of %d characters, where the limit is %d", length, limit)
	case t.Type != "plain_text" && (t.Type != "mrkdwn" || !t.Verbatim):
		return "text that Slack would link: " + t.Text
	case strings.ContainsAny(escapes.ReplaceAllString(t.Text, ""), "&<>"):
		return "unescaped text: " + t.Text
	}
	return ""
}
