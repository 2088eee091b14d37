// Package webhook posts each event as a structured CloudEvent or in a body of the operator's own, signed as Standard Webhooks describes.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/watcher/event"
)

// Kind is the sink that a config file names with the key "webhook".
func Kind() sinks.Kind {
	return sinks.Kind{Name: "webhook", New: newSink, Parallel: httpsend.Parallel}
}

type settings struct {
	URL         config.Secret            `yaml:"url,omitempty"`
	URLFile     string                   `yaml:"urlFile,omitempty"`
	Callbacks   []callbackSetting        `yaml:"callbacks,omitempty"`
	Secret      []config.Secret          `yaml:"secret,omitempty"`
	SecretFile  []string                 `yaml:"secretFile,omitempty"`
	Headers     map[string]config.Secret `yaml:"headers,omitempty"`
	HeadersFile map[string]string        `yaml:"headersFile,omitempty"`
	Body        string                   `yaml:"body,omitempty"`
	ContentType string                   `yaml:"contentType,omitempty"`
	Timeout     time.Duration            `yaml:"timeout"`
	TLS         config.TLS               `yaml:"tls,omitempty"`
}

type sink struct {
	*httpsend.Client
	url         *config.SecretSource
	headers     map[string]*config.SecretSource
	signer      signer
	contentType string
}

func newSink(setup sinks.Setup) sinks.Sink {
	block, cfg := setup.Block, &settings{Timeout: httpsend.DefaultTimeout}
	block.Decode(cfg)
	body := newBodyTemplate(block, cfg)
	s := &sink{
		Client:      httpsend.New(block, cfg.Timeout, cfg.TLS),
		url:         block.Secret("url", cfg.URL, cfg.URLFile, config.CheckURL),
		headers:     map[string]*config.SecretSource{},
		signer:      newSigner(block, cfg, setup.Log),
		contentType: cmp.Or(cfg.ContentType, event.ContentType),
	}
	for name, value := range cfg.Headers {
		s.addHeader(block, name, value, "")
	}
	for name, file := range cfg.HeadersFile {
		s.addHeader(block, name, config.Secret{}, file)
	}
	if cfg.ContentType != "" && s.headers["Content-Type"] != nil {
		block.Errorf("headers", "give Content-Type as contentType, which also decides how a body's values are escaped")
	}
	switch {
	case len(cfg.Callbacks) > 0 && cfg.Body != "":
		block.Errorf("body", "callbacks get the event as it is; remove this, or use url")
	case len(cfg.Callbacks) > 0 && s.url != nil:
		block.Errorf("callbacks", "url is set too; make a sink of each")
	case len(cfg.Callbacks) > 0:
		return newCallbackSink(s, block, cfg.Callbacks)
	case s.url == nil:
		block.Errorf("url", "is missing; set url or urlFile, or callbacks")
	}
	return urlSink{s, body}
}

var reservedHeaders = []string{"Content-Length", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}

func (s *sink) addHeader(block *config.Block, name string, value config.Secret, file string) {
	name = http.CanonicalHeaderKey(name)
	source := block.Secret("headers", value, file, checkHeaderValue)
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		block.Errorf("headers", "%q is no header name", name)
	case slices.Contains(reservedHeaders, name):
		block.Errorf("headers", "jobherald sets %s itself; remove it", name)
	case s.headers[name] != nil:
		block.Errorf("headers", "%s is set twice; remove one", name)
	case source == nil:
		block.Errorf("headers", "%s has no value", name)
	}
	s.headers[name] = source
}

func checkHeaderValue(value string) error {
	if !httpguts.ValidHeaderFieldValue(value) {
		return errors.New("a value holds a line break or control character; make it one line")
	}
	return nil
}

func (s *sink) post(ctx context.Context, url string, delivery sinks.Delivery) (httpsend.Answer, error) {
	header, err := s.header(delivery)
	if err != nil {
		return httpsend.Answer{}, &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	return s.Post(ctx, url, header, delivery.Body)
}

func (s *sink) header(delivery sinks.Delivery) (http.Header, error) {
	header := http.Header{"Content-Type": {s.contentType}}
	for name, source := range s.headers {
		value, err := source.Value()
		if err == nil {
			err = checkHeaderValue(value)
		}
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", name, err)
		}
		header.Set(name, value)
	}
	return header, s.signer.sign(header, delivery, time.Now())
}
