package slack

import (
	"cmp"
	"slices"
	"strings"

	slackgo "github.com/slack-go/slack"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

// content is what one post or update says. All its text is escaped.
type content struct {
	text   string // for notifications
	blocks []slackgo.Block
	plain  string // says it all, for when Slack rejects the blocks
}

func (c *content) add(block slackgo.Block, plain string) {
	c.blocks = append(c.blocks, block)
	if plain != "" {
		c.plain = strings.TrimPrefix(c.plain+"\n"+plain, "\n")
	}
}

func (c *content) header(text string) {
	text = cut(text, maxHeader)
	c.add(slackgo.NewHeaderBlock(plainText(text)), text)
}

// section is plain_text, in which a Job's text cannot format. It is left out if it has nothing to say.
func (c *content) section(text string, fields ...string) {
	text = cut(strings.TrimSpace(text), maxSection)
	if text == "" {
		return
	}
	var objects []*slackgo.TextBlockObject
	for _, field := range fields {
		objects = append(objects, plainText(field))
	}
	c.add(slackgo.NewSectionBlock(plainText(text), objects, nil), strings.Join(append([]string{text}, fields...), "\n"))
}

func (c *content) markdown(text string) {
	c.add(slackgo.NewSectionBlock(markdownText(text), nil, nil), text)
}

func (c *content) code(text string) {
	if strings.TrimSpace(text) != "" {
		c.add(slackgo.NewSectionBlock(markdownText("```"+inCode.Replace(text)+"```"), nil, nil), text)
	}
}

func (c *content) footer(markdown string) {
	c.add(slackgo.NewContextBlock("", markdownText(markdown)), "")
}

// links are no buttons, beside which Slack shows a warning unless the app has a connection that answers each click.
func (c *content) links(links []message.Link) {
	var elements []slackgo.MixedElement
	for _, link := range links {
		if text := linkText(link); clip.UTF16.Len(text) <= maxSection {
			elements = append(elements, markdownText(text))
		}
	}
	const maxInABlock = 10
	for some := range slices.Chunk(elements, maxInABlock) {
		c.add(slackgo.NewContextBlock("", some...), "")
	}
}

// markdownLines fills as few sections as it can. plain stands for all of them.
func (c *content) markdownLines(lines []string, plain string) {
	text := lines[0]
	for _, line := range lines[1:] {
		if clip.UTF16.Len(text)+1+clip.UTF16.Len(line) > maxSection {
			c.add(slackgo.NewSectionBlock(markdownText(text), nil, nil), "")
			text = line
		} else {
			text += "\n" + line
		}
	}
	c.add(slackgo.NewSectionBlock(markdownText(text), nil, nil), plain)
}

// addressed returns the message with its mentions, and with warnings about how it came here.
func (c content) addressed(mentions, warnings []string) content {
	var extra content
	if len(mentions) > 0 {
		extra.markdown(cut(strings.Join(mentions, " "), maxMentionsText))
		c.text = cut(extra.plain+" "+c.text, maxText)
	}
	if len(warnings) > 0 {
		text := cut("⚠️ "+escape(strings.Join(warnings, " ")), maxWarningsText)
		extra.add(slackgo.NewContextBlock("", plainText(text)), text)
	}
	c.blocks = slices.Concat(c.blocks, extra.blocks)
	c.plain = strings.TrimPrefix(extra.plain+"\n"+c.plain, "\n")
	return c
}

func (c content) withoutBlocks() content { return content{text: cut(cmp.Or(c.plain, c.text), maxText)} }

func plainText(text string) *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.PlainTextType, text, false, false)
}

// markdownText is verbatim, so that Slack links no bare URL or name in it.
func markdownText(text string) *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.MarkdownType, text, false, true)
}
