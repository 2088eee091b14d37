package dispatch

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/queue"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// Probe sends e to every sink once, past filters and queues, and returns the failures by sink.
// A sink that has nowhere to send it, as [Dispatcher.Explain] tells, has no failure.
func (d *Dispatcher) Probe(ctx context.Context, e event.Event) (map[string]*sinks.Error, error) {
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var running sync.WaitGroup
	failures := map[string]*sinks.Error{}
	for _, r := range d.routes() {
		if _, err := r.Address(extension.Envelope{Event: e}); err != nil {
			continue
		}
		running.Go(func() {
			failure := r.Send(ctx, extension.Envelope{Event: e}, body).Failure
			if failure != nil {
				mu.Lock()
				defer mu.Unlock()
				failures[r.Name] = failure
			}
		})
	}
	running.Wait()
	return failures, nil
}

// Explanation is what one sink would do with an event.
type Explanation struct {
	Sink string
	// WhyNot is empty if the event would be sent.
	WhyNot string
	// Where names the channel, subject or callback, for a sink that has several.
	Where string
	// Payload is the JSON that would be sent. It is nil if that is the event itself.
	Payload []byte
}

// Explain says what each sink would do with notice.Event, if it had been sent nothing before. It sends nothing.
// A test event passes every filter, as it does in Probe.
func (d *Dispatcher) Explain(notice event.Notice) []Explanation {
	envelope := extension.Envelope{Event: notice.Event, Hints: queue.BoundHints(notice.Hints)}
	d.mu.RLock()
	silencedUntil := d.silencedUntil
	d.mu.RUnlock()
	var all []Explanation
	for _, r := range d.routes() {
		all = append(all, explain(r, r.Policy(silencedUntil), envelope))
	}
	return all
}

func explain(r *route.Route, policy alert.Policy, envelope extension.Envelope) Explanation {
	if envelope.Event.Type != event.CheckTest {
		whyNot, err := r.Filter(&envelope.Event)
		if err != nil {
			whyNot = "match.expr fails, which makes a dead letter: " + err.Error()
		}
		if whyNot == "" && r.FollowsPolicy() {
			envelope.Alert, whyNot = policy.Preview(alert.Input{Event: &envelope.Event, Hints: envelope.Hints, Wanted: true}, time.Now())
		}
		if whyNot != "" {
			return Explanation{Sink: r.Name, WhyNot: whyNot}
		}
	}
	preview, err := r.Preview(envelope)
	if err != nil {
		return Explanation{Sink: r.Name, WhyNot: err.Error()}
	}
	return Explanation{Sink: r.Name, Where: preview.Where, Payload: preview.Payload}
}
