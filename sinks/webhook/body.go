package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"text/template"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// bodyTemplate makes the request's body, in place of the event's JSON.
type bodyTemplate struct {
	template *message.Template
	isJSON   bool
}

// newBodyTemplate returns nil if the block has none.
func newBodyTemplate(block *config.Block, cfg *settings) *bodyTemplate {
	if cfg.Body != "" {
		cfg.ContentType = cmp.Or(cfg.ContentType, "application/json")
	}
	mediaType, _, err := mime.ParseMediaType(cmp.Or(cfg.ContentType, event.ContentType))
	isMediaType := err == nil && strings.Contains(mediaType, "/")
	if !isMediaType || checkHeaderValue(cfg.ContentType) != nil {
		block.Errorf("contentType", "must be a media type, such as application/json")
		return nil
	}
	if cfg.Body == "" {
		return nil
	}
	b := &bodyTemplate{isJSON: mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")}
	escape, funcs := inert, template.FuncMap{
		"head": func(limit int, text string) string { return clip.Characters.Head(text, limit) },
		"tail": func(limit int, text string) string { return clip.Characters.Tail(text, limit) },
		"json": toJSON, // as a plain string, which is escaped like any other
	}
	switch {
	case b.isJSON:
		escape = escapeInJSONString
		funcs["json"] = func(value reflect.Value) (message.Escaped, error) {
			text, err := toJSON(value)
			return message.Escaped(text), err
		}
	case mediaType == "application/x-www-form-urlencoded":
		escape = func(text string) string { return url.QueryEscape(inert(text)) }
	case mediaType != "text/plain":
		block.Errorf("contentType", "values can be escaped only for JSON, text/plain and application/x-www-form-urlencoded; use one of those with body")
		return nil
	}
	b.template, err = message.ParseTemplate(cfg.Body, escape, funcs)
	if err == nil {
		_, err = b.execute(message.Sample())
	}
	if err != nil {
		block.Errorf("body", "%v", err)
	}
	return b
}

// render tries once more with empty parts in place of absent ones, so that {{.Cause.Reason}} does not cost an event without a cause.
func (b *bodyTemplate) render(envelope extension.Envelope) ([]byte, error) {
	m := message.Of(envelope, nil)
	body, err := b.execute(m)
	if err != nil {
		body, err = b.execute(withEveryPart(m))
	}
	if err != nil {
		return nil, &sinks.Error{Class: sinks.Rejected, Err: fmt.Errorf("the body template failed: %w", err)}
	}
	return body, nil
}

func (b *bodyTemplate) execute(m message.Message) ([]byte, error) {
	text, err := b.template.Execute(m)
	if err != nil || !b.isJSON {
		return []byte(text), err
	}
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return nil, errors.New(`what it prints is not JSON (` + err.Error() + `); write a value as {{json .Summary}}, or within quotes as "{{.Summary}}"`)
	}
	return []byte(mapStrings(text, func(s string) string { return s })), nil // without the escapes that were only a guard
}

func inert(text string) string { return message.Inert(event.PlainText(text)) }

// Within a string these escapes mean the same. Where a template has forgotten the quotes, they make the JSON invalid and not different.
var jsonPunctuation = strings.NewReplacer(",", `\u002c`, "[", `\u005b`, "]", `\u005d`, "{", `\u007b`, "}", `\u007d`)

func escapeInJSONString(text string) string {
	quoted := quote(inert(text))
	return jsonPunctuation.Replace(quoted[1 : len(quoted)-1])
}

func toJSON(value reflect.Value) (string, error) {
	if !value.IsValid() {
		return "null", nil
	}
	text, err := json.Marshal(value.Interface())
	return mapStrings(string(text), inert), err
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// mapStrings changes each string of valid JSON, and leaves its order and layout alone.
func mapStrings(text string, change func(string) string) string {
	return jsonString.ReplaceAllStringFunc(text, func(quoted string) string {
		var s string
		_ = json.Unmarshal([]byte(quoted), &s)
		return quote(change(s))
	})
}

func quote(text string) string {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

// withEveryPart puts an empty part in place of each absent one.
func withEveryPart(m message.Message) message.Message {
	data := &m.Event.Data
	job := *cmp.Or(data.Job, &event.Job{})
	job.Owner = cmp.Or(job.Owner, &event.Owner{})
	data.Job, data.CronJob, data.Series = &job, cmp.Or(data.CronJob, &event.CronJob{}), cmp.Or(data.Series, &event.Series{})
	data.Cause, data.Progress = cmp.Or(data.Cause, &event.Cause{}), cmp.Or(data.Progress, &event.Progress{})
	m.Alert.Flapping = cmp.Or(m.Alert.Flapping, &event.Flapping{})
	m.Alert.Acknowledged, m.Alert.Silenced = cmp.Or(m.Alert.Acknowledged, &event.Mark{}), cmp.Or(m.Alert.Silenced, &event.Mark{})
	return m
}
