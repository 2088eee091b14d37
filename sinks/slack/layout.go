package slack

import (
	"regexp"
	"strings"
	"text/template"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/watcher/event"
)

const maxLinks = 10

type linkSetting struct {
	Text string `yaml:"text"`
	URL  string `yaml:"url"`
}

// layout is what the operator has changed about messages.
type layout struct {
	template *template.Template // nil for the default text
	links    []linkTemplate
}

type linkTemplate struct {
	text string
	url  *template.Template
}

type link struct{ text, url string }

var escapesItself = regexp.MustCompile(`\{\{[^}]*\burlquery\b`)

func newLayout(block *config.Block, cfg *settings) (l layout) {
	if cfg.Template != "" {
		var err error
		if l.template, err = parseTemplate("template", cfg.Template, escapeMarkdown); err != nil {
			block.Errorf("template", "%s", templateProblem(err))
		}
	}
	if len(cfg.Links) > maxLinks {
		block.Errorf("links", "a message takes %d at most", maxLinks)
	}
	for i, setting := range cfg.Links {
		url, err := parseTemplate("url", setting.URL, escapeURL)
		switch text := escape(setting.Text); {
		case text == "" || length(text) > maxButton:
			block.Errorf("links", "entry %d needs a text of 1 to %d characters, such as Logs", i+1, maxButton)
		case err != nil:
			block.Errorf("links", "%s: %s", setting.Text, templateProblem(err))
		case escapesItself.MatchString(setting.URL):
			block.Errorf("links", "%s: values are escaped already; remove urlquery", setting.Text)
		default:
			sample, _ := execute(url, fullSample())
			if err := httpsend.CheckURL(sample); err != nil {
				block.Errorf("links", "%s: the url %v", setting.Text, err)
			}
			l.links = append(l.links, linkTemplate{text, url})
		}
	}
	return l
}

func templateProblem(err error) string {
	return strings.NewReplacer("template: template:", "line ", "template: url:", "line ", "slack.view", "Event", "\n", " ").Replace(err.Error())
}

// text returns "" if the default is to go out.
func (l layout) text(e event.Event) (string, error) {
	if l.template == nil || e.Type == event.CheckTest {
		return "", nil
	}
	text, err := execute(l.template, e)
	if err != nil {
		return "", err
	}
	return cut(text, maxSection), nil
}

// linksFor leaves out a link that needs a part which the event lacks, such as the Job of a missed run.
func (l layout) linksFor(e event.Event) (links []link) {
	for _, t := range l.links {
		if url, err := execute(t.url, e); err == nil && len(url) <= maxURL && httpsend.CheckURL(url) == nil {
			links = append(links, link{t.text, url})
		}
	}
	return links
}
