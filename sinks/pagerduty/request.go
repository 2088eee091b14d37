package pagerduty

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// PagerDuty's limits. Its docs count characters, and bytes are the safe reading of that.
const (
	maxSummaryBytes  = 1024
	maxDedupKeyBytes = 255
)

// request is one event of the Events API v2.
type request struct {
	RoutingKey string   `json:"routing_key,omitempty"`
	Action     string   `json:"event_action"`
	DedupKey   string   `json:"dedup_key"`
	Payload    *payload `json:"payload,omitempty"`
	Client     string   `json:"client,omitempty"`
	Links      []link   `json:"links,omitempty"`
}

type payload struct {
	Summary   string         `json:"summary"`
	Source    string         `json:"source"`
	Severity  event.Severity `json:"severity"` // PagerDuty has the same three words
	Timestamp time.Time      `json:"timestamp,omitzero"`
	Component string         `json:"component,omitempty"`
	Group     string         `json:"group,omitempty"`
	Class     string         `json:"class"`
	// Details are shown as a table, with the keys as its headings. Each is a string, but for the object "labels".
	Details map[string]json.RawMessage `json:"custom_details,omitempty"`
}

type link struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

func trigger(m message.Message, key string) request {
	r := request{Action: "trigger", DedupKey: dedupKey(key), Client: "jobherald", Payload: &payload{
		Summary: clip.Bytes.Head(message.Inert(m.Headline()), maxSummaryBytes), Source: cmp.Or(m.Cluster, "jobherald"), Severity: m.Severity, Timestamp: m.Alert.At,
		Component: message.Inert(m.Series), Group: m.Namespace, Class: m.Event.Type.Short(), Details: map[string]json.RawMessage{},
	}}
	for _, fact := range append([]message.Fact{
		{Name: "Status", Value: m.Status}, {Name: "Message", Value: m.Detail}, {Name: "Hint", Value: m.Hint},
		{Name: "Log", Value: m.LogTail}, {Name: "Command", Value: m.Command}, {Name: "Acknowledge", Value: m.AckCommand},
	}, m.Facts...) {
		if fact.Value != "" {
			r.Payload.Details[fact.Name], _ = json.Marshal(message.Inert(fact.Value)) // strings always encode
		}
	}
	if labels := m.Event.Data.Labels(); len(labels) > 0 { // Kubernetes allows nothing in them that could be markup
		r.Payload.Details["labels"], _ = json.Marshal(labels)
	}
	for _, l := range m.Links {
		r.Links = append(r.Links, link{l.URL, l.Text})
	}
	return r
}

func acknowledge(key string) request { return request{Action: "acknowledge", DedupKey: dedupKey(key)} }

func resolve(key string) request { return request{Action: "resolve", DedupKey: dedupKey(key)} }

// dedupKey must never change between releases, or an upgrade would leave incidents open.
func dedupKey(key string) string {
	if len(key) <= maxDedupKeyBytes {
		return key
	}
	digest := fmt.Sprintf("~%x", sha256.Sum256([]byte(key)))
	return clip.Bytes.Prefix(key, maxDedupKeyBytes-len(digest)) + digest
}
