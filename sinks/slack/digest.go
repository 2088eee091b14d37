package slack

import (
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

const (
	// Any group fits in a section, and with its mentions and notes a digest fits in a message's plain text.
	maxDigestText = 2990
	// Slack takes 50 blocks, and does not say how much text in all.
	maxDigestBlocks = 45
	maxDigestLinks  = 8000
	maxDigestName   = 160
	// An entry's further links are left out, so that long addresses cannot make a digest for each Job.
	maxEntryLinks = 600
)

// renderDigest names as many of messages as fit in one, and returns their indexes.
func renderDigest(messages []message.Message) (c content, named []int) {
	digest := message.NewDigest(messages, func(d message.Digest) bool {
		c, linksLength := digestContent(d)
		return clip.UTF16.Len(c.plain) <= maxDigestText && len(c.blocks) <= maxDigestBlocks && linksLength <= maxDigestLinks
	})
	c, _ = digestContent(digest)
	c.footer("jobherald · " + localTime(messages[0].Alert.At))
	c.text = c.plain
	return c, digest.Included
}

func digestContent(d message.Digest) (c content, linksLength int) {
	c.header(escape(d.Title))
	for _, group := range d.Groups {
		var names []string
		for _, entry := range group.Entries {
			names = append(names, cut(escape(entry.Name), maxDigestName))
		}
		heading, hint := cut(escape(group.Heading), 2*maxField), ""
		if group.Hint != "" {
			hint = "💡 " + cut(escape(group.Hint), maxField)
		}
		hasLinks := slices.ContainsFunc(group.Entries, func(entry message.Entry) bool { return len(entry.Links) > 0 })
		if !hasLinks {
			c.section(heading + "\n" + strings.Join(names, ", ") + "\n" + hint)
			continue
		}
		var linked []string
		for _, entry := range group.Entries {
			links := entryLinks(entry)
			linked = append(linked, cut(escapeMarkdown(entry.Name), maxDigestName)+links)
			linksLength += clip.UTF16.Len(links)
		}
		c.section(heading)
		c.markdownLines(linked, strings.Join(names, ", "))
		c.section(hint)
	}
	c.links(d.Links)
	return c, linksLength
}

func entryLinks(entry message.Entry) (text string) {
	for _, link := range entry.Links {
		if more := " " + linkText(link); clip.UTF16.Len(text+more) <= maxEntryLinks {
			text += more
		}
	}
	return text
}
