// Package slack posts events to Slack, with a bot token or through an incoming webhook.
package slack

import (
	"errors"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/time/rate"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/watcher/event"
)

// Kind is the sink that a config file names with the key "slack".
// By default it gets only the events that need a person.
func Kind() sinks.Kind {
	shared := &pacers{byKey: map[pacerKey]*pacer{}}
	return sinks.Kind{
		Name: "slack",
		New:  func(setup sinks.Setup) sinks.Sink { return newSink(setup, shared) },
		DefaultEvents: []event.Type{
			event.JobFailed, event.JobLost, event.JobStuck, event.JobOverdue, event.CronJobMissed, event.CronJobRecovered,
		},
	}
}

type settings struct {
	Token          config.Secret `yaml:"token,omitempty"`
	TokenFile      string        `yaml:"tokenFile,omitempty"`
	Channel        string        `yaml:"channel,omitempty"`
	APIURL         string        `yaml:"apiURL,omitempty"`
	WebhookURL     config.Secret `yaml:"webhookURL,omitempty"`
	WebhookURLFile string        `yaml:"webhookURLFile,omitempty"`
	AfterFailures  int           `yaml:"afterFailures"`
	RepeatAfter    time.Duration `yaml:"repeatAfter"`
	Teams          []team        `yaml:"teams,omitempty"`
	Links          []linkSetting `yaml:"links,omitempty"`
	Template       string        `yaml:"template,omitempty"`
	Timeout        time.Duration `yaml:"timeout"`
	TLS            config.TLS    `yaml:"tls,omitempty"`
}

type sink struct {
	*httpsend.Client
	layout
	quieting
	pacers  *pacers
	log     *slog.Logger
	secret  *config.SecretSource // the token, or the webhook's URL
	isBot   bool
	channel string
	teams   []team
	apiURL  string

	templateWarning rate.Sometimes
}

func newSink(setup sinks.Setup, shared *pacers) *sink {
	block := setup.Block
	cfg := &settings{APIURL: "https://slack.com/api/", AfterFailures: 1, RepeatAfter: time.Hour, Timeout: httpsend.DefaultTimeout}
	block.Decode(cfg)
	s := &sink{
		Client:   httpsend.New(block, cfg.Timeout, cfg.TLS),
		layout:   newLayout(block, cfg),
		quieting: quieting{cfg.AfterFailures, cfg.RepeatAfter},
		pacers:   shared,
		log:      setup.Log,
		channel:  cfg.Channel,
		teams:    cfg.Teams,
		apiURL:   strings.TrimSuffix(cfg.APIURL, "/") + "/",

		templateWarning: rate.Sometimes{Interval: time.Minute},
	}
	if name := spelled(s.channel); isChannel(name) {
		s.channel = name
	}
	s.chooseSecret(block, cfg)
	if cfg.AfterFailures < 1 {
		block.Errorf("afterFailures", "must be 1 or more")
	}
	for i := range s.teams {
		s.teams[i].check(block, s.isBot || s.secret == nil)
	}
	return s
}

func (s *sink) chooseSecret(block *config.Block, cfg *settings) {
	token := block.Secret("token", cfg.Token, cfg.TokenFile, checkToken)
	webhook := block.Secret("webhookURL", cfg.WebhookURL, cfg.WebhookURLFile, httpsend.CheckURL)
	switch {
	case token != nil && webhook != nil:
		block.Errorf("webhookURL", "token is set too; use token with channel, or webhookURL alone")
	case token != nil:
		s.secret, s.isBot = token, true
		if cfg.Channel == "" {
			block.Errorf("channel", `is missing; a token needs one, such as "#alerts"`)
		}
		if err := httpsend.CheckURL(cfg.APIURL); err != nil {
			block.Errorf("apiURL", "%v", err)
		}
	case webhook != nil:
		s.secret, cfg.APIURL = webhook, ""
		if cfg.Channel != "" {
			block.Errorf("channel", "an incoming webhook always posts to its own channel; remove this, or use token")
		}
	default:
		block.Errorf("token", "is missing; set token with channel, or webhookURL")
	}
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

// Address gives each channel a queue of its own.
func (s *sink) Address(letter ability.Letter) (ability.Address, error) {
	return ability.Address{Pool: s.audienceOf(letter).channel, Lane: storyName(letter.Event)}, nil
}

// Follows names the events that end a trouble.
func (s *sink) Follows(t event.Type) bool {
	return isGoodNews(t) || t.IsVerdict() || t == event.JobSuspended
}

func (s *sink) messageOf(t task, render func(event.Event) (message, error)) message {
	m, err := render(t.event)
	if err != nil {
		s.templateWarning.Do(func() {
			s.log.Warn("the template failed, so the default message goes out", "type", t.event.Type.Short(), "job", t.event.Subject, "err", err)
		})
	}
	return m
}
