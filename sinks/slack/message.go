package slack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	slackgo "github.com/slack-go/slack"
)

// message is what one post or update says. All its text is escaped.
type message struct {
	text   string // for notifications
	blocks []slackgo.Block
	plain  string // says it all, for when Slack rejects the blocks
}

func (m *message) add(block slackgo.Block, plain string) {
	m.blocks = append(m.blocks, block)
	if plain != "" {
		m.plain = strings.TrimPrefix(m.plain+"\n"+plain, "\n")
	}
}

func (m *message) header(text string) {
	text = cut(text, maxHeader)
	m.add(slackgo.NewHeaderBlock(plainText(text)), text)
}

// section is plain_text, in which a Job's text cannot format. It is left out if it has nothing to say.
func (m *message) section(text string, fields ...string) {
	if text = cut(strings.TrimSpace(text), maxSection); text == "" {
		return
	}
	var objects []*slackgo.TextBlockObject
	for _, field := range fields {
		objects = append(objects, plainText(field))
	}
	m.add(slackgo.NewSectionBlock(plainText(text), objects, nil), strings.Join(append([]string{text}, fields...), "\n"))
}

func (m *message) markdown(text string) {
	m.add(slackgo.NewSectionBlock(markdownText(text), nil, nil), text)
}

func (m *message) code(text string) {
	if strings.TrimSpace(text) != "" {
		m.add(slackgo.NewSectionBlock(markdownText("```"+inCode.Replace(text)+"```"), nil, nil), text)
	}
}

func (m *message) footer(markdown string) {
	m.add(slackgo.NewContextBlock("", markdownText(markdown)), "")
}

func (m *message) buttons(links []link) {
	var buttons []slackgo.BlockElement
	for i, l := range links {
		buttons = append(buttons, slackgo.NewButtonBlockElement(fmt.Sprint("link-", i), "", plainText(l.text)).WithURL(l.url))
	}
	if len(buttons) > 0 {
		m.add(slackgo.NewActionBlock("", buttons...), "")
	}
}

// addressed returns the message with its mentions and a note on how it came here.
func (m message) addressed(mentions, notes []string) message {
	var extra message
	if len(mentions) > 0 {
		extra.markdown(cut(strings.Join(mentions, " "), maxMentionsText))
		m.text = cut(extra.plain+" "+m.text, maxText)
	}
	if len(notes) > 0 {
		note := cut("⚠️ "+escape(strings.Join(notes, " ")), maxNotesText)
		extra.add(slackgo.NewContextBlock("", plainText(note)), note)
	}
	m.blocks = slices.Concat(m.blocks, extra.blocks)
	m.plain = strings.TrimPrefix(extra.plain+"\n"+m.plain, "\n")
	return m
}

func (m message) withoutBlocks() message { return message{text: cut(cmp.Or(m.plain, m.text), maxText)} }

func plainText(text string) *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.PlainTextType, text, false, false)
}

// markdownText is verbatim, so that Slack links no bare URL or name in it.
func markdownText(text string) *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.MarkdownType, text, false, true)
}
