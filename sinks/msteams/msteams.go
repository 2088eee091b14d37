// Package msteams posts Adaptive Cards to Microsoft Teams, through a webhook of its Workflows app.
package msteams

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

// Teams takes 25 posts in 300 seconds, and loses further ones after it has answered 202.
// The margin is for a post that a failover repeats, and for the time that a workflow takes to run.
var limit = pace.Limit{Requests: 24, Per: 305 * time.Second}

// readers get at most 20 posts in five minutes, which leaves a few for a storm.
var readers = pace.Readers{Burst: 4, Interval: 20 * time.Second}

// Kind is the sink that a config file names with the key "msteams".
func Kind() sinks.Kind { return sinks.Kind{Name: "msteams", New: newSink} }

type settings struct {
	WebhookURL     config.Secret         `yaml:"webhookURL,omitempty"`
	WebhookURLFile string                `yaml:"webhookURLFile,omitempty"`
	Links          []message.LinkSetting `yaml:"links,omitempty"`
	Timeout        time.Duration         `yaml:"timeout"`
	TLS            config.TLS            `yaml:"tls,omitempty"`
}

type sink struct {
	*httpsend.Client
	url   *config.SecretSource
	pacer pace.Pacer
}

func newSink(setup sinks.Setup) sinks.Sink {
	block, cfg := setup.Block, &settings{Timeout: httpsend.DefaultTimeout}
	block.Decode(cfg)
	s := &sink{
		Client: httpsend.New(block, cfg.Timeout, cfg.TLS),
		url:    block.Secret("webhookURL", cfg.WebhookURL, cfg.WebhookURLFile, config.CheckURL),
		pacer:  pace.Pacer{Limit: limit, Readers: readers, Links: message.NewLinks(block, cfg.Links, setup.Log), Fits: digestFits},
	}
	if s.url == nil {
		block.Errorf("webhookURL", "is missing; set webhookURL or webhookURLFile to the address that the workflow shows")
	}
	return s
}

func (*sink) Alerting() extension.Alerting { return extension.Alerting{Reports: true} }

// Send posts one card that belongs to no alert.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	return s.post(ctx, s.pacer.Single(extension.EnvelopeOf(delivery)))
}

func (s *sink) SendBatch(ctx context.Context, batch extension.Batch) []error {
	return s.pacer.SendBatch(batch, func(p pace.Post) (bool, error) {
		err := s.post(ctx, p)
		return err == nil, err
	})
}

func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	return extension.Preview{Payload: render(s.pacer.Single(envelope))}, nil
}

func (s *sink) post(ctx context.Context, p pace.Post) error {
	url, err := s.url.Value()
	if err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	answer, err := s.Post(ctx, url, http.Header{"Content-Type": {"application/json"}}, render(p))
	if err != nil {
		return err
	}
	return failureOf(answer)
}

// errorCode is all that is shown of an answer, since the rest may echo the URL.
var errorCode = regexp.MustCompile(`^[A-Za-z]{1,64}$`)

func failureOf(answer httpsend.Answer) error {
	failure := answer.Failure()
	if failure == nil {
		return nil
	}
	var body struct{ Error struct{ Code string } }
	_ = json.Unmarshal(answer.Body, &body) // a proxy's answer has no code
	code := body.Error.Code
	if errorCode.MatchString(code) {
		failure.Err = fmt.Errorf("%s: %w", code, failure.Err)
	}
	// The webhook does not look into the card. It gives these for a workflow that is off, or a URL that is cut short.
	if answer.Status == http.StatusBadRequest || answer.Status == http.StatusConflict {
		failure.Class = sinks.FixSetup
		failure.Err = fmt.Errorf("%w; check that the workflow is turned on, and that the URL is whole", failure.Err)
	}
	return failure
}
