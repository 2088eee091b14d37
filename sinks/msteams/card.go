package msteams

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/sinks/internal/message"
)

type payload struct {
	Type        string       `json:"type"`
	Attachments []attachment `json:"attachments"`
}

type attachment struct {
	ContentType string  `json:"contentType"`
	ContentURL  *string `json:"contentUrl"`
	Content     card    `json:"content"`
}

type card struct {
	Type    string   `json:"type"`
	Version string   `json:"version"`
	Body    []block  `json:"body"`
	Actions []action `json:"actions,omitempty"`
	Teams   struct {
		Width string `json:"width"`
	} `json:"msteams"`
}

// block is a RichTextBlock. Unlike a TextBlock or a FactSet, it reads no Markdown.
type block struct {
	Type    string    `json:"type"`
	Spacing spacing   `json:"spacing,omitempty"`
	Inlines []textRun `json:"inlines"`
}

type spacing string

const (
	newParagraph spacing = ""
	nextLine     spacing = "None"
)

type textRun struct {
	Type         string  `json:"type"`
	Text         string  `json:"text"`
	Weight       string  `json:"weight,omitempty"`
	Size         string  `json:"size,omitempty"`
	Color        string  `json:"color,omitempty"`
	FontType     string  `json:"fontType,omitempty"`
	SelectAction *action `json:"selectAction,omitempty"`
}

type action struct {
	Type  string `json:"type"`
	Title string `json:"title,omitempty"`
	URL   string `json:"url"`
}

func openURL(title, url string) action { return action{"Action.OpenUrl", title, url} }

// Even in a TextRun, a workflow may make a mention of <at>, and a card reads {{DATE()}} and {{TIME()}}.
var (
	mentionTag    = regexp.MustCompile(`(?i)<(/?at\b)`)
	dateFunctions = strings.NewReplacer("{{DATE", "{{ DATE", "{{TIME", "{{ TIME")
)

func plain(text string) textRun {
	return textRun{Type: "TextRun", Text: dateFunctions.Replace(mentionTag.ReplaceAllString(text, "‹$1"))}
}

func bold(text string) textRun {
	run := plain(text)
	run.Weight = "Bolder"
	return run
}

func heading(text, color string) textRun {
	run := bold(text)
	run.Size, run.Color = "Medium", color
	return run
}

func monospace(text string) textRun {
	run := plain(text)
	run.FontType = "Monospace"
	return run
}

func linked(link message.Link) textRun {
	run := plain(" " + link.Text)
	run.Color, run.SelectAction = "Accent", new(openURL("", link.URL))
	return run
}

// add leaves out a line without text.
func (c *card) add(space spacing, runs ...textRun) {
	runs = slices.DeleteFunc(runs, func(run textRun) bool { return run.Text == "" })
	if len(runs) > 0 {
		c.Body = append(c.Body, block{"RichTextBlock", space, runs})
	}
}

func (c *card) payload() []byte {
	c.Type, c.Version, c.Teams.Width = "AdaptiveCard", "1.2", "Full"
	body, _ := json.Marshal(payload{"message", []attachment{{ContentType: "application/vnd.microsoft.card.adaptive", Content: *c}}}) // it holds only strings
	return body
}
