package msteams

import (
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// Teams takes about 28 KB, but a card grows on its way through the workflow.
	maxPayloadBytes = 20_000
	// Teams shows no more buttons than this.
	maxButtons = 6
	maxLines   = 20
	// No part of a message is longer than longestPart, and none is cut shorter than shortestPart. Both are in characters.
	longestPart, shortestPart = 2500, 150
)

func render(p pace.Post) []byte {
	if p.Digest != nil {
		return digestCard(*p.Digest).payload()
	}
	return renderMessage(p.Messages[0])
}

// renderMessage cuts the longest parts until the card fits, and after them the last links.
func renderMessage(m message.Message) []byte {
	for partLimit := longestPart; ; {
		body := messageCard(m, partLimit).payload()
		switch {
		case len(body) <= maxPayloadBytes:
			return body
		case partLimit > shortestPart || len(m.Links) == 0:
			partLimit /= 2
		default:
			m.Links = m.Links[:len(m.Links)-1]
		}
	}
}

func messageCard(m message.Message, partLimit int) *card {
	c, cut := &card{}, func(text string) string { return clip.Characters.Head(text, partLimit) }
	c.add(newParagraph, heading(cut(m.Title()), colorOf(m)))
	c.add(newParagraph, plain(cut(m.Summary)))
	c.add(newParagraph, plain(cut(m.Status)))
	detail := linesOf(cut(m.Detail))
	for i, line := range detail[:min(len(detail), maxLines)] {
		c.add(spacingOf(i), plain(line))
	}
	if m.Hint != "" {
		c.add(newParagraph, plain("💡 "+cut(m.Hint)))
	}
	for i, fact := range m.Facts {
		c.add(spacingOf(i), bold(fact.Name+": "), plain(cut(fact.Value)))
	}
	log := linesOf(clip.Characters.Tail(m.LogTail, partLimit))
	for i, line := range log[max(len(log)-maxLines, 0):] {
		c.add(spacingOf(i), monospace(line))
	}
	c.add(newParagraph, monospace(m.Command))
	c.add(newParagraph, plain(m.AckAdvice()))
	for i, link := range m.Links {
		if i < maxButtons {
			c.Actions = append(c.Actions, openURL(link.Text, link.URL))
		} else {
			c.add(nextLine, linked(link))
		}
	}
	return c
}

// linesOf is needed because not every client shows a line break within a TextRun.
func linesOf(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
}

func spacingOf(line int) spacing {
	if line == 0 {
		return newParagraph
	}
	return nextLine
}

func colorOf(m message.Message) string {
	switch {
	case m.IsRecovery():
		return "Good"
	case m.Severity == event.SeverityInfo, m.Alert.Action == alert.Resolve, m.Alert.Action == alert.Acknowledge:
		return ""
	case m.Severity == event.SeverityWarning:
		return "Warning"
	}
	return "Attention"
}

func digestFits(d message.Digest) bool { return len(digestCard(d).payload()) <= maxPayloadBytes }

func digestCard(d message.Digest) *card {
	c := &card{}
	if d.IsOneLine() {
		c.add(newParagraph, plain(d.Title))
		return c
	}
	c.add(newParagraph, heading(d.Title, ""))
	c.add(newParagraph, plain(d.Summary))
	for _, group := range d.Groups {
		c.add(newParagraph, bold(group.Heading))
		var withoutLinks []string
		for _, entry := range group.Entries {
			if len(entry.Links) == 0 && !d.IsReport {
				withoutLinks = append(withoutLinks, entry.Name)
				continue
			}
			runs := []textRun{plain(entry.Name)}
			for _, link := range entry.Links {
				runs = append(runs, linked(link))
			}
			c.add(nextLine, runs...)
		}
		c.add(nextLine, plain(strings.Join(withoutLinks, ", ")))
		if group.Hint != "" {
			c.add(nextLine, plain("💡 "+group.Hint))
		}
	}
	for _, link := range d.Links {
		c.Actions = append(c.Actions, openURL(link.Text, link.URL))
	}
	return c
}
