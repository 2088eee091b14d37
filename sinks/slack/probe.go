package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// Send posts one message that belongs to no alert. A test event goes to every channel that the settings name.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	secret, err := s.secret.Value()
	if err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	t := s.plan(extension.EnvelopeOf(delivery), note{})
	c := s.renderAlone(t)
	var first error
	var others []string
	for _, channel := range s.channelsFor(t) {
		_, err := s.post(ctx, secret, post{channel: channel, content: c})
		switch code := codeOf(err); {
		case err == nil:
		case !isAboutChannel(code):
			return errors.Join(first, err)
		case first == nil:
			first = err
		default:
			others = append(others, fmt.Sprintf("%s (%s)", channel, code))
		}
	}
	if len(others) > 0 {
		return fmt.Errorf("%w. It also refused %s", first, strings.Join(others, ", "))
	}
	if first == nil && s.buttons != nil && t.Event.Type == event.CheckTest {
		return s.buttons.Check(ctx)
	}
	return first
}

func (s *sink) renderAlone(t task) content {
	return s.compose(s.pacer.Single(t.Envelope), []task{t}, t.channel).content
}

func (s *sink) channelsFor(t task) []string {
	channels := []string{t.channel}
	if t.Event.Type == event.CheckTest {
		for _, team := range s.teams {
			channels = union(channels, cmp.Or(team.Channel, s.channel))
		}
	}
	return channels
}

// Preview shows the message as if nothing had been posted before.
func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	t := s.plan(envelope, note{})
	where := strings.Join(s.channelsFor(t), ", ")
	if len(t.warnings) > 0 {
		where = strings.TrimSpace(fmt.Sprintf("%s (%s)", where, strings.Join(t.warnings, " ")))
	}
	payload, err := s.renderAlone(t).payload()
	return extension.Preview{Where: where, Payload: payload}, err
}
