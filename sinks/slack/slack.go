// Package slack posts events to Slack, with a bot token or through an incoming webhook.
package slack

import (
	"errors"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
	"github.com/jobherald/jobherald/sinks/slack/internal/buttons"
	"github.com/jobherald/jobherald/watcher/event"
)

// Kind is the sink that a config file names with the key "slack".
// By default it gets only the events that need a person.
func Kind() sinks.Kind {
	limiter := &pace.Limiter{} // Slack counts by token and by channel, whichever sink posts
	apps := &buttons.Apps{}
	return sinks.Kind{
		Name:          "slack",
		New:           func(setup sinks.Setup) sinks.Sink { return newSink(setup, limiter, apps) },
		DefaultEvents: alert.DefaultEvents(),
	}
}

type settings struct {
	Token          config.Secret         `yaml:"token,omitempty"`
	TokenFile      string                `yaml:"tokenFile,omitempty"`
	AppToken       config.Secret         `yaml:"appToken,omitempty"`
	AppTokenFile   string                `yaml:"appTokenFile,omitempty"`
	Channel        string                `yaml:"channel,omitempty"`
	APIURL         string                `yaml:"apiURL,omitempty"`
	WebhookURL     config.Secret         `yaml:"webhookURL,omitempty"`
	WebhookURLFile string                `yaml:"webhookURLFile,omitempty"`
	Teams          []team                `yaml:"teams,omitempty"`
	Links          []message.LinkSetting `yaml:"links,omitempty"`
	Template       string                `yaml:"template,omitempty"`
	Timeout        time.Duration         `yaml:"timeout"`
	TLS            config.TLS            `yaml:"tls,omitempty"`
}

type sink struct {
	*httpsend.Client
	*layout
	log     *slog.Logger
	pacer   pace.Pacer
	limiter *pace.Limiter
	secret  *config.SecretSource // the token, or the webhook's URL
	isBot   bool
	channel string
	teams   extension.Teams[team]
	apiURL  string
	buttons *buttons.Buttons // nil without an app token
}

func newSink(setup sinks.Setup, limiter *pace.Limiter, apps *buttons.Apps) *sink {
	block := setup.Block
	cfg := &settings{APIURL: "https://slack.com/api/", Timeout: httpsend.DefaultTimeout}
	block.Decode(cfg)
	s := &sink{
		Client:  httpsend.New(block, cfg.Timeout, cfg.TLS),
		layout:  newLayout(block, cfg.Template, setup.Log),
		log:     setup.Log,
		pacer:   newPacer(message.NewLinks(block, cfg.Links, setup.Log)),
		limiter: limiter,
		channel: cfg.Channel,
		teams:   cfg.Teams,
		apiURL:  strings.TrimSuffix(cfg.APIURL, "/") + "/",
	}
	if name := normalizeChannel(s.channel); isChannel(name) {
		s.channel = name
	}
	s.chooseSecret(block, cfg)
	s.buttons = s.newButtons(block, cfg, apps)
	for i := range s.teams {
		s.teams[i].check(block, s.isBot || s.secret == nil)
	}
	return s
}

func (s *sink) chooseSecret(block *config.Block, cfg *settings) {
	token := block.Secret("token", cfg.Token, cfg.TokenFile, checkToken)
	webhook := block.Secret("webhookURL", cfg.WebhookURL, cfg.WebhookURLFile, config.CheckURL)
	switch {
	case token != nil && webhook != nil:
		block.Errorf("webhookURL", "token is set too; use token with channel, or webhookURL alone")
	case token != nil:
		s.secret, s.isBot = token, true
		if cfg.Channel == "" {
			block.Errorf("channel", `is missing; a token needs one, such as "#alerts"`)
		}
		if err := config.CheckURL(cfg.APIURL); err != nil {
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
func (s *sink) Address(envelope extension.Envelope) (extension.Address, error) {
	if isFollowUp := envelope.Alert.OpenID != "" && !envelope.Alert.Action.Raises(); isFollowUp {
		return extension.Address{Pool: s.channelOfAlert(envelope, note{})}, nil
	}
	to := s.recipientsOf(envelope)
	return extension.Address{Pool: to.channel, Honours: to.honours}, nil
}

func (s *sink) Alerting() extension.Alerting {
	return extension.Alerting{Threads: s.isBot, ShowsMarks: s.buttons != nil, Reports: true, Teams: s.teams.Namespaces}
}

// AdjustRules puts the team's settings over the sink's.
func (s *sink) AdjustRules(rules alert.Rules, e *event.Event, hints event.Hints) alert.Rules {
	envelope := extension.EnvelopeOf(sinks.Delivery{Event: *e, Hints: hints})
	t, _ := s.teams.Of(&envelope)
	if t.AfterFailures != nil {
		rules.AfterFailures = *t.AfterFailures
	}
	if len(t.Events) > 0 {
		rules.Events = t.Events
	}
	rules.Audience = s.recipientsOf(envelope).channel
	return rules
}
