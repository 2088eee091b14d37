// Package slack posts events to Slack, with a bot token or through an incoming webhook.
package slack

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/time/rate"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/watcher/event"
)

// Kind is the sink that a config file names with the key "slack".
// By default it gets only the events that need a person.
func Kind() sinks.Kind {
	return sinks.Kind{Name: "slack", New: newSink, DefaultEvents: []event.Type{event.JobFailed, event.JobAborted, event.JobLost}}
}

type settings struct {
	Token          config.Secret `yaml:"token,omitempty"`
	TokenFile      string        `yaml:"tokenFile,omitempty"`
	Channel        string        `yaml:"channel,omitempty"`
	APIURL         string        `yaml:"apiURL,omitempty"`
	WebhookURL     config.Secret `yaml:"webhookURL,omitempty"`
	WebhookURLFile string        `yaml:"webhookURLFile,omitempty"`
	Timeout        time.Duration `yaml:"timeout"`
	TLS            config.TLS    `yaml:"tls,omitempty"`
}

// Slack takes about one message a second in a channel, and bears a short burst.
const (
	messagesPerSecond = 1
	burst             = 3
)

type sink struct {
	*httpsend.Client
	pace    *rate.Limiter
	secret  *config.SecretSource // the token, or the webhook's URL
	post    func(ctx context.Context, secret string, m message) error
	channel string
	apiURL  string
}

func newSink(setup sinks.Setup) sinks.Sink {
	block, cfg := setup.Block, &settings{APIURL: "https://slack.com/api/", Timeout: httpsend.DefaultTimeout}
	block.Decode(cfg)
	s := &sink{
		Client:  httpsend.New(block, cfg.Timeout, cfg.TLS),
		pace:    rate.NewLimiter(messagesPerSecond, burst),
		channel: cfg.Channel,
		apiURL:  strings.TrimSuffix(cfg.APIURL, "/") + "/",
	}
	token := block.Secret("token", cfg.Token, cfg.TokenFile, checkToken)
	webhook := block.Secret("webhookURL", cfg.WebhookURL, cfg.WebhookURLFile, httpsend.CheckURL)
	switch {
	case token != nil && webhook != nil:
		block.Errorf("webhookURL", "token is set too; use token with channel, or webhookURL alone")
	case token != nil:
		s.secret, s.post = token, s.postAsBot
		if cfg.Channel == "" {
			block.Errorf("channel", `is missing; a token needs one, such as "#alerts"`)
		}
		if err := httpsend.CheckURL(cfg.APIURL); err != nil {
			block.Errorf("apiURL", "%v", err)
		}
	case webhook != nil:
		s.secret, s.post, cfg.APIURL = webhook, s.postToWebhook, ""
		if cfg.Channel != "" {
			block.Errorf("channel", "an incoming webhook always posts to its own channel; remove this, or use token")
		}
	default:
		block.Errorf("token", "is missing; set token with channel, or webhookURL")
	}
	return s
}

func checkToken(token string) error {
	if strings.Contains(token, "://") {
		return errors.New("this is a URL; an incoming webhook goes under webhookURL")
	}
	if !httpguts.ValidHeaderFieldValue(token) {
		return errors.New("it holds a line break or control character")
	}
	return nil
}

func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	// The Lease may have run out during the wait, which only ctx.Err knows at once.
	if err := errors.Join(s.pace.Wait(ctx), ctx.Err()); err != nil {
		return err
	}
	secret, err := s.secret.Value()
	if err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	return s.post(ctx, secret, render(delivery.Event))
}
