package alertmanager

import (
	"context"
	"encoding/json"
	"iter"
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

// savedEnd is the value of an endedNote.
type savedEnd struct {
	*postable
	Silence string `json:"silence,omitempty"`
}

// term is one run of Lead. It hands each change to every replica, and keeps nothing of an open alert but its log.
type term struct {
	*sink
	extension.Leader
	replicas []*replica
	over     <-chan struct{}
	logs     recentLogs
}

// Lead posts the open alerts and the recent ends again and again, because Alertmanager forgets them when it restarts.
func (s *sink) Lead(ctx context.Context, leader extension.Leader) {
	t := &term{sink: s, Leader: leader, over: ctx.Done()}
	var running sync.WaitGroup
	defer running.Wait()
	for i, e := range s.endpoints {
		r := &replica{
			endpoint: e, index: i, log: s.log, redact: s.redact, showPause: leader.ShowPause, silencer: newSilencer(e, s.log, s.redact),
			wake: make(chan struct{}, 1), resumed: make(chan struct{}, 1), owed: map[identity]*postable{},
		}
		t.replicas = append(t.replicas, r)
		running.Go(func() { r.run(ctx) })
		running.Go(func() { r.silencer.run(ctx) })
	}
	s.current.Store(t)
	defer s.current.Store(nil)

	caughtUp := leader.CaughtUp
	var ticks <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-caughtUp:
			// A saved end waits for the next renewal. Its alert may have opened again since the save, and be in the queue.
			t.renew(t.openAlerts)
			caughtUp, ticks = nil, time.Tick(s.renewEvery)
		case <-ticks:
			t.renew(t.endsAndOpenAlerts)
		case <-leader.Resumed:
			for _, r := range t.replicas {
				chans.Notify(r.resumed)
			}
		}
	}
}

func (t *term) renew(alerts iter.Seq[*postable]) {
	for _, r := range t.replicas {
		r.renew(alerts)
	}
}

func (t *term) openAlerts(yield func(*postable) bool) {
	for envelope := range t.Open {
		if !yield(t.postableOf(t.logs.restore(envelope), time.Now())) {
			return
		}
	}
}

func (t *term) endsAndOpenAlerts(yield func(*postable) bool) {
	for name, value := range t.Memory.All() {
		id, isEnd := strings.CutPrefix(name, endedNote)
		end := savedEnd{postable: &postable{identity: identity(id), hasEnded: true}}
		if !isEnd || json.Unmarshal(value, &end) != nil {
			continue
		}
		end.silence = end.Silence
		if !yield(end.postable) {
			return
		}
	}
	t.openAlerts(yield)
}

// changesOf returns the alert, and then its end under an earlier severity: to Alertmanager that is another alert.
func (t *term) changesOf(envelope extension.Envelope, now time.Time) []*postable {
	a := t.postableOf(envelope, now)
	if earlier := envelope.Alert.RoseFrom; earlier != "" {
		envelope.Alert.Severity = earlier
		if before := t.postableOf(envelope, now); before.identity != a.identity {
			return []*postable{a, before.ended(now)}
		}
	}
	return []*postable{a}
}

// note saves an end, or forgets that of an alert that has opened again.
func (t *term) note(a *postable) {
	name := endedNote + string(a.identity)
	if a.hasEnded {
		value, _ := json.Marshal(savedEnd{a, a.silence}) // text, and times of the present
		t.Memory.SetIn(a.Labels[labelNamespace], name, value, repeatEndsFor)
	} else if t.Memory.Get(name) != nil {
		t.Memory.Set(name, nil, 0)
	}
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
	now, d := time.Now(), &delivery{answers: make(chan answer), over: make(chan struct{})}
	for _, envelope := range envelopes {
		t.logs.keep(envelope)
		for _, a := range t.changesOf(t.logs.restore(envelope), now) {
			t.note(a)
			d.alerts = append(d.alerts, a)
		}
	}
	// A retry may hold an end and the next opening, both of which a replica has had.
	d.alerts = slices.DeleteFunc(d.alerts, func(a *postable) bool { return a.hasEnded && t.Memory.Get(endedNote+string(a.identity)) == nil })
	for _, r := range t.replicas {
		r.hand(d)
	}
	return d
}

// awaitTerm keeps alerts in the queue for the moment between two runs of Lead, as at a reload.
func awaitTerm() error { return extension.Wait{Until: time.Now().Add(10 * time.Millisecond)} }
