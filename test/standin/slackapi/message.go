package slackapi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Message is a post.
type Message struct {
	Text        string  `json:"text"`
	Blocks      []Block `json:"blocks"`
	Parse       string  `json:"parse"`
	LinkNames   bool    `json:"link_names"`
	UnfurlLinks *bool   `json:"unfurl_links"`
	UnfurlMedia *bool   `json:"unfurl_media"`

	Channel   string    `json:"-"`
	Timestamp string    `json:"-"`
	At        time.Time `json:"-"`
	// Thread is the Timestamp of the message that it replies to.
	Thread    string `json:"-"`
	Broadcast bool   `json:"-"`
	// Attachments are as chat.update has last left them.
	Attachments []Attachment `json:"-"`
	// Update is what chat.update has last made of its text and blocks.
	Update *Message `json:"-"`

	shown string
}

// Block is a header, section or context block. Buttons are taken only in an [Attachment].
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

// InChannel reports whether those who do not open threads see it.
func (m Message) InChannel() bool { return m.Thread == "" || m.Broadcast }

// Shown returns what a reader sees, a line for each text: the blocks, or without any the plain text.
func (m Message) Shown() string {
	if len(m.Blocks) == 0 {
		return m.Text
	}
	return m.shown
}

func (m Message) blocksShown() string {
	var lines []string
	for _, block := range m.Blocks {
		if block.Text != nil {
			lines = append(lines, block.Text.shown())
		}
		for _, text := range slices.Concat(block.Fields, block.Elements) {
			lines = append(lines, text.shown())
		}
	}
	return strings.Join(lines, "\n")
}

// shown writes each link as [text](address).
func (t Text) shown() string {
	if t.Type != "mrkdwn" || !strings.Contains(t.Text, "<http") {
		return t.Text
	}
	return link.ReplaceAllStringFunc(t.Text, func(text string) string {
		parts := link.FindStringSubmatch(text)
		return fmt.Sprintf("[%s](%s)", parts[2], strings.ReplaceAll(parts[1], "&amp;", "&"))
	})
}

// Pings returns the users and groups that the message mentions.
func (m Message) Pings() []string {
	return slices.Compact(slices.Sorted(slices.Values(mentions.FindAllString(m.Text+"\n"+m.Shown(), -1))))
}

// problem returns the first rule that the message breaks, or "".
func (m Message) problem() string {
	switch {
	case len(m.Blocks) > 50:
		return fmt.Sprintf("%d blocks", len(m.Blocks))
	case m.Parse == "full" || m.LinkNames:
		return "names would be linked"
	case !isOff(m.UnfurlLinks) || !isOff(m.UnfurlMedia):
		return "links would unfurl"
	}
	problem := Text{Type: "mrkdwn", Verbatim: true, Text: m.Text}.problem(4000)
	if m.changesOnlyAttachments() {
		problem = ""
	}
	for _, block := range m.Blocks {
		problem = cmp.Or(problem, block.problem())
	}
	for _, attachment := range m.Attachments {
		problem = cmp.Or(problem, attachment.problem())
	}
	return problem
}

// changesOnlyAttachments is true of an update that leaves the text and the blocks as they are.
func (m Message) changesOnlyAttachments() bool {
	return m.Timestamp != "" && m.Text == "" && m.Blocks == nil && len(m.Attachments) > 0
}

func isOff(option *bool) bool { return option != nil && !*option }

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

var (
	escapes  = strings.NewReplacer("&amp;", "", "&lt;", "", "&gt;", "")
	mentions = regexp.MustCompile(`<@[UW][A-Z0-9]+>|<!subteam\^S[A-Z0-9]+>`)
	link     = regexp.MustCompile(`<(https?://[^<>\s|]+)\|([^<>]+)>`)
	// What else may stand in angle brackets. <!channel> and its like may not.
	datesAndLinks = regexp.MustCompile(`<!date\^\d+\^[^<>|^]+\|[^<>]+>|<https?://[^<>\s|]+(\|[^<>]+)?>`)
)

func (t Text) problem(limit int) string {
	bare := t.Text
	if t.Type == "mrkdwn" && strings.Contains(bare, "<") {
		bare = datesAndLinks.ReplaceAllString(mentions.ReplaceAllString(bare, ""), "")
	}
	isVerbatim := t.Type == "mrkdwn" && t.Verbatim
	length := len(utf16.Encode([]rune(t.Text)))
	switch {
	case strings.TrimSpace(t.Text) == "" || length > limit:
		return fmt.Sprintf("text of %d characters, where the limit is %d", length, limit)
	case t.Type != "plain_text" && !isVerbatim:
		return "text that Slack would link: " + t.Text
	case strings.ContainsAny(escapes.Replace(bare), "&<>"):
		return "unescaped text: " + t.Text
	case !utf8.ValidString(t.Text) || strings.ContainsFunc(t.Text, isUnshowable):
		return fmt.Sprintf("garbled text: %q", t.Text)
	}
	return ""
}

func isUnshowable(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
