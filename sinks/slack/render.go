package slack

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// What each part of a message may take, well within Slack's limits and a reader's patience.
const (
	maxSummary      = 1000
	maxDetail       = 1000
	maxField        = 200
	maxLogTail      = 2500
	maxMentionsText = 500
	maxNotesText    = 300
)

var looks = map[event.Type]struct{ icon, verb string }{
	event.JobStarted: {"▶️", "started"}, event.JobSuspended: {"⏸️", "suspended"}, event.JobResumed: {"⏯️", "resumed"},
	event.JobSucceeded: {"✅", "succeeded"}, event.JobFailed: {"❌", "failed"}, event.JobAborted: {"🛑", "aborted"},
	event.JobLost: {"❓", "lost"}, event.JobDeleted: {"🗑️", "deleted"}, event.JobProgress: {"📈", "progressing"},
	event.JobRetrying: {"🔁", "retrying"}, event.JobStuck: {"🚧", "stuck"}, event.JobUnstuck: {"✅", "moving again"},
	event.JobOverdue: {"⏰", "overdue"}, event.CronJobMissed: {"⏭️", "missed a run"}, event.CronJobRecovered: {"✅", "recovered"},
}

// title is not escaped.
func title(e event.Event) string {
	look, known := looks[e.Type]
	if !known {
		return "Test from jobherald"
	}
	return fmt.Sprintf("%s %s %s: %s", look.icon, kindOf(e), look.verb, e.Subject)
}

func kindOf(e event.Event) string {
	if e.Data.Job == nil {
		return "CronJob"
	}
	return "Job"
}

func summary(e event.Event) string {
	return cut(cmp.Or(strings.TrimSpace(escape(e.Data.Summary)), escape(title(e))), maxSummary)
}

// render makes the message for one event. If the template fails, it returns the default message with that error.
func (l layout) render(e event.Event) (m message, err error) {
	var text string
	if text, err = l.text(e); text != "" {
		m.text = text
		m.markdown(text)
		m.buttons(l.linksFor(e))
		return m, nil
	}
	m.text = summary(e)
	m.header(escape(title(e)))
	m.section(m.text, facts(e.Data)...)
	cause := cmp.Or(e.Data.Cause, &event.Cause{})
	if detail := cmp.Or(cause.Message, e.Data.Message); !strings.Contains(e.Data.Summary, strings.TrimSpace(detail)) {
		m.section(cut(escape(detail), maxDetail))
	}
	if cause.Hint != "" {
		m.section("💡 " + cut(escape(cause.Hint), maxDetail))
	}
	m.code(cutStart(strings.Trim(escape(cause.LogTail), "\n"), maxLogTail))
	m.code(command(e))
	m.buttons(l.linksFor(e))
	m.footer(footer(e))
	return m, err
}

// renderReply is short: the thread's first message has said the rest.
func (l layout) renderReply(e event.Event) (m message, err error) {
	if l.template != nil {
		return l.render(e)
	}
	m.text = summary(e)
	m.section(looks[e.Type].icon + " " + m.text + streak(e))
	m.footer(footer(e))
	return m, nil
}

// renderResolved replaces a thread's first message, which said was.
func (l layout) renderResolved(e event.Event, was string) (m message) {
	m.text = summary(e)
	m.header(escape(title(e)))
	m.section(m.text)
	m.section("Was: " + was)
	m.buttons(l.linksFor(e))
	m.footer(footer(e))
	return m
}

func streak(e event.Event) string {
	if cronJob := e.Data.CronJob; e.Type == event.JobFailed && cronJob != nil && cronJob.ConsecutiveFailures > 1 {
		return fmt.Sprintf(" (%d in a row)", cronJob.ConsecutiveFailures)
	}
	return ""
}

// facts returns at most ten, which is all that a section holds.
func facts(data event.Data) (list []string) {
	add := func(name, value string) {
		if value = strings.TrimSpace(escape(value)); value != "" {
			list = append(list, cut(name+": "+value, maxField))
		}
	}
	add("Cluster", data.Cluster)
	add("Namespace", ability.Namespace(data))
	if cronJob := data.CronJob; cronJob != nil {
		add("CronJob", cronJob.Name)
		add("Schedule", cronJob.Schedule+" "+cronJob.TimeZone)
		if cronJob.ConsecutiveFailures > 1 {
			add("Failures in a row", fmt.Sprint(cronJob.ConsecutiveFailures))
		}
	} else if data.Job != nil && data.Job.Owner != nil {
		add("Owner", data.Job.Owner.Kind+" "+data.Job.Owner.Name)
	}
	if job := data.Job; job != nil {
		if job.DurationSeconds != nil {
			add("Duration", (time.Duration(*job.DurationSeconds) * time.Second).String())
		}
		add("Attempts", attempts(job))
	}
	add("Cause", causeOf(data))
	if cause := data.Cause; cause != nil {
		add("Container", cause.Container)
		add("Node", cause.Node)
	}
	return list
}

func attempts(job *event.Job) string {
	var parts []string
	for _, count := range []struct {
		n    int32
		what string
	}{{job.Failed, "failed"}, {job.Succeeded, "succeeded"}, {job.Active, "active"}, {job.Restarts, "restarted in place"}} {
		if count.n > 0 {
			parts = append(parts, fmt.Sprint(count.n, " ", count.what))
		}
	}
	return strings.Join(parts, ", ")
}

// causeOf is a few words, the same for Jobs that share a fate. It is not escaped.
func causeOf(data event.Data) string {
	cause := data.Cause
	switch {
	case cause == nil:
		return data.Reason
	case cause.ExitCode != nil:
		return fmt.Sprintf("%s, exit code %d", cause.Reason, *cause.ExitCode)
	}
	return cmp.Or(cause.Reason, data.Reason)
}

var shellWords = regexp.MustCompile(`^[\w./=-]+( [\w./=-]+)*$`)

// command returns what to run first, or "" if a name could mean something to a shell.
func command(e event.Event) string {
	var text string
	switch job, cause := e.Data.Job, cmp.Or(e.Data.Cause, &event.Cause{}); {
	case job == nil && e.Data.CronJob != nil:
		text = "describe cronjob/" + e.Data.CronJob.Name
	case job == nil, e.Type == event.JobDeleted:
		return ""
	case e.Type == event.JobLost, e.Type == event.JobAborted, e.Data.Evidence != "":
		text = "get events --field-selector involvedObject.name=" + job.Name
	case cause.Pod != "" && cause.Container != "" && cause.ExitCode != nil && e.Type != event.JobStuck && job.Restarts == 0:
		text = fmt.Sprintf("logs %s -c %s", cause.Pod, cause.Container)
	case cause.Pod != "" && !e.Type.IsVerdict():
		text = "describe pod/" + cause.Pod
	default: // the Pod of a Job that failed in another way has usually been deleted
		text = "describe job/" + job.Name
	}
	if text = fmt.Sprintf("kubectl -n %s %s", ability.Namespace(e.Data), text); len(text) > maxDetail || !shellWords.MatchString(text) {
		return ""
	}
	return text
}

func footer(e event.Event) string {
	text := "jobherald · " + localTime(e.Time)
	if cronJob := e.Data.CronJob; cronJob != nil && !cronJob.ScheduledAt.IsZero() {
		text += " · due " + localTime(cronJob.ScheduledAt)
	}
	return text
}

// localTime has Slack show t in each reader's own zone.
func localTime(t time.Time) string {
	return fmt.Sprintf("<!date^%d^{date_short_pretty} {time_secs}|%s>", max(t.Unix(), 0), t.UTC().Format("2006-01-02 15:04:05 UTC"))
}
