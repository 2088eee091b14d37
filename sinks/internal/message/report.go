package message

import (
	"fmt"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// NewReport lays out a report as a digest, with at most so many lines in each section.
func NewReport(envelope extension.Envelope, lines int) Digest {
	overview, data, base := envelope.Alert.Report, envelope.Event.Data, envelope.ExternalURL
	d := Digest{Title: data.Summary, IsReport: true, Summary: overview.Summary}
	for _, section := range overview.Sections {
		group := Group{Heading: fmt.Sprintf("%s (%d)", section.Heading, section.Total)}
		for _, line := range section.Lines[:min(len(section.Lines), lines)] {
			var links []Link
			if base != "" && line.Series.Name != "" {
				links = append(links, Link{detailsText, base + seriesPath(data.Cluster, line.Series)})
			}
			group.Entries = append(group.Entries, Entry{Line(line.Text, maxSummary), withRunbook(links, line.Runbook)})
		}
		if left := section.Total - len(group.Entries); left > 0 {
			group.Entries = append(group.Entries, Entry{Name: fmt.Sprintf("and %d more", left)})
		}
		d.Groups = append(d.Groups, group)
	}
	if base != "" && d.Summary != "" {
		d.Links = []Link{overviewLink(base)}
	}
	return d
}

// IsOneLine reports whether the title is all that there is to say.
func (d Digest) IsOneLine() bool { return d.IsReport && d.Summary == "" }
