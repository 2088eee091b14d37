package slack

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"

	slackgo "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/jobherald/jobherald/watcher/event"
)

// Slack's limits, in characters.
const (
	maxHeader   = 150
	maxSection  = 3000
	maxField    = 2000
	maxFallback = 4000
)

type message struct {
	fallback string // for notifications
	blocks   []slackgo.Block
}

var icons = map[event.Type]string{
	event.JobStarted: "▶️", event.JobSuspended: "⏸️", event.JobResumed: "⏯️", event.JobDeleted: "🗑️",
	event.JobSucceeded: "✅", event.JobFailed: "❌", event.JobAborted: "🛑", event.JobLost: "❓",
}

// render uses plain_text throughout, in which a Job's text cannot format, link or mention.
func render(e event.Event) message {
	title := "Test from jobherald"
	if verb, isJob := strings.CutPrefix(e.Type.Short(), "job."); isJob {
		title = fmt.Sprintf("%s Job %s: %s", cmp.Or(icons[e.Type], "🔔"), verb, e.Subject)
	}
	summary := cmp.Or(e.Data.Summary, title)
	footer := fmt.Sprintf("jobherald · %s · %s", e.Time.Format(time.RFC3339), e.ID)
	return message{
		fallback: escapeWithin(summary, maxFallback),
		blocks: []slackgo.Block{
			slackgo.NewHeaderBlock(plainText(title, maxHeader)),
			slackgo.NewSectionBlock(plainText(summary, maxSection), fields(e.Data), nil),
			slackgo.NewContextBlock("", plainText(footer, maxField)),
		},
	}
}

func fields(data event.Data) []*slackgo.TextBlockObject {
	var list []*slackgo.TextBlockObject
	add := func(name, value string) {
		if value != "" {
			list = append(list, plainText(name+": "+value, maxField))
		}
	}
	add("Cluster", data.Cluster)
	if job := data.Job; job != nil {
		if job.Owner != nil {
			add("Owner", job.Owner.Kind+" "+job.Owner.Name)
		}
		if job.Succeeded+job.Failed > 0 {
			add("Pods", fmt.Sprintf("%d succeeded, %d failed", job.Succeeded, job.Failed))
		}
	}
	add("Reason", data.Reason)
	if !strings.Contains(data.Summary, data.Message) {
		add("Message", data.Message)
	}
	return list
}

func plainText(text string, limit int) *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.PlainTextType, escapeWithin(text, limit), false, false)
}

// escapeWithin cuts between characters, never inside an escape. It counts UTF-16 units,
// which is the stricter reading of Slack's "characters".
func escapeWithin(text string, limit int) string {
	var escaped strings.Builder
	length, cutAt := 0, 0
	for _, r := range text {
		piece := slackutilsx.EscapeMessage(string(r))
		if length += len(utf16.Encode([]rune(piece))); length > limit {
			return escaped.String()[:cutAt] + "…"
		}
		escaped.WriteString(piece)
		if length < limit {
			cutAt = escaped.Len()
		}
	}
	return escaped.String()
}
