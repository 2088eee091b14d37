package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/watcher/event"
)

const maxRepeatedPercent = 2

// tally compares one destination with the truth.
type tally struct {
	expected, lost, repeated int
	// wrong counts events that should not exist, have the wrong time, or first came out of order.
	wrong int
}

func (t tally) repeatedPercent() float64 { return 100 * float64(t.repeated) / float64(t.expected) }

func count(truths []truth, arrived []event.Event) (t tally) {
	firsts, seen := map[string][]event.Event{}, map[string]event.Type{}
	for _, e := range arrived {
		if earlier, repeat := seen[e.ID]; repeat && earlier == e.Type {
			t.repeated++
			continue
		}
		seen[e.ID] = e.Type
		firsts[e.Data.Job.UID] = append(firsts[e.Data.Job.UID], e)
	}
	for _, job := range truths {
		t.expected += len(job.events)
		right, last := 0, -1
		for _, e := range firsts[job.uid] {
			position := slices.Index(job.events, e.Type)
			if position <= last || e.Type.IsVerdict() && !job.endedAt.IsZero() && !e.Time.Equal(job.endedAt) {
				t.wrong++
				continue
			}
			right, last = right+1, position
		}
		t.lost += len(job.events) - right
		delete(firsts, job.uid)
	}
	for _, strangers := range firsts {
		t.wrong += len(strangers)
	}
	return t
}

type result struct {
	options
	webhook, witness, stream tally
	gaps                     map[syscall.Signal][]time.Duration
}

func (w *world) judge(opts options, truths []truth, messages []broker.Message) result {
	var streamed []event.Event
	for _, m := range messages {
		streamed = append(streamed, m.Event)
	}
	r := result{opts, count(truths, w.webhook.Events()), count(truths, w.witness.Events()), count(truths, streamed), map[syscall.Signal][]time.Duration{}}

	// A change of leader's gap is the witness's longest silence that ends between that change and the next.
	arrivals := w.witness.Arrivals()
	for n, s := range w.struck {
		end := w.began.Add(time.Duration(len(w.struck)) * roundTime)
		if n+1 < len(w.struck) {
			end = w.struck[n+1].at
		}
		var gap time.Duration
		for i := 1; i < len(arrivals); i++ {
			if at := arrivals[i].At; at.After(s.at) && at.Before(end) {
				gap = max(gap, at.Sub(arrivals[i-1].At))
			}
		}
		r.gaps[s.signal] = append(r.gaps[s.signal], gap)
	}
	return r
}

func (r result) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "\n%d Jobs, %d kills, %d handovers, seed %d\n\n", r.jobs, r.kills, r.handovers, r.seed)
	fmt.Fprintf(&out, "%-26s %8s %6s %6s  %s\n", "", "expected", "lost", "wrong", "repeated")
	row := func(name string, t tally) {
		fmt.Fprintf(&out, "%-26s %8d %6d %6d  %d (%.2f%%)\n", name, t.expected, t.lost, t.wrong, t.repeated, t.repeatedPercent())
	}
	row("webhook with outages", r.webhook)
	row("webhook without outages", r.witness)
	row("JetStream with outages", r.stream)

	fmt.Fprintln(&out, "\nGap in deliveries at a change of leader:")
	gaps := func(name string, signal syscall.Signal, aim time.Duration) {
		if sorted := slices.Sorted(slices.Values(r.gaps[signal])); len(sorted) > 0 {
			fmt.Fprintf(&out, "  after %s: median %.1f s, longest %.1f s (aim: under %.0f s)\n",
				name, sorted[len(sorted)/2].Seconds(), sorted[len(sorted)-1].Seconds(), aim.Seconds())
		}
	}
	gaps("SIGTERM", syscall.SIGTERM, 3*time.Second)
	gaps(fmt.Sprintf("SIGKILL, with a Lease of %s", leaseDuration), syscall.SIGKILL, leaseDuration+3*time.Second)
	return out.String()
}

// check leaves the gaps out: they are figures to read, and depend on the machine.
func (r result) check() error {
	lost, wrong := r.webhook.lost+r.witness.lost+r.stream.lost, r.webhook.wrong+r.witness.wrong+r.stream.wrong
	return errors.Join(
		await.That(lost == 0, "%d deliveries are lost", lost),
		await.That(wrong == 0, "%d deliveries are wrong", wrong),
		await.That(r.webhook.repeatedPercent() < maxRepeatedPercent, "the webhook got %.2f%% repeats", r.webhook.repeatedPercent()),
		await.That(r.stream.repeated == 0, "the stream holds %d duplicates", r.stream.repeated),
	)
}
