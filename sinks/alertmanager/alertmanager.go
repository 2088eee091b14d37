// Package alertmanager posts alerts to every replica of Prometheus's Alertmanager, renews them while they are open, silences them, and ends them.
//
// The replicas are not destinations of the queue. One that has been away needs the present state of each alert, and
// not a backlog of its changes, and an alert that one replica has notified must not wait or die on account of another.
package alertmanager

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

const (
	// lifetime is how long Alertmanager keeps an alert firing without a renewal. It is longer than Prometheus's
	// four minutes, so that an outage of the daemon is not soon taken for a recovery.
	lifetime = 15 * time.Minute
	// Several renewals in a row may fail within the lifetime.
	maxRenewEvery = lifetime / 5
)

// Kind is the sink that a config file names with the key "alertmanager".
func Kind() sinks.Kind { return sinks.Kind{Name: "alertmanager", New: newSink} }

type settings struct {
	URLs       []config.Secret       `yaml:"urls,omitempty"`
	URLsFile   []string              `yaml:"urlsFile,omitempty"`
	Token      config.Secret         `yaml:"token,omitempty"`
	TokenFile  string                `yaml:"tokenFile,omitempty"`
	Labels     map[string]string     `yaml:"labels,omitempty"`
	Links      []message.LinkSetting `yaml:"links,omitempty"`
	RenewEvery time.Duration         `yaml:"renewEvery"`
	Timeout    time.Duration         `yaml:"timeout"`
	TLS        config.TLS            `yaml:"tls,omitempty"`
}

type sink struct {
	*httpsend.Client
	endpoints  []endpoint
	labels     []label
	links      message.Links
	renewEvery time.Duration
	log        *slog.Logger
	redact     func(string) string

	// current is nil unless Lead runs.
	current atomic.Pointer[term]
}

func newSink(setup sinks.Setup) sinks.Sink {
	block, cfg := setup.Block, &settings{RenewEvery: time.Minute, Timeout: httpsend.DefaultTimeout}
	block.Decode(cfg)
	if cfg.RenewEvery < time.Second || cfg.RenewEvery > maxRenewEvery {
		block.Errorf("renewEvery", "must be from 1s to %s", maxRenewEvery)
	}
	client := httpsend.New(block, cfg.Timeout, cfg.TLS)
	return &sink{
		Client: client, endpoints: newEndpoints(block, cfg, client), labels: newLabels(block, cfg.Labels), links: message.NewLinks(block, cfg.Links, setup.Log),
		renewEvery: cfg.RenewEvery, log: setup.Log, redact: block.Redact,
	}
}

func (s *sink) Alerting() extension.Alerting {
	return extension.Alerting{ShowsMarks: true, Labels: s.labelAlert}
}

const notAnAlert = extension.Skip("Alertmanager takes only trouble and its end")

func isAlert(envelope extension.Envelope) bool {
	return isFiring(envelope.Alert.Action) || envelope.Alert.Action.Ends()
}

func isFiring(action alert.Action) bool { return action.Raises() || action == alert.Suppress }

// SendBatch succeeds if any replica takes the alerts. The others catch up by themselves.
func (s *sink) SendBatch(_ context.Context, batch extension.Batch) []error {
	alerts := slices.DeleteFunc(slices.Clone(batch.Envelopes), func(envelope extension.Envelope) bool { return !isAlert(envelope) })
	err := awaitTerm()
	if t := s.current.Load(); t != nil && len(alerts) > 0 {
		err = t.deliver(alerts) // the term ends with ctx, if not before
	}
	results := slices.Repeat([]error{notAnAlert}, len(batch.Envelopes))
	for i, envelope := range batch.Envelopes {
		if isAlert(envelope) {
			results[i] = err
		}
	}
	return results
}

// Send posts a test alert that has already ended, and fails unless every replica takes it.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	test := s.postableOf(extension.EnvelopeOf(delivery), time.Now())
	failures := make([]*sinks.Error, len(s.endpoints))
	var posting sync.WaitGroup
	for i, e := range s.endpoints {
		posting.Go(func() { failures[i] = e.post(ctx, []*postable{test}) })
	}
	posting.Wait()
	return joinFailures(failures)
}

func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	if envelope.Alert.Action != "" && !isAlert(envelope) {
		return extension.Preview{}, notAnAlert
	}
	payload, err := json.Marshal([]*postable{s.postableOf(envelope, time.Now())})
	return extension.Preview{Payload: payload}, err
}
