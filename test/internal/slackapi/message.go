package slackapi

import (
	"cmp"
	"encoding/json"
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
	// Update is what chat.update has last made of it.
	Update *Message `json:"-"`
}

// Block is a header, section, context or actions block.
type Block struct {
	Type     string    `json:"type"`
	Text     *Text     `json:"text"`
	Fields   []Text    `json:"fields"`
	Elements []Element `json:"elements"`
}

// Text is a text object.
type Text struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim"`
}

// Element is a text object, or a button with that text.
type Element struct {
	Text
	IsButton      bool
	URL, ActionID string
}

// UnmarshalJSON tells the two apart.
func (e *Element) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &e.Text) == nil {
		return nil
	}
	var button struct {
		Type, URL string
		Text      Text
		ActionID  string `json:"action_id"`
	}
	err := json.Unmarshal(data, &button)
	*e = Element{button.Text, button.Type == "button", button.URL, button.ActionID}
	return err
}

// InChannel reports whether those who do not open threads see it.
func (m Message) InChannel() bool { return m.Thread == "" || m.Broadcast }

// Shown returns what a reader sees, a line for each text: the blocks, or without any the plain text.
func (m Message) Shown() string {
	if len(m.Blocks) == 0 {
		return m.Text
	}
	var lines []string
	for _, block := range m.Blocks {
		if block.Text != nil {
			lines = append(lines, block.Text.Text)
		}
		for _, field := range block.Fields {
			lines = append(lines, field.Text)
		}
		for _, element := range block.Elements {
			if element.IsButton {
				lines = append(lines, fmt.Sprintf("[%s](%s)", element.Text.Text, element.URL))
			} else {
				lines = append(lines, element.Text.Text)
			}
		}
	}
	return strings.Join(lines, "\n")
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
	case m.UnfurlLinks == nil || *m.UnfurlLinks || m.UnfurlMedia == nil || *m.UnfurlMedia:
		return "links would unfurl"
	}
	problem := Text{Type: "mrkdwn", Verbatim: true, Text: m.Text}.problem(4000)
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
	case (b.Type == "context" || b.Type == "actions") && len(b.Elements) > 0 && len(b.Elements) <= 10:
		ids := map[string]bool{}
		for _, element := range b.Elements {
			if element.IsButton != (b.Type == "actions") || element.IsButton && ids[element.ActionID] {
				return "a misplaced or repeated element"
			}
			problem, ids[element.ActionID] = cmp.Or(problem, element.problem()), true
		}
	default:
		problem = "a malformed " + b.Type + " block"
	}
	return problem
}

func (e Element) problem() string {
	if !e.IsButton {
		return e.Text.problem(3000)
	}
	if e.Type != "plain_text" || len(e.URL) > 3000 || !webAddress.MatchString(e.URL) {
		return "a malformed button for " + e.URL
	}
	return e.Text.problem(75)
}

var (
	escapes    = regexp.MustCompile(`&(amp|lt|gt);`)
	mentions   = regexp.MustCompile(`<@[UW][A-Z0-9]+>|<!subteam\^S[A-Z0-9]+>`)
	webAddress = regexp.MustCompile(`^https?://[!#-;=?-~]+$`)
	// What else may stand in angle brackets. <!channel> and its like may not.
	datesAndLinks = regexp.MustCompile(`<!date\^\d+\^[^<>|^]+\|[^<>]+>|<https?://[^<>\s|]+(\|[^<>]+)?>`)
)

func (t Text) problem(limit int) string {
	bare := t.Text
	if t.Type == "mrkdwn" {
		bare = datesAndLinks.ReplaceAllString(mentions.ReplaceAllString(bare, ""), "")
	}
	switch length := len(utf16.Encode([]rune(t.Text))); {
	case strings.TrimSpace(t.Text) == "" || length > limit:
		return fmt.Sprintf("text of %d characters, where the limit is %d", length, limit)
	case t.Type != "plain_text" && (t.Type != "mrkdwn" || !t.Verbatim):
		return "text that Slack would link: " + t.Text
	case strings.ContainsAny(escapes.ReplaceAllString(bare, ""), "&<>"):
		return "unescaped text: " + t.Text
	case !utf8.ValidString(t.Text) || strings.ContainsFunc(t.Text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }):
		return fmt.Sprintf("garbled text: %q", t.Text)
	}
	return ""
}
