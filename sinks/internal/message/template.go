package message

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"text/template"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

const escapeFunc = "escapeValue"

// Template is an operator's Go template, in which all that comes from an event is escaped.
type Template struct{ parsed *template.Template }

// Escaped is what one of a template's own functions returns, for text that needs no more escaping.
type Escaped string

// view is what a template sees: the event, and its data's fields once more without ".Data".
type view struct {
	event.Event
	event.Data
	// Namespace and Name are the Job's, or the CronJob's in an event about no Job, or the series' in one about an alert.
	Namespace, Name string
	Title, Text     string
	// URL is that of the run's page. It is empty without api.externalURL.
	URL        string
	Alert      alert.Notification
	IsRecovery bool
}

var inUsersTerms = strings.NewReplacer(
	"template: :", "line ", `executing "" `, "", "message.view", "Event", "\n", " ", " | "+valueFunc, "", "at <"+valueFunc+">: ", "",
)

// ParseTemplate has escape applied to all that the template prints. Its conditions see the values as they are.
// It runs the template once, so that a wrong field is an error now.
func ParseTemplate(source string, escape func(string) string, funcs template.FuncMap) (*Template, error) {
	parsed, err := template.New("").Option("missingkey=zero").Funcs(funcs).Funcs(template.FuncMap{
		escapeFunc: func(value reflect.Value) string {
			if value.IsValid() && value.Type() == reflect.TypeFor[Escaped]() {
				return value.String()
			}
			return escape(printed(value))
		},
	}).Parse(source)
	if err != nil && strings.Contains(err.Error(), "bad character") {
		return nil, errors.New(inUsersTerms.Replace(err.Error()) + `; for a key with "-", "." or "/", write {{index .Job.Labels "my-key"}}`)
	} else if err != nil {
		return nil, errors.New(inUsersTerms.Replace(err.Error()))
	}
	for _, defined := range parsed.Templates() {
		if err := rewriteRound(defined.Root, 1); err != nil {
			return nil, err
		}
	}
	t := &Template{parsed}
	_, err = t.Execute(Sample())
	return t, err
}

// Execute fails if the template needs a part that the event lacks, or spends its [budget].
func (t *Template) Execute(m Message) (string, error) {
	namespace, name, _ := strings.Cut(m.Event.Subject, "/")
	run, err := t.parsed.Clone() // each run has functions of its own
	if err != nil {
		return "", err
	}
	var used budget
	err = run.Funcs(used.funcs()).Execute(&used, view{m.Event, m.Event.Data, namespace, name, m.Title(), m.Text(), m.Page.URL, m.Alert, m.IsRecovery()})
	if limit, ok := errors.AsType[limitError](err); ok {
		return "", limit
	}
	if err != nil {
		return "", errors.New(inUsersTerms.Replace(err.Error()))
	}
	return strings.TrimSpace(string(used.output)), nil
}

// printed shows what a pointer points to, an absent value as nothing, and a time as RFC 3339.
func printed(value reflect.Value) string {
	value = reflect.Indirect(value)
	if !value.IsValid() {
		return ""
	}
	if t, isTime := reflect.TypeAssert[time.Time](value); isTime {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.RFC3339)
	}
	return fmt.Sprint(value)
}

// Sample has every part, so that only a template that is wrong fails on it.
func Sample() Message {
	at, long := time.Date(2030, time.January, 31, 2, 0, 0, 0, time.UTC), strings.Repeat("x", 63)
	return New(event.New(long, event.JobFailed, at, event.Data{
		Cluster: long, Summary: long, Reason: long, Message: long,
		Job: &event.Job{
			Namespace: long, Name: long, UID: long, Owner: &event.Owner{}, CreatedAt: at, StartedAt: at, FinishedAt: at,
			DurationSeconds: new(int64(1)), Completions: new(int32(1)),
		},
		CronJob:  &event.CronJob{Namespace: long, Name: long, UID: long, ScheduledAt: at},
		Series:   &event.Series{Kind: event.SeriesCronJob, Name: long, LastSuccessAt: at, UsualDurationSeconds: new(int64(1))},
		Cause:    &event.Cause{Reason: long, Pod: long, Message: long, LogTail: long, Hint: long, ExitCode: new(int32(1)), Sidecars: []string{long}},
		Progress: &event.Progress{},
	}), alert.Notification{
		Action: alert.Open, Key: long, OpenID: long, Since: at, Flapping: &event.Flapping{}, Acknowledged: &event.Mark{}, Silenced: &event.Mark{},
	}, nil)
}
