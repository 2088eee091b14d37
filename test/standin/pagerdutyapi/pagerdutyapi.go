// Package pagerdutyapi is a strict stand-in for PagerDuty's Events API v2, written from its documentation.
package pagerdutyapi

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxBodyBytes    = 512 << 10
	eventsPerMinute = 120
)

// Event is one request. Any other field is refused.
type Event struct {
	RoutingKey string `json:"routing_key"`
	Action     string `json:"event_action"`
	DedupKey   string `json:"dedup_key"`
	Payload    struct {
		Summary, Source, Severity, Component, Group, Class string
		Timestamp                                          time.Time
		Details                                            Details `json:"custom_details"`
	}
	Client string
	Links  []struct{ Href, Text string }
}

// Details is an object of any values. One that is no string is kept as JSON.
type Details map[string]string

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Details) UnmarshalJSON(text []byte) error {
	var values map[string]json.RawMessage
	err := json.Unmarshal(text, &values)
	*d = Details{}
	for key, value := range values {
		shown := string(value)
		_ = json.Unmarshal(value, &shown)
		(*d)[key] = shown
	}
	return err
}

// Fault may answer a valid event in the server's place, and reports whether it did.
type Fault func(w http.ResponseWriter, r *http.Request, e Event) bool

// Down is a Fault: an outage of PagerDuty.
func Down(w http.ResponseWriter, _ *http.Request, _ Event) bool {
	w.WriteHeader(http.StatusServiceUnavailable)
	return true
}

// Server is one service with one integration.
type Server struct {
	*httptest.Server
	RoutingKey string
	// Now is the clock of the rate limit. Set it before the first request.
	Now func() time.Time

	mu       sync.Mutex
	fault    Fault
	events   []Event
	arrivals []time.Time
	// open says of each open alert whether it is acknowledged.
	open    map[string]bool
	pages   []Event
	invalid []string
}

// Start returns a server that listens.
func Start() *Server {
	s := &Server{RoutingKey: strings.ToLower(rand.Text() + rand.Text())[:32], Now: time.Now, open: map[string]bool{}}
	s.Server = httptest.NewServer(s)
	return s
}

// Settings are the keys of a "pagerduty" block that pages here.
func (s *Server) Settings() string {
	return fmt.Sprintf("url: %q, routingKey: %q", s.URL+"/v2/enqueue", s.RoutingKey)
}

// Sink is an entry for a config file's "sinks" that pages here.
func (s *Server) Sink(name string) string {
	return fmt.Sprintf("{name: %s, pagerduty: {%s}}", name, s.Settings())
}

// Inject puts fault in force until end is called.
func (s *Server) Inject(fault Fault) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
	return func() { s.Inject(nil) }
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var e Event
	body, readErr := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := errors.Join(readErr, decoder.Decode(&e))
	s.mu.Lock()
	fault := s.fault
	s.mu.Unlock()
	if fault != nil && fault(w, r, e) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals = slices.DeleteFunc(append(s.arrivals, s.Now()), func(at time.Time) bool { return s.Now().Sub(at) >= time.Minute })
	switch problem := problemOf(r, e, err); {
	case problem != "":
		s.invalid = append(s.invalid, problem)
		http.Error(w, fmt.Sprintf(`{"status":"invalid event","errors":[%q]}`, problem), http.StatusBadRequest)
	case e.RoutingKey != s.RoutingKey:
		http.Error(w, "Invalid routing key", http.StatusBadRequest)
	case len(s.arrivals) > eventsPerMinute:
		s.invalid = append(s.invalid, "too many events in a minute")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		s.take(e)
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprintf(w, `{"status":"success","message":"Event processed","dedup_key":%q}`, e.DedupKey)
	}
}

func problemOf(r *http.Request, e Event, decodeErr error) string {
	switch {
	case r.Method != http.MethodPost || r.URL.Path != "/v2/enqueue" || r.Header.Get("Content-Type") != "application/json":
		return "it is no POST of JSON to /v2/enqueue"
	case decodeErr != nil:
		return decodeErr.Error()
	case e.DedupKey == "" || len(e.DedupKey) > 255: // PagerDuty would make one up, and no retry or resolve could name it
		return "dedup_key is missing or too long"
	case e.Action == "resolve", e.Action == "acknowledge":
		return ""
	case e.Action != "trigger":
		return "event_action is unknown"
	case e.Payload.Summary == "" || len(e.Payload.Summary) > 1024:
		return "summary is missing or too long"
	case e.Payload.Source == "":
		return "source is missing"
	case !slices.Contains([]string{"critical", "error", "warning", "info"}, e.Payload.Severity):
		return "severity is unknown"
	}
	return ""
}

// take lets a trigger join the open alert that has its key, which stays acknowledged if it was. Any other event without such an alert is dropped.
func (s *Server) take(e Event) {
	s.events = append(s.events, e)
	switch _, isOpen := s.open[e.DedupKey]; {
	case e.Action == "resolve":
		delete(s.open, e.DedupKey)
	case e.Action == "acknowledge" && isOpen:
		s.open[e.DedupKey] = true
	case e.Action == "trigger" && !isOpen:
		s.open[e.DedupKey], s.pages = false, append(s.pages, e)
	}
}

// Pages returns the triggers that have opened an incident, and so have notified someone.
func (s *Server) Pages() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pages)
}

// Acknowledged returns those of [Server.Open] that notify nobody any more.
func (s *Server) Acknowledged() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.open)), func(key string) bool { return !s.open[key] })
}

// Events returns those that were taken, in order.
func (s *Server) Events() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

// Open returns the keys of the open alerts, sorted.
func (s *Server) Open() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.open))
}

// Invalid says what was wrong with each request that broke a documented rule or limit.
func (s *Server) Invalid() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.invalid)
}
