package alertmanager

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/chans"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
)

const (
	// endedNote, by an alert's identity, is its end. It is saved, so that the next leader goes on repeating it.
	endedNote = "ended/"
	// Alertmanager's API asks for this, so that an end is notified even if it restarts.
	repeatEndsFor = 5 * time.Minute
)

// term is one run of Renew. It knows what Alertmanager should have, and hands each change to every replica.
type term struct {
	*sink
	extension.Renewal
	replicas []*replica
	over     <-chan struct{}

	// mu is locked from reading an alert's state until the replicas have it, so that a renewal cannot overtake an end or an opening.
	mu sync.Mutex
	// firing holds what was last handed over of each open alert, by its key.
	firing map[string]*postable
}

// Renew posts the open alerts and the recent ends again and again, because Alertmanager forgets them when it restarts.
func (s *sink) Renew(ctx context.Context, renewal extension.Renewal) {
	t := &term{sink: s, Renewal: renewal, over: ctx.Done(), firing: map[string]*postable{}}
	var running sync.WaitGroup
	defer running.Wait()
	for i, e := range s.endpoints {
		r := &replica{
			endpoint: e, index: i, log: s.log, redact: s.redact, showPause: renewal.ShowPause,
			wake: make(chan struct{}, 1), resumed: make(chan struct{}, 1), owed: map[identity]*postable{},
		}
		t.replicas = append(t.replicas, r)
		running.Go(func() { r.run(ctx) })
	}
	s.current.Store(t)
	defer s.current.Store(nil)

	// A saved end waits for the next renewal. Its alert may have opened again since the save, which a new leader has yet to hear.
	t.renew(false)
	ticker := time.NewTicker(s.renewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			t.renew(true)
		case <-renewal.Resumed:
			for _, r := range t.replicas {
				chans.Notify(r.resumed)
			}
		}
	}
}

func (t *term) renew(withEnds bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(t.firing, func(_ string, a *postable) bool { return a.EndsAt.Before(now) }) // every replica has ended it by itself
	var alerts []*postable
	for envelope := range t.Open {
		a, key := t.postableOf(envelope, now), envelope.Alert.Key
		if before := t.firing[key]; before != nil && before.isSameAs(a) {
			a.Annotations = before.Annotations // which has the log, and is right unless a reload has moved the page
		}
		alerts = append(alerts, t.record(key, a, now)...)
	}
	if withEnds {
		alerts = append(alerts, t.recentEnds()...)
	}
	for _, r := range t.replicas {
		r.renew(alerts, now)
	}
}

// record makes a the state of its alert. It returns a, and then the end of the same alert under
// other labels, such as an earlier severity: to Alertmanager that is another alert.
func (t *term) record(key string, a *postable, now time.Time) []*postable {
	alerts := []*postable{a}
	if before := t.firing[key]; before != nil && before.identity != a.identity {
		alerts = append(alerts, before.ended(now))
	}
	delete(t.firing, key)
	for _, a := range alerts {
		note := endedNote + string(a.identity)
		if a.hasEnded {
			value, _ := json.Marshal(a) // text, and times of the present
			t.Memory.Set(note, value, repeatEndsFor)
			continue
		}
		t.firing[key] = a
		if t.Memory.Get(note) != nil {
			t.Memory.Set(note, nil, 0)
		}
	}
	return alerts
}

func (t *term) recentEnds() (ends []*postable) {
	for name, value := range t.Memory.All() {
		id, isEnd := strings.CutPrefix(name, endedNote)
		end := &postable{identity: identity(id), hasEnded: true}
		if isEnd && json.Unmarshal(value, end) == nil {
			ends = append(ends, end)
		}
	}
	return ends
}

// deliver returns as soon as one replica has taken the alerts, since that one notifies, or when each has failed.
func (t *term) deliver(envelopes []extension.Envelope) error {
	d := t.handOver(envelopes)
	defer close(d.over)
	failures := make([]*sinks.Error, len(t.replicas))
	for slices.Contains(failures, nil) {
		select {
		case <-t.over:
			return awaitTerm()
		case answer := <-d.answers:
			if answer.failure == nil {
				return nil
			}
			failures[answer.replica] = answer.failure
		}
	}
	return joinFailures(failures)
}

func (t *term) handOver(envelopes []extension.Envelope) *delivery {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, d := time.Now(), &delivery{answers: make(chan answer), over: make(chan struct{})}
	for _, envelope := range envelopes {
		d.alerts = append(d.alerts, t.record(envelope.Alert.Key, t.postableOf(envelope, now), now)...)
	}
	// A retry may hold an end and the next opening, both of which a replica has had.
	d.alerts = slices.DeleteFunc(d.alerts, func(a *postable) bool { return a.hasEnded && t.Memory.Get(endedNote+string(a.identity)) == nil })
	for _, r := range t.replicas {
		r.hand(d)
	}
	return d
}

// awaitTerm keeps alerts in the queue for the moment between two runs of Renew, as at a reload.
func awaitTerm() error { return extension.Wait{Until: time.Now().Add(10 * time.Millisecond)} }
