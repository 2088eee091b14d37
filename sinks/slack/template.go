package slack

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	escapeFunc        = "escapeValue"
	maxTemplateOutput = 1 << 20
)

// view is what a template sees: the event, and its data's fields once more without ".Data".
type view struct {
	event.Event
	event.Data
	// Namespace and Name are the Job's, or the CronJob's in an event about no Job.
	Namespace, Name string
}

func viewOf(e event.Event) view {
	namespace, name, _ := strings.Cut(e.Subject, "/")
	return view{e, e.Data, namespace, name}
}

// parseTemplate has escaper applied to all that the template prints. Its conditions see the values as they are.
func parseTemplate(name, source string, escaper func(string) string) (*template.Template, error) {
	t, err := template.New(name).Option("missingkey=zero").Funcs(template.FuncMap{
		escapeFunc: func(value reflect.Value) string { return escaper(printed(value)) },
	}).Parse(source)
	if err != nil {
		return nil, err
	}
	for _, defined := range t.Templates() {
		escapeActions(defined.Root)
	}
	_, err = execute(t, fullSample())
	return t, err
}

func escapeActions(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				node.Pipe.Cmds = append(node.Pipe.Cmds, &parse.CommandNode{
					NodeType: parse.NodeCommand, Pos: node.Pos, Args: []parse.Node{parse.NewIdentifier(escapeFunc).SetPos(node.Pos)},
				})
			}
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		escapeActions(branch.List)
		escapeActions(branch.ElseList)
	}
}

// printed shows what a pointer points to, an absent value as nothing, and a time as RFC 3339.
func printed(value reflect.Value) string {
	if value = reflect.Indirect(value); !value.IsValid() {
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

// escapeURL is right for a path and for a query.
func escapeURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

type boundedText struct{ text []byte }

func (b *boundedText) Write(data []byte) (int, error) {
	if len(b.text)+len(data) > maxTemplateOutput {
		return 0, errors.New("it prints more than 1 MiB")
	}
	b.text = append(b.text, data...)
	return len(data), nil
}

func execute(t *template.Template, e event.Event) (string, error) {
	var out boundedText
	err := t.Execute(&out, viewOf(e))
	return strings.TrimSpace(string(out.text)), err
}

// fullSample has every part, so that only a template that is wrong fails on it.
func fullSample() event.Event {
	now, long := time.Now(), strings.Repeat("x", 63)
	return event.New(long, event.JobFailed, now, event.Data{
		Cluster: long, Summary: long, Reason: long, Message: long,
		Job: &event.Job{
			Namespace: long, Name: long, UID: long, Owner: &event.Owner{}, CreatedAt: now, StartedAt: now, FinishedAt: now,
			DurationSeconds: new(int64(1)), Completions: new(int32(1)),
		},
		CronJob:  &event.CronJob{Namespace: long, Name: long, UID: long, ScheduledAt: now},
		Cause:    &event.Cause{Reason: long, Pod: long, Message: long, LogTail: long, Hint: long, ExitCode: new(int32(1)), Sidecars: []string{long}},
		Progress: &event.Progress{},
	})
}
