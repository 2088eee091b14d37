package message

import (
	"net/url"
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Of is New for an envelope. If jobherald has a page, the first link leads there.
func Of(envelope extension.Envelope, links Links) Message {
	m := New(envelope.Event, envelope.Alert, links)
	if m.AckCommand != "" {
		m.AckCommand += envelope.InstanceFlags
	}
	if base := envelope.ExternalURL; base != "" {
		m.Page, m.overview = Link{detailsText, base + m.path()}, overviewLink(base)
		m.Links = slices.Insert(m.Links, 0, m.Page)
	}
	return m
}

// path names the run's page, or the series' in an event about no run, or the overview in a test or a storm.
func (m Message) path() string {
	switch data := m.Event.Data; {
	case data.Job != nil && !m.IsAboutAlert():
		return "/runs/" + escapeURL(m.Event.RunUID())
	case data.SeriesName() != "":
		return seriesPath(data.Cluster, data.SeriesKey())
	}
	return "/"
}

const detailsText = "Details"

func overviewLink(base string) Link { return Link{"Overview", base + "/"} }

func seriesPath(cluster string, key event.SeriesKey) string {
	return "/series/" + escapeURL(key.Namespace) + "/" + escapeURL(key.Name) + "?cluster=" + url.QueryEscape(cluster) + "&kind=" + url.QueryEscape(string(key.Kind))
}

// PageLinks is for a message that is too short to have the operator's links. It is empty if jobherald has no page.
func (m Message) PageLinks() []Link { return linksIfSet(m.Page) }

func linksIfSet(link Link) []Link {
	if link.URL == "" {
		return nil
	}
	return []Link{link}
}
