// Package pagerduty triggers, acknowledges and resolves PagerDuty alerts through the Events API v2.
package pagerduty

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

// PagerDuty takes about 120 events a minute for a key. This is 100, which leaves room for the first burst of a new leader.
var eventsPerKey = pace.Limit{Requests: 20, Per: 12 * time.Second}

// testResolveAttempts is how often the test alert's resolve is tried, since nothing queues it.
const testResolveAttempts = 3

// Kind is the sink that a config file names with the key "pagerduty".
func Kind() sinks.Kind {
	limiter := &pace.Limiter{}
	return sinks.Kind{Name: "pagerduty", New: func(setup sinks.Setup) sinks.Sink { return newSink(setup, limiter) }, Parallel: 4}
}

type settings struct {
	RoutingKey     config.Secret         `yaml:"routingKey,omitempty"`
	RoutingKeyFile string                `yaml:"routingKeyFile,omitempty"`
	URL            string                `yaml:"url"`
	Links          []message.LinkSetting `yaml:"links,omitempty"`
	Timeout        time.Duration         `yaml:"timeout"`
	TLS            config.TLS            `yaml:"tls,omitempty"`
}

type sink struct {
	*httpsend.Client
	url        string
	routingKey *config.SecretSource
	links      message.Links
	limiter    *pace.Limiter
}

func newSink(setup sinks.Setup, limiter *pace.Limiter) *sink {
	block, cfg := setup.Block, &settings{URL: "https://events.pagerduty.com/v2/enqueue", Timeout: httpsend.DefaultTimeout}
	block.Decode(cfg)
	s := &sink{
		Client:     httpsend.New(block, cfg.Timeout, cfg.TLS),
		url:        cfg.URL,
		routingKey: block.Secret("routingKey", cfg.RoutingKey, cfg.RoutingKeyFile, checkRoutingKey),
		links:      message.NewLinks(block, cfg.Links, setup.Log),
		limiter:    limiter,
	}
	if s.routingKey == nil {
		block.Errorf("routingKey", "is missing; set it, or routingKeyFile, to the Integration Key of an Events API v2 integration")
	}
	if err := config.CheckURL(cfg.URL); err != nil {
		block.Errorf("url", "%v", err)
	}
	return s
}

func checkRoutingKey(key string) error {
	if strings.ContainsAny(key, "/ \t\r\n") {
		return errors.New("this is no key; use the Integration Key of an Events API v2 integration, without its URL")
	}
	return nil
}

func (*sink) Alerting() extension.Alerting { return extension.Alerting{GroupsStorms: true} }

// Notify notes an incident or an acknowledgement before it posts that, since a request that gets no answer may have arrived.
func (s *sink) Notify(ctx context.Context, envelope extension.Envelope, memory *extension.Memory) error {
	routingKey, _ := s.routingKey.Value() // post reports the error
	quota := eventsPerKey.For(routingKey)
	if wait := s.limiter.Check(quota); wait != nil {
		return wait
	}
	n := envelope.Alert
	open := loadIncidents(memory, n.Key)
	switch {
	case n.Action == alert.Acknowledge:
		open.IsAcknowledged = true
	case n.Action.Raises() && open.IsAcknowledged && n.Acknowledged == nil:
		open = incidents{Further: open.Further + 1}
	}
	for {
		r, err := s.requestFor(envelope, open.newest(n.Key))
		if err != nil {
			return err
		}
		if err := s.limiter.Wait(ctx, quota); err != nil {
			return err
		}
		open.save(memory, n.Key)
		if err := s.post(ctx, r); err != nil || n.Action != alert.Resolve {
			return err
		}
		if open.Further == 0 {
			incidents{}.save(memory, n.Key)
			return nil
		}
		open = incidents{Further: open.Further - 1, IsAcknowledged: true}
	}
}

func (s *sink) requestFor(envelope extension.Envelope, key string) (request, error) {
	switch action := envelope.Alert.Action; {
	case action.Raises():
		return trigger(message.Of(envelope, s.links), key), nil
	case action == alert.Acknowledge:
		return acknowledge(key), nil
	case action == alert.Resolve:
		return resolve(key), nil
	case action == alert.Expire:
		return request{}, extension.Skip("the trouble may go on, so the incident stays open for a person to close")
	case action == "": // a test event
		return trigger(message.Of(envelope, s.links), "jobherald-test/"+envelope.Event.ID), nil
	}
	return request{}, extension.Skip("PagerDuty takes only trouble and its end")
}

// Send triggers a test alert, and resolves it at once.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	opening, _ := s.requestFor(extension.EnvelopeOf(delivery), "")
	triggerErr := s.post(ctx, opening)
	if failure, isAnswer := errors.AsType[*sinks.Error](triggerErr); isAnswer && failure.Class != sinks.TryLater {
		return triggerErr
	}
	// A trigger that got no answer may have arrived, and Ctrl-C must not leave it open either.
	var err error
	for attempt := range testResolveAttempts {
		time.Sleep(time.Duration(attempt) * time.Second)
		err = s.post(context.WithoutCancel(ctx), resolve(opening.DedupKey))
		if err == nil || triggerErr != nil {
			return triggerErr
		}
	}
	return fmt.Errorf("the test alert is open, and must be resolved by hand: %w", err)
}

// Preview leaves the routing key out.
func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	r, err := s.requestFor(envelope, envelope.Alert.Key)
	if err != nil {
		return extension.Preview{}, err
	}
	payload, err := json.Marshal(r)
	return extension.Preview{Payload: payload}, err
}

var aboutRoutingKey = regexp.MustCompile(`(?i)routing.key`)

func (s *sink) post(ctx context.Context, r request) (err error) {
	r.RoutingKey, err = s.routingKey.Value()
	if err != nil {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	body, err := json.Marshal(r)
	if err != nil {
		return &sinks.Error{Class: sinks.Rejected, Err: err}
	}
	answer, err := s.Post(ctx, s.url, http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return err
	}
	// A wrong key gets the status of a bad event, which would turn every page into a dead letter.
	if answer.Status == http.StatusBadRequest && aboutRoutingKey.Match(answer.Body) {
		return &sinks.Error{Class: sinks.FixSetup, Err: errors.New(
			"PagerDuty refuses the routing key; use the Integration Key of an Events API v2 integration, and the url of its region")}
	}
	if failure := answer.Failure(); failure != nil {
		return failure
	}
	return nil
}
