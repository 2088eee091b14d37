// Package receiver is a webhook endpoint that reads jobherald's output with other people's code.
package receiver

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jobherald/jobherald/watcher/event"
)

// Arrival is one accepted request.
type Arrival struct {
	event.Event
	Body []byte
	At   time.Time
}

// Receiver answers 401 to a bad signature, and records what it accepts.
type Receiver struct {
	*httptest.Server
	// Secret is the key that requests must be signed with.
	Secret string

	mu       sync.Mutex
	answer   func(event.Event) int
	arrivals []Arrival
	faults   []error
}

// NewSecret returns a Standard Webhooks key.
func NewSecret() string { return "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())) }

// Start listens on the loopback interface.
func Start() *Receiver {
	r := &Receiver{Secret: NewSecret()}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.WriteHeader(r.receive(request))
	}))
	return r
}

// Sink is an entry for a config file's "sinks" that points here.
func (r *Receiver) Sink(name string) string {
	return fmt.Sprintf("{name: %s, webhook: {url: %q, secret: %q}}", name, r.URL, r.Secret)
}

// Answer has status choose the answer to each valid request, and it may block. With nil, all are accepted.
func (r *Receiver) Answer(status func(event.Event) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = status
}

// Down makes every request fail, until Answer(nil).
func (r *Receiver) Down() { r.Answer(func(event.Event) int { return http.StatusServiceUnavailable }) }

func (r *Receiver) receive(request *http.Request) int {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return http.StatusRequestTimeout // the sender was killed on the way
	}
	verifier, err := standardwebhooks.NewWebhook(r.Secret)
	if err != nil || verifier.Verify(body, request.Header) != nil {
		return http.StatusUnauthorized
	}
	e, err := Parse(body)
	if request.Header.Get("Content-Type") != "application/cloudevents+json" || request.Header.Get("webhook-id") != e.ID {
		err = errors.Join(err, fmt.Errorf("bad headers %v", request.Header))
	}
	r.mu.Lock()
	answer := r.answer
	if err != nil {
		r.faults = append(r.faults, err)
	}
	r.mu.Unlock()
	if answer != nil {
		if status := answer(e); status != http.StatusOK {
			return status
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrivals = append(r.arrivals, Arrival{e, body, time.Now()})
	return http.StatusOK
}

// Arrivals returns what has been accepted, in order.
func (r *Receiver) Arrivals() []Arrival {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.arrivals)
}

// Events returns the events of Arrivals.
func (r *Receiver) Events() []event.Event {
	arrivals := r.Arrivals()
	events := make([]event.Event, len(arrivals))
	for i, arrival := range arrivals {
		events[i] = arrival.Event
	}
	return events
}

// Faults returns what was wrong with the first few malformed requests, or nil.
func (r *Receiver) Faults() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.faults[:min(len(r.faults), 3)]...)
}
