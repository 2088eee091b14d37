package alertmanager

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	labelNamespace = "namespace"
	labelSeries    = "series"
)

// postable is one alert of Alertmanager's API v2. Its labels are its identity, so all that changes is in its annotations.
type postable struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`

	identity identity
	hasEnded bool
}

// identity is what the labels stand for.
type identity struct{ key, severity string }

var severities = [...]string{string(event.SeverityInfo), string(event.SeverityWarning), string(event.SeverityError)}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

func (s *sink) postableOf(envelope extension.Envelope, now time.Time) postable {
	m := message.Of(envelope, s.links)
	a := postable{
		Labels: map[string]string{
			"alertname": "JobInTrouble", "cluster": m.Cluster, labelNamespace: m.Namespace, labelSeries: envelope.Event.Data.SeriesName(), "severity": string(m.Severity),
		},
		Annotations: map[string]string{}, StartsAt: now, EndsAt: now.Add(lifetime),
		identity: identity{envelope.Alert.Key, string(m.Severity)},
	}
	maps.Copy(a.Labels, s.labels)
	if _, isFixed := s.labels["severity"]; isFixed {
		a.identity.severity = ""
	}
	if since := envelope.Alert.Since; !since.IsZero() && since.Before(now) {
		a.StartsAt = since
	}
	for i, l := range m.Links {
		name := "link_" + strings.Trim(notInAName.ReplaceAllString(strings.ToLower(l.Text), "_"), "_")
		for name == "link_" || a.Annotations[name] != "" { // a text in another script leaves nothing, or the same as another
			name += strconv.Itoa(i + 1)
		}
		a.Annotations[name] = l.URL
	}
	if len(m.Links) > 0 {
		a.GeneratorURL = m.Links[0].URL
	}
	m.Links = nil
	// Alertmanager's templates put annotations into chat messages as they are.
	for name, text := range map[string]string{"summary": m.Headline(), "description": m.Text(), "cause": m.Cause, "hint": m.Hint, "command": m.Command} {
		if text != "" {
			a.Annotations[name] = message.Inert(text)
		}
	}
	if !envelope.Alert.Action.Raises() {
		return a.ended(now)
	}
	return a
}

func (a postable) ended(now time.Time) postable {
	a.EndsAt, a.hasEnded = now, true
	return a
}
