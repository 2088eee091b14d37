package slackapi

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Attachment holds context and actions blocks.
type Attachment struct {
	Blocks []struct {
		Type     string
		BlockID  string `json:"block_id"`
		Elements []json.RawMessage
	}
}

// element is a button or a menu.
type element struct {
	Type              string
	ActionID          string `json:"action_id"`
	Text, Placeholder *Text
	Options           []option
	Confirm           *struct{ Title, Text, Confirm, Deny Text }

	blockID string
}

type option struct {
	Text  Text   `json:"text"`
	Value string `json:"value"`
}

func (e element) label() Text { return *cmp.Or(e.Text, e.Placeholder, &Text{}) }

// parts returns the texts of the context blocks, and the elements of the others.
func (a Attachment) parts() (texts []Text, elements []element, problem string) {
	for _, block := range a.Blocks {
		most := map[string]int{"context": 10, "actions": 25}[block.Type]
		if len(block.Elements) == 0 || len(block.Elements) > most || len(block.BlockID) > 255 {
			problem = "a malformed " + block.Type + " block in an attachment"
		}
		for _, raw := range block.Elements {
			text, e := Text{}, element{blockID: block.BlockID}
			switch {
			case block.Type == "context" && json.Unmarshal(raw, &text) == nil:
				texts = append(texts, text)
			case block.Type == "actions" && json.Unmarshal(raw, &e) == nil:
				elements = append(elements, e)
			default:
				problem = "a malformed element: " + string(raw)
			}
		}
	}
	return texts, elements, problem
}

func (a Attachment) problem() string {
	texts, elements, problem := a.parts()
	if len(a.Blocks) == 0 {
		problem = "an empty attachment"
	}
	for _, text := range texts {
		problem = cmp.Or(problem, text.problem(3000))
	}
	for i, e := range elements {
		if slices.ContainsFunc(elements[:i], func(other element) bool { return other.ActionID == e.ActionID }) {
			problem = "the action_id " + e.ActionID + " is used twice"
		}
		problem = cmp.Or(problem, e.problem())
	}
	return problem
}

func (e element) problem() (problem string) {
	isButton := e.Type == "button" && e.Text != nil
	isMenu := e.Type == "static_select" && e.Placeholder != nil && len(e.Options) > 0 && len(e.Options) <= 100
	if !isButton && !isMenu || e.label().Type != "plain_text" || e.ActionID == "" || len(e.ActionID) > 255 {
		return "a malformed " + e.Type
	}
	for _, o := range e.Options {
		if problem = cmp.Or(problem, o.Text.problem(75)); o.Value == "" || len(o.Value) > 150 {
			return "a malformed option"
		}
	}
	if c := e.Confirm; c != nil {
		problem = cmp.Or(problem, c.Title.problem(100), c.Text.problem(300), c.Confirm.problem(30), c.Deny.problem(30))
	}
	return cmp.Or(problem, e.label().problem(75))
}

// Controls returns what a reader sees of the attachments: their texts, and then each button or menu in brackets.
func (m Message) Controls() string {
	var shown []string
	for _, a := range m.Attachments {
		texts, elements, _ := a.parts()
		for _, text := range texts {
			shown = append(shown, text.shown())
		}
		for _, e := range elements {
			shown = append(shown, "["+e.label().Text+"]")
		}
	}
	return strings.Join(shown, " ")
}
