// Package alertmanager posts alerts to every replica of Prometheus's Alertmanager, renews them while they are open, and ends them.
package alertmanager

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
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
	*replicas
	labels     map[string]string
	links      message.Links
	renewEvery time.Duration

	// mu is held through each post, so that a renewal cannot overtake an alert's end.
	mu sync.Mutex
	// posted holds what was last posted of each firing alert, and of each end that a replica may have missed.
	posted map[identity]postable
}

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

func newSink(setup sinks.Setup) sinks.Sink {
	block, cfg := setup.Block, &settings{RenewEvery: time.Minute, Timeout: httpsend.DefaultTimeout}
	block.Decode(cfg)
	if cfg.RenewEvery < time.Second || cfg.RenewEvery > maxRenewEvery {
		block.Errorf("renewEvery", "must be from 1s to %s", maxRenewEvery)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Labels)) {
		if !labelName.MatchString(name) {
			block.Errorf("labels", `%q is no label name; use letters, digits and "_"`, name)
		} else if name == labelNamespace || name == labelSeries {
			block.Errorf("labels", "%s tells one alert from another; remove it", name)
		}
	}
	return &sink{
		replicas: newReplicas(block, cfg, setup.Log), labels: cfg.Labels, links: message.NewLinks(block, cfg.Links),
		renewEvery: cfg.RenewEvery, posted: map[identity]postable{},
	}
}

func (*sink) Alerting() extension.Alerting { return extension.Alerting{} }

const notAnAlert = extension.Skip("Alertmanager takes only trouble and its end")

// SendBatch succeeds if any replica takes the alerts: that one notifies, and the renewals bring the others up to date.
func (s *sink) SendBatch(ctx context.Context, batch extension.Batch) []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, results := time.Now(), make([]error, len(batch.Envelopes))
	changed := map[identity]postable{}
	var alerts []postable
	for i, envelope := range batch.Envelopes {
		if action := envelope.Alert.Action; action.Raises() || action.Ends() {
			alerts = append(alerts, s.supersede(s.postableOf(envelope, now), changed, now)...)
		} else {
			results[i] = notAnAlert
		}
	}
	taken, err := s.post(ctx, alerts)
	if taken > 0 {
		s.remember(changed, err == nil)
		return results
	}
	for i := range results {
		if results[i] == nil {
			results[i] = err
		}
	}
	return results
}

// supersede returns a, after the end of the same alert under another severity: to Alertmanager, other labels are another alert.
func (s *sink) supersede(a postable, changed map[identity]postable, now time.Time) (alerts []postable) {
	for _, severity := range severities {
		other := identity{a.identity.key, severity}
		before, found := changed[other]
		if !found {
			before, found = s.posted[other]
		}
		if found && other != a.identity && !before.hasEnded {
			changed[other] = before.ended(now)
			alerts = append(alerts, changed[other])
		}
	}
	changed[a.identity] = a
	return append(alerts, a)
}

func (s *sink) remember(changed map[identity]postable, allHaveIt bool) {
	for id, a := range changed {
		if a.hasEnded && allHaveIt {
			delete(s.posted, id)
		} else {
			s.posted[id] = a
		}
	}
}

// Renew posts the open alerts again and again, because Alertmanager forgets them when it restarts.
func (s *sink) Renew(ctx context.Context, open func() []extension.Envelope) {
	s.mu.Lock()
	clear(s.posted) // another leader may have ended or reopened them since
	s.mu.Unlock()
	ticker := time.NewTicker(s.renewEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		s.renew(ctx, open)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (s *sink) renew(ctx context.Context, open func() []extension.Envelope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, changed := time.Now(), map[identity]postable{}
	for id, a := range s.posted {
		switch {
		case a.hasEnded && now.Sub(a.EndsAt) < lifetime:
			changed[id] = a
		case a.EndsAt.Before(now): // every replica has ended it by itself
			delete(s.posted, id)
		}
	}
	for _, envelope := range open() {
		a := s.postableOf(envelope, now)
		if before, found := s.posted[a.identity]; found && !before.hasEnded && before.GeneratorURL == a.GeneratorURL {
			a.Annotations = before.Annotations // which has the log, and is right unless a reload has moved the page
		}
		s.supersede(a, changed, now)
	}
	_, err := s.post(ctx, slices.Collect(maps.Values(changed)))
	s.remember(changed, err == nil)
}

// Send posts a test alert that has already ended, and fails unless every replica takes it.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	return errors.Join(s.postToEach(ctx, []postable{s.postableOf(extension.Envelope{Event: delivery.Event, ExternalURL: delivery.ExternalURL}, time.Now())})...)
}

func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	if action := envelope.Alert.Action; action != "" && !action.Raises() && !action.Ends() {
		return extension.Preview{}, notAnAlert
	}
	payload, err := json.Marshal([]postable{s.postableOf(envelope, time.Now())})
	return extension.Preview{Payload: payload}, err
}
