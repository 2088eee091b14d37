package teamsapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Card is what a reader sees.
type Card struct {
	At time.Time
	// Text has a line for each block, and a link as [text](url).
	Text  string
	Links []string
	// Markup holds what Teams would not show as it is written.
	Markup []string
}

// request has only the elements that read no Markdown, and no entities for mentions. Anything else is an error.
type request struct {
	Type        string
	Attachments []struct {
		ContentType string
		ContentURL  *string
		Content     struct {
			Type, Version string
			Body          []struct {
				Type, Spacing string
				Inlines       []textRun
			}
			Actions []action
			MSTeams struct{ Width string }
		}
	}
}

type textRun struct {
	Type, Text, Weight, Size, Color, FontType string
	SelectAction                              *action
}

type action struct{ Type, Title, URL string }

var markup = regexp.MustCompile(`(?i:<at\b)|\{\{(DATE|TIME)\(`)

func oneOf(value string, allowed ...string) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("%q is none of %q", value, allowed)
	}
	return nil
}

func parse(body []byte) (card Card, err error) {
	var r request
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return card, err
	}
	if len(r.Attachments) != 1 || !utf8.Valid(body) {
		return card, errors.New("want one card in UTF-8")
	}
	content := r.Attachments[0].Content
	if len(content.Body) == 0 || len(content.Actions) > 6 {
		return card, errors.New("want a body, and at most six buttons")
	}
	faults := []error{
		oneOf(r.Type, "message"), oneOf(r.Attachments[0].ContentType, "application/vnd.microsoft.card.adaptive"),
		oneOf(content.Type, "AdaptiveCard"), oneOf(content.Version, "1.2", "1.3", "1.4", "1.5"), oneOf(content.MSTeams.Width, "", "Full"),
	}
	link := func(text string, a action) string {
		address, err := url.Parse(a.URL)
		if err == nil {
			err = oneOf(address.Scheme, "http", "https")
		}
		faults, card.Links = append(faults, err, oneOf(a.Type, "Action.OpenUrl")), append(card.Links, a.URL)
		return fmt.Sprintf("[%s](%s)", strings.TrimSpace(text), a.URL)
	}
	var lines []string
	for _, block := range content.Body {
		faults = append(faults, oneOf(block.Type, "RichTextBlock"), oneOf(block.Spacing, "", "None", "Small", "Medium", "Large"))
		var line strings.Builder
		for _, run := range block.Inlines {
			faults = append(faults, run.check())
			if run.SelectAction != nil {
				run.Text = " " + link(run.Text, *run.SelectAction)
			}
			line.WriteString(run.Text)
		}
		lines = append(lines, line.String())
	}
	for _, button := range content.Actions {
		lines = append(lines, link(button.Title, button))
	}
	card.Text = strings.Join(lines, "\n")
	card.Markup = markup.FindAllString(card.Text, -1)
	return card, errors.Join(faults...)
}

func (run textRun) check() error {
	if run.Text == "" {
		return errors.New("a TextRun needs text")
	}
	return errors.Join(
		oneOf(run.Type, "TextRun"), oneOf(run.Weight, "", "Lighter", "Bolder"), oneOf(run.Size, "", "Small", "Medium", "Large", "ExtraLarge"),
		oneOf(run.Color, "", "Dark", "Light", "Accent", "Good", "Warning", "Attention"), oneOf(run.FontType, "", "Monospace"),
	)
}
