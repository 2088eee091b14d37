package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

const noCallback = "it sends only where a Job's jobherald/callback annotation points, and there is none"

type callbackSetting struct {
	Namespaces config.Patterns `yaml:"namespaces,flow"`
	Prefix     string          `yaml:"prefix"`
}

type callbackRule struct {
	namespaces config.Patterns
	prefix     location
}

// callbackSink sends each Job's events to the URL in its annotation, where a rule allows that.
type callbackSink struct {
	*sink
	rules []callbackRule
}

func newCallbackSink(s *sink, block *config.Block, settings []callbackSetting) *callbackSink {
	c := &callbackSink{sink: s}
	for i, setting := range settings {
		prefix, err := parseLocation(setting.Prefix)
		switch {
		case err != nil:
			block.Errorf("callbacks", "the prefix of entry %d %v", i+1, err)
		case prefix.hasQuery:
			block.Errorf("callbacks", "the prefix of entry %d has a query; end it with the path", i+1)
		case prefix.hasWildcard():
			block.Errorf("callbacks", "the prefix of entry %d has a wildcard; name one host, and the path that URLs start with", i+1)
		case len(setting.Namespaces) == 0:
			block.Errorf("callbacks", `entry %d needs namespaces; ["*"] allows all`, i+1)
		}
		if pattern := setting.Namespaces.Malformed(); pattern != "" {
			block.Errorf("callbacks", `%q can match no namespace; write a name, or a pattern such as "ci-*"`, pattern)
		}
		c.rules = append(c.rules, callbackRule{setting.Namespaces, prefix})
	}
	return c
}

// Address gives each URL a queue of its own, and each namespace a pool under each prefix.
func (c *callbackSink) Address(envelope extension.Envelope) (extension.Address, error) {
	callback, namespace := envelope.Hints.Callback, envelope.Event.Data.Namespace()
	if callback == "" {
		return extension.Address{}, extension.Skip(noCallback)
	}
	target, err := parseLocation(callback)
	if err == nil {
		for _, rule := range c.rules {
			if rule.namespaces.Match(namespace) && rule.prefix.covers(target) {
				return extension.Address{
					Pool: rule.prefix.String() + " for " + namespace, Destination: callback, Lane: envelope.Event.Subject + " " + callback,
					Honours: []string{event.AnnotationCallback},
				}, nil
			}
		}
		err = fmt.Errorf("is under no prefix that callbacks allows for namespace %s", namespace)
	}
	return extension.Address{}, extension.Refusal(fmt.Sprintf("the callback %s %v", showURL(callback), err))
}

// Preview names the URL, without its query.
func (c *callbackSink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	return extension.Preview{Where: showURL(envelope.Hints.Callback)}, nil
}

// Send checks the URL again: the rules may have changed while the event waited.
func (c *callbackSink) Send(ctx context.Context, delivery sinks.Delivery) error {
	callback := delivery.Hints.Callback
	if callback == "" { // it was queued while the sink had a url
		return &sinks.Error{Class: sinks.Rejected, Err: errors.New(noCallback)}
	}
	if _, err := c.Address(extension.EnvelopeOf(delivery)); err != nil {
		return err
	}
	answer, err := c.post(ctx, callback, delivery)
	if err != nil {
		return err
	}
	failure := answer.Failure()
	if failure == nil {
		return nil
	}
	// The launcher has forgotten this Job, and no change to the config would help.
	if answer.Status == http.StatusNotFound || answer.Status == http.StatusGone {
		failure.Class, failure.Err = sinks.Rejected, fmt.Errorf("HTTP %d %s from %s", answer.Status, http.StatusText(answer.Status), showURL(callback))
	}
	return failure
}
