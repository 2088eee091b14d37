package slack

import (
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

const (
	// Any group fits in a section, and with its mentions and warnings a digest fits in a message's plain text.
	maxDigestText = 2990
	// Slack takes 50 blocks, and does not say how much text in all.
	maxDigestBlocks = 45
	maxDigestLinks  = 8000
	maxDigestName   = 160
	maxReportLine   = 300
	// An entry's further links are left out, so that long addresses cannot make a digest for each Job.
	maxEntryLinks = 600
)

func digestFits(d message.Digest) bool {
	c, linksLength := digestContent(d)
	textFits := clip.UTF16.Len(c.plain) <= maxDigestText && linksLength <= maxDigestLinks
	return textFits && len(c.blocks) <= maxDigestBlocks
}

func renderDigest(p pace.Post) content {
	c, _ := digestContent(*p.Digest)
	if !p.Digest.IsReport {
		c.footer("jobherald · " + localTime(p.Messages[0].Alert.At))
	}
	c.text = c.plain
	return c
}

func digestContent(d message.Digest) (c content, linksLength int) {
	if d.IsOneLine() {
		c.section(escape(d.Title))
		return c, 0
	}
	c.header(escape(d.Title))
	c.section(escape(d.Summary))
	separator, maxName := ", ", maxDigestName
	if d.IsReport {
		separator, maxName = "\n", maxReportLine
	}
	for _, group := range d.Groups {
		var names []string
		for _, entry := range group.Entries {
			names = append(names, cut(escape(entry.Name), maxName))
		}
		heading, hint := cut(escape(group.Heading), 2*maxField), ""
		if group.Hint != "" {
			hint = "💡 " + cut(escape(group.Hint), maxField)
		}
		hasLinks := slices.ContainsFunc(group.Entries, func(entry message.Entry) bool { return len(entry.Links) > 0 })
		if !hasLinks {
			c.section(heading + "\n" + strings.Join(names, separator) + "\n" + hint)
			continue
		}
		var linked []string
		for _, entry := range group.Entries {
			links := entryLinks(entry)
			linked = append(linked, cut(escapeMarkdown(entry.Name), maxName)+links)
			linksLength += clip.UTF16.Len(links)
		}
		c.section(heading)
		c.markdownLines(linked, strings.Join(names, separator))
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
