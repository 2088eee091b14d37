// Package message says what a person is told, once, for every sink to render in its own markup.
package message

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// What each part may take, in characters. A sink cuts further where its service asks for that.
const (
	maxSummary = 1000
	maxDetail  = 1000
	maxFact    = 200
	maxLogTail = 2500
)

// Message is one notification in words. All of it is plain text, much of it from a Job:
// a sink escapes it for its own markup. A part that there is nothing to say in is empty.
type Message struct {
	Event event.Event
	Alert alert.Notification

	Cluster, Namespace, Series string
	Severity                   event.Severity
	// Icon is an emoji, and Heading a few words such as "Job failed".
	Icon, Heading string
	// Subject is the "namespace/name" of what Heading is about.
	Subject string
	// Summary is one line.
	Summary string
	// Status is one line on the alert as a whole, such as how long it has been open.
	Status string
	// Cause is a few words, the same for Jobs that went wrong in the same way.
	Cause string
	Facts []Fact
	// Detail is what Kubernetes or the container said, unless Summary has all of it.
	Detail, Hint, LogTail string
	// Command is the one to run first.
	Command string
	// AckCommand acknowledges the alert.
	AckCommand string
	Links      []Link
	// Page is the first of Links if jobherald has a page, and otherwise zero.
	Page Link

	overview Link
}

// Fact is a short line such as "Node: node-3".
type Fact struct{ Name, Value string }

// New puts a notification into words. The zero Notification stands for an event that belongs to no alert.
func New(e event.Event, n alert.Notification, links Links) Message {
	n.Action, n.ID, n.At = cmp.Or(n.Action, alert.Inform), cmp.Or(n.ID, e.ID), cmp.Or(n.At, e.Time)
	m := Message{
		Event: e, Alert: n, Cluster: Line(e.Data.Cluster, maxFact), Namespace: Line(e.Data.Namespace(), maxFact),
		Series: Line(e.Data.SeriesName(), maxFact), Severity: cmp.Or(n.Severity, e.Data.Severity, event.SeverityInfo),
		Subject: Line(e.Subject, maxFact), Status: status(n),
	}
	m.Icon, m.Heading = heading(e, n)
	if m.IsAboutAlert() {
		m.Icon, m.Heading = alertHeading(e)
	}
	if n.Flapping != nil || n.Action == alert.Expire || m.IsAboutAlert() {
		m.Subject = strings.TrimSuffix(m.Namespace+"/"+m.Series, "/") // a storm has no series
	}
	m.Summary = cmp.Or(Line(e.Data.Summary, maxSummary), m.Title())
	if e.Type == event.AlertStorm { // the operator's links are for one series
		m.Command = "jobherald alert list"
		return m
	}
	m.Links = withRunbook(links.of(m), e.Data.Runbook)
	if n.Action.Ends() || m.IsAboutAlert() {
		return m
	}
	m.AckCommand = m.ackCommand()
	cause := cmp.Or(e.Data.Cause, &event.Cause{})
	m.Cause, m.Facts, m.Command = Line(e.Data.ShortCause(), maxFact), facts(e.Data), command(e)
	if !repeatsCommand(cause, m.Command) {
		m.Hint = Line(cause.Hint, maxDetail)
	}
	m.LogTail = clip.Characters.Tail(strings.Trim(event.PlainText(cause.LogTail), "\n"), maxLogTail)
	detail := strings.TrimSpace(event.PlainText(cmp.Or(cause.Message, conditionMessage(e.Data))))
	if !strings.Contains(m.Summary, event.OneLine(detail)) {
		m.Detail = clip.Characters.Head(detail, maxDetail)
	}
	return m
}

// Title is a line such as "❌ Job failed: billing/export".
func (m Message) Title() string {
	title := strings.TrimSpace(m.Icon + " " + m.Heading)
	if m.Subject == "" {
		return title
	}
	return title + ": " + m.Subject
}

// IsRecovery reports whether the alert ends because the work is well again, and not for some other reason.
func (m Message) IsRecovery() bool { return m.Alert.Action == alert.Resolve && m.Icon == goodNews }

// Text is the whole message but its title, for a sink without markup.
func (m Message) Text() string {
	var facts, links []string
	for _, fact := range m.Facts {
		facts = append(facts, fact.Name+": "+fact.Value)
	}
	for _, link := range m.Links {
		links = append(links, link.Text+": "+link.URL)
	}
	var paragraphs []string
	for _, part := range []string{
		m.Summary, m.Status, m.Detail, m.Hint, strings.Join(facts, "\n"), m.LogTail, m.Command, m.AckAdvice(), strings.Join(links, "\n"),
	} {
		if part != "" {
			paragraphs = append(paragraphs, part)
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

type wording struct{ icon, verb string }

const goodNews = "✅"

var wordings = map[event.Type]wording{
	event.JobStarted: {"▶️", "started"}, event.JobSuspended: {"⏸️", "suspended"}, event.JobResumed: {"⏯️", "resumed"},
	event.JobSucceeded: {goodNews, "succeeded"}, event.JobFailed: {"❌", "failed"}, event.JobAborted: {"🛑", "aborted"},
	event.JobLost: {"❓", "lost"}, event.JobDeleted: {"🗑️", "deleted"}, event.JobProgress: {"📈", "progressing"},
	event.JobRetrying: {"🔁", "retrying"}, event.JobStuck: {"🚧", "stuck"}, event.JobUnstuck: {goodNews, "moving again"},
	event.JobOverdue: {"⏰", "overdue"}, event.CronJobMissed: {"⏭️", "missed a run"}, event.CronJobRecovered: {goodNews, "recovered"},
	event.CronJobStale: {"⌛", "not succeeding"}, event.CronJobSuspended: {"⏸️", "suspended"}, event.CronJobResumed: {"⏯️", "resumed"},
	event.CronJobDeleted: {"🗑️", "deleted"},
}

// heading starts with the noun, so that a digest can count it: "7 Jobs failed".
func heading(e event.Event, n alert.Notification) (icon, text string) {
	noun := e.Data.Noun()
	if cronJobFlaps := n.Flapping != nil && e.Data.CronJob != nil; cronJobFlaps {
		noun = e.Data.CronJob.Noun()
	}
	words, isKnown := wordings[e.Type]
	switch {
	case !isKnown:
		return "", "Test from jobherald"
	case n.Action == alert.Expire:
		noun, words = "Alert", expired
	case n.Flapping != nil && n.Action != alert.Resolve:
		words = wording{"🔀", "flapping"}
	case n.Flapping != nil && e.Type != event.CronJobDeleted && e.Type != event.JobDeleted:
		words = wording{goodNews, "steady again"}
	case e.Type == event.JobAborted && e.IsTrouble():
		words.verb = "aborted again and again"
	case e.Data.Anomaly == event.AnomalyFast:
		words = wording{"⚠️", "succeeded too quickly"}
	case e.Data.Anomaly == event.AnomalyOOM:
		words = wording{"⚠️", "succeeded, but ran out of memory"}
	case e.Data.Anomaly == event.AnomalyProbe:
		words = wording{"⚠️", "succeeded, but failed a probe"}
	case e.Type == event.JobSucceeded && !e.IsSuccess():
		words = wording{"⏹️", "ended"}
	}
	return words.icon, noun + " " + words.verb
}

func status(n alert.Notification) string {
	var sentences []string
	lasted := n.At.Sub(n.Since).Round(time.Second)
	if flapping := n.Flapping; flapping != nil {
		sentences = append(sentences, fmt.Sprintf("%d of %d runs failed in %s.", flapping.Failures, flapping.Runs, lasted))
	}
	switch {
	case n.Action == alert.Remind:
		sentences = append(sentences, fmt.Sprintf("Still open after %s.", lasted))
	case n.Action == alert.Expire:
		sentences = append(sentences, "This is not a recovery: jobherald no longer tracks the trouble, which may go on.")
	case n.WasSilenced && n.Action.Raises():
		sentences = append(sentences, "A silence has held this back, and it is not over.")
	case n.Found && n.Action.Raises():
		sentences = append(sentences, "This began earlier, and is not over.")
	}
	if n.Action.Ends() && n.Was != "" {
		sentences = append(sentences, "Was: "+n.Was)
	}
	return Line(strings.Join(sentences, " "), maxSummary)
}
