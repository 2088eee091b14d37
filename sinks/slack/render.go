package slack

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// What each part of a message may take once it is escaped, well within Slack's limits and a reader's patience.
const (
	maxSummary      = 1000
	maxDetail       = 1000
	maxField        = 200
	maxLogTail      = 2500
	maxMentionsText = 500
	maxWarningsText = 300
)

// layout turns messages into blocks.
type layout struct {
	template *message.Template // nil for the default text

	log             *slog.Logger
	templateWarning rate.Sometimes
}

func newLayout(block *config.Block, template string, log *slog.Logger) *layout {
	l := &layout{log: log, templateWarning: rate.Sometimes{Interval: time.Minute}}
	if template != "" {
		var err error
		l.template, err = message.ParseTemplate(template, escapeMarkdown, nil)
		if err != nil {
			block.Errorf("template", "%v", err)
		}
	}
	return l
}

// templateText returns "" if the default is to go out. A template is written for Jobs, and would not say why an alert has ended, or who has it.
func (l *layout) templateText(m message.Message) string {
	if l.template == nil || m.Event.Type == event.CheckTest || m.IsAboutAlert() {
		return ""
	}
	text, err := l.template.Execute(m)
	if err != nil {
		l.templateWarning.Do(func() {
			l.log.Warn("the template failed, so the default message goes out", "type", m.Event.Type.Short(), "job", m.Event.Subject, "err", err)
		})
	}
	return cut(text, maxSection)
}

func (l *layout) render(m message.Message) (c content) {
	text := l.templateText(m)
	if text == "" {
		return renderDefault(m)
	}
	c.text = strings.TrimSpace(cut(lead(m), maxField) + " " + text)
	c.section(lead(m))
	c.markdown(text)
	c.links(m.Links)
	return c
}

func renderDefault(m message.Message) (c content) {
	var fields []string
	for _, fact := range m.Facts {
		fields = append(fields, cut(escape(fact.Name+": "+fact.Value), maxField))
	}
	c.text = notificationText(m)
	c.header(escape(m.Title()))
	c.section(summary(m), fields...)
	c.section(cut(escape(m.Status), maxDetail))
	c.section(cut(escape(m.Detail), maxDetail))
	if m.Hint != "" {
		c.section("💡 " + cut(escape(m.Hint), maxDetail))
	}
	c.code(cutStart(escape(m.LogTail), maxLogTail))
	c.code(escape(m.Command))
	c.links(m.Links)
	c.footer(footer(m.Event) + ackAdvice(m))
	return c
}

// renderReply is short: the thread's first message has said the rest.
func (l *layout) renderReply(m message.Message) (c content) {
	if l.template != nil && !m.IsAboutAlert() {
		return l.render(m)
	}
	c.text = notificationText(m)
	c.section(m.Icon + " " + c.text + m.Streak())
	c.links(m.PageLinks())
	c.footer(footer(m.Event))
	return c
}

func summary(m message.Message) string { return cut(cmp.Or(escape(m.Summary), m.Icon), maxSummary) }

// lead says what the event alone does not: that the series flaps, or that the trouble is not new.
func lead(m message.Message) string {
	switch n := m.Alert; {
	case m.IsAboutAlert():
		return ""
	case n.Flapping != nil && n.Action == alert.Resolve:
		return escape(m.Heading + ".")
	case n.Flapping != nil:
		return escape(m.Heading + ". " + m.Status)
	case n.Action == alert.Remind || n.WasSilenced || n.Found:
		return escape(m.Status)
	}
	return ""
}

func notificationText(m message.Message) string {
	return strings.TrimSpace(cut(lead(m), maxField) + " " + summary(m))
}

func footer(e event.Event) string {
	text := "jobherald · " + localTime(e.Time)
	if cronJob := e.Data.CronJob; cronJob != nil && !cronJob.ScheduledAt.IsZero() {
		text += " · due " + localTime(cronJob.ScheduledAt)
	}
	return text
}

// ackAdvice needs no escaping, since the command has only what is safe in a shell.
func ackAdvice(m message.Message) string {
	if m.AckCommand == "" {
		return ""
	}
	return " · to acknowledge: `" + m.AckCommand + "`"
}

// localTime has Slack show t in each reader's own zone.
func localTime(t time.Time) string {
	return fmt.Sprintf("<!date^%d^{date_short_pretty} {time_secs}|%s>", max(t.Unix(), 0), t.UTC().Format("2006-01-02 15:04:05 UTC"))
}
