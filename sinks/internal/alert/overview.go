package alert

import (
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

// Overview is what a report says below its title, which is the summary of its event. It is part of the saved state's format.
type Overview struct {
	// Team has the namespaces of the team that it is for. It is empty for the sink's own recipients.
	Team config.Patterns `json:"team,omitempty"`
	// Summary and Sections are empty when all is well.
	Summary  string    `json:"summary,omitempty"`
	Sections []Section `json:"sections,omitempty"`
}

// Section holds the first of Total lines.
type Section struct {
	Heading string `json:"heading"`
	Total   int    `json:"total"`
	Lines   []Line `json:"lines"`
}

// Line is about one series, or about several if Series is zero.
type Line struct {
	Series  event.SeriesKey `json:"series,omitzero"`
	Text    string          `json:"text"`
	Runbook string          `json:"runbook,omitempty"`
}

// Size is about what it takes of the saved state, in bytes. It takes nil.
func (o *Overview) Size() (size int) {
	const perLine = 100
	if o == nil {
		return 0
	}
	for _, section := range o.Sections {
		for _, line := range section.Lines {
			size += perLine + len(line.Series.Namespace) + len(line.Series.Name) + len(line.Text) + len(line.Runbook)
		}
	}
	return size
}
