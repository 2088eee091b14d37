package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// Send posts one message, past all quieting. A test event goes to every channel that the settings name.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	secret, err := s.secret.Value()
	if err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	t := task{event: delivery.Event, audience: s.audienceOf(ability.Letter{Event: delivery.Event, Hints: ability.Hints(delivery.Hints)})}
	m := s.messageOf(t, s.render).addressed(t.mentions, t.notes)
	var first error
	var others []string
	for _, channel := range s.channelsFor(t) {
		_, err := s.post(ctx, secret, post{channel: channel, message: m})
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
	return first
}

func (s *sink) channelsFor(t task) []string {
	channels := []string{t.channel}
	if t.event.Type == event.CheckTest {
		for _, team := range s.teams {
			channels = union(channels, cmp.Or(team.Channel, s.channel))
		}
	}
	return channels
}

// Preview shows the message as if nothing had been posted before.
func (s *sink) Preview(letter ability.Letter, listed []event.Type) (ability.Preview, error) {
	t := s.plan(letter, listed, newStory(""))
	if t.volume != inChannel {
		return ability.Preview{}, ability.Skip(t.why)
	}
	where := strings.Join(s.channelsFor(t), ", ")
	if len(t.notes) > 0 {
		where = strings.TrimSpace(fmt.Sprintf("%s (%s)", where, strings.Join(t.notes, " ")))
	}
	payload, err := s.messageOf(t, s.render).addressed(t.mentions, t.notes).payload()
	return ability.Preview{Where: where, Payload: payload}, err
}
