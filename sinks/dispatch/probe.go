package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/report"
	"github.com/jobherald/jobherald/watcher/event"
)

// Probe sends e to every sink once, past filters and queues, and then a sample of its report if it has one. It returns the failures by sink.
// A sink that has nowhere to send it, as [Dispatcher.Explain] tells, has no failure.
func (d *Dispatcher) Probe(ctx context.Context, e event.Event) (map[string]*sinks.Error, error) {
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var running sync.WaitGroup
	failures := map[string]*sinks.Error{}
	envelope := extension.EnvelopeOf(sinks.Delivery{Event: e, Body: body})
	for _, r := range d.routes() {
		if _, err := r.Address(envelope); err != nil {
			continue
		}
		running.Go(func() {
			failure := r.Send(ctx, envelope).Failure
			if failure == nil && r.Report != nil {
				for _, sample := range report.Samples(r) {
					failure = cmp.Or(failure, r.SendSample(ctx, sample).Failure)
				}
			}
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
func (d *Dispatcher) Explain(notice event.Notice) (all []Explanation) {
	envelope := extension.EnvelopeOf(sinks.Delivery{Event: notice.Event, Hints: boundHints(notice.Hints)})
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, o := range d.outlets {
		all = append(all, o.explain(envelope, notice.Silenced))
	}
	return all
}

func (o *outlet) explain(envelope extension.Envelope, silenced *event.Mark) Explanation {
	r := o.route
	if envelope.Event.Type != event.CheckTest {
		whyNot, err := r.Filter(&envelope.Event)
		if err != nil {
			whyNot = "match.expr fails, which makes a dead letter: " + err.Error()
		}
		if whyNot == "" && r.IsForPeople() {
			envelope.Alert, whyNot = o.notifier.Preview(event.Notice{Event: envelope.Event, Hints: envelope.Hints, Silenced: silenced})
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

// Unhonoured lists the routing annotations of a Job, which hints come from, that no sink follows in full.
func (d *Dispatcher) Unhonoured(job *event.Job, hints event.Hints) []event.Routing {
	annotations := hints.Routing()
	if len(annotations) == 0 {
		return nil
	}
	envelope := extension.EnvelopeOf(sinks.Delivery{Event: event.New("", event.JobFailed, job.CreatedAt, event.Data{Job: job}), Hints: boundHints(hints)})
	for _, r := range d.routes() {
		if address, _ := r.Address(envelope); r.MayMatch(envelope.Event.Data) {
			annotations = slices.DeleteFunc(annotations, func(a event.Routing) bool { return slices.Contains(address.Honours, a.Annotation) })
		}
	}
	return annotations
}
