package message

import (
	"errors"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/jobherald/jobherald/config"
)

const (
	maxLinks    = 10
	maxLinkText = 75
	maxURLBytes = 3000
)

// LinkSetting is one entry of a sink's "links".
type LinkSetting struct {
	Text string `yaml:"text"`
	URL  string `yaml:"url"`
}

// Link has the operator's text, and an HTTP address in which the values from the event are escaped.
type Link struct{ Text, URL string }

// Links are a sink's, ready to be filled in.
type Links []linkTemplate

type linkTemplate struct {
	text string
	url  *Template
	// pastLimit reports that the link is left out of a message.
	pastLimit func(Message, error)
}

var escapesItself = regexp.MustCompile(`\{\{[^}]*\burlquery\b`)

// NewLinks checks the block's "links".
func NewLinks(block *config.Block, settings []LinkSetting, log *slog.Logger) (links Links) {
	if len(settings) > maxLinks {
		block.Errorf("links", "a message takes %d at most", maxLinks)
	}
	for i, setting := range settings {
		text := Line(setting.Text, len(setting.Text))
		address, err := ParseTemplate(setting.URL, escapeURL, nil)
		switch {
		case text == "" || utf8.RuneCountInString(text) > maxLinkText:
			block.Errorf("links", "entry %d needs a text of 1 to %d characters, such as Logs", i+1, maxLinkText)
		case err != nil:
			block.Errorf("links", "%s: %v", setting.Text, err)
		case escapesItself.MatchString(setting.URL):
			block.Errorf("links", "%s: values are escaped already; remove urlquery", setting.Text)
		default:
			sample, _ := address.Execute(Sample()) // ParseTemplate has run it on the same
			if err := config.CheckURL(sample); err != nil {
				block.Errorf("links", "%s: the url %v", setting.Text, err)
			}
			warning := rate.Sometimes{Interval: time.Minute}
			links = append(links, linkTemplate{text, address, func(m Message, err error) {
				warning.Do(func() {
					log.Warn("a link's template failed, so the link is left out", "link", text, "job", m.Event.Subject, "err", err)
				})
			}})
		}
	}
	return links
}

// of leaves out a link that needs a part which the event lacks, such as the Job of a missed run.
func (ls Links) of(m Message) (links []Link) {
	for _, l := range ls {
		address, err := l.url.Execute(m)
		if limit, ok := errors.AsType[limitError](err); ok {
			l.pastLimit(m, limit)
		}
		if err == nil && isFitToLink(address) {
			links = append(links, Link{l.text, address})
		}
	}
	return links
}

const runbookText = "Runbook"

// withRunbook puts a Job's own runbook in place of the operator's link of that name, or else last.
func withRunbook(links []Link, address string) []Link {
	if address == "" || !isFitToLink(address) {
		return links
	}
	if i := slices.IndexFunc(links, func(l Link) bool { return strings.EqualFold(l.Text, runbookText) }); i >= 0 {
		links[i].URL = address
		return links
	}
	return append(links, Link{runbookText, address})
}

func isFitToLink(address string) bool {
	return len(address) <= maxURLBytes && config.CheckURL(address) == nil
}

// escapeURL is right for a path and for a query.
func escapeURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
