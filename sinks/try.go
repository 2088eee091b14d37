package sinks

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// Probe sends e to every sink once, past filters and queues, and returns the failures by sink.
// A sink that has nowhere to send it, as [Dispatcher.Explain] tells, has no failure.
func (d *Dispatcher) Probe(ctx context.Context, e event.Event) (map[string]*Error, error) {
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var running sync.WaitGroup
	failures := map[string]*Error{}
	for _, r := range d.routes() {
		if _, err := r.address(ability.Letter{Event: e}); err != nil {
			continue
		}
		running.Go(func() {
			if failure := r.send(ctx, Delivery{Event: e, Body: body}).failure; failure != nil {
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

// Explain says what each sink would do with delivery.Event, if it had been sent nothing before. It sends nothing.
// A test event passes every filter, as it does in Probe.
func (d *Dispatcher) Explain(delivery Delivery) []Explanation {
	letter := ability.Letter{Event: delivery.Event, Hints: saveHints(delivery.Hints).hints()}
	var all []Explanation
	for _, r := range d.routes() {
		all = append(all, r.explain(letter))
	}
	return all
}

func (r *route) explain(letter ability.Letter) Explanation {
	if letter.Event.Type != event.CheckTest {
		if whyNot, err := r.filter(&letter.Event); err != nil {
			return Explanation{Sink: r.Name, WhyNot: "match.expr fails, which makes a dead letter: " + err.Error()}
		} else if whyNot != "" {
			return Explanation{Sink: r.Name, WhyNot: whyNot}
		}
	}
	var preview ability.Preview
	_, err := r.address(letter)
	if previewer, ok := r.sink.(ability.Previewer); ok && err == nil {
		preview, err = previewer.Preview(letter, r.Events)
	}
	if err != nil {
		return Explanation{Sink: r.Name, WhyNot: err.Error()}
	}
	return Explanation{Sink: r.Name, Where: preview.Where, Payload: preview.Payload}
}
