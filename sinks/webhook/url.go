package webhook

import (
	"context"
	"encoding/json"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

// urlSink has one URL, behind which there may be people. Callbacks are always for programs.
type urlSink struct {
	*sink
	body *bodyTemplate // nil if the event goes as it is
}

func (urlSink) Alerting() extension.Alerting { return extension.Alerting{Optional: true} }

func (s urlSink) Send(ctx context.Context, delivery sinks.Delivery) error {
	return s.send(ctx, extension.EnvelopeOf(delivery))
}

// Notify posts the notification's event.
func (s urlSink) Notify(ctx context.Context, envelope extension.Envelope, _ *extension.Memory) (err error) {
	if envelope.Alert.Action == alert.Expire {
		return pace.Expired
	}
	if e := &envelope.Event; e.ID != envelope.Alert.ID { // or a receiver would take a reminder for a repeat
		e.ID = envelope.Alert.ID
		envelope.Body, err = json.Marshal(e)
		if err != nil {
			return &sinks.Error{Class: sinks.Rejected, Err: err}
		}
	}
	return s.send(ctx, envelope)
}

// Preview shows a body that is not JSON as a JSON string.
func (s urlSink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	if s.body == nil {
		return extension.Preview{}, nil
	}
	body, err := s.body.render(envelope)
	if !s.body.isJSON {
		body = []byte(quote(string(body)))
	}
	return extension.Preview{Payload: body}, err
}

func (s urlSink) send(ctx context.Context, envelope extension.Envelope) error {
	url, err := s.url.Value()
	if err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	if s.body != nil {
		envelope.Body, err = s.body.render(envelope)
		if err != nil {
			return err
		}
	}
	answer, err := s.post(ctx, url, sinks.Delivery{Event: envelope.Event, Body: envelope.Body})
	if err != nil {
		return err
	}
	if failure := answer.Failure(); failure != nil {
		return failure
	}
	return nil
}
