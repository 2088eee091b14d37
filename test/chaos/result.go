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

// tally compares one destination with what was expected.
type tally struct {
	expected, lost, repeated int
	// wrong counts events that should not exist, have the wrong time or content, or first came out of order.
	wrong int
}

func (t tally) repeatedPercent() float64 { return 100 * float64(t.repeated) / float64(t.expected) }

// isToldBy reports whether an event of the run says what is so.
func (t expectation) isToldBy(e event.Event) bool {
	isSameRun := e.Data.Job.Kind == t.kind && e.Data.Job.Name == t.name && e.Data.SeriesKey().Name == t.series
	if !e.Type.IsVerdict() {
		return isSameRun
	}
	return isSameRun && e.Data.Job.Outcome.Verdict() == e.Type && (t.endedAt.IsZero() || e.Time.Equal(t.endedAt))
}

func count(expectations []expectation, arrived []event.Event) (t tally) {
	firsts, seen := map[string][]event.Event{}, map[string]event.Type{}
	for _, e := range arrived {
		if earlier, repeat := seen[e.ID]; repeat && earlier == e.Type {
			t.repeated++
			continue
		}
		seen[e.ID] = e.Type
		firsts[e.Data.Job.UID] = append(firsts[e.Data.Job.UID], e)
	}
	for _, job := range expectations {
		t.expected += len(job.events)
		right, last := 0, -1
		for _, e := range firsts[job.uid] {
			position := slices.Index(job.events, e.Type)
			if position <= last || !job.isToldBy(e) {
				t.wrong++
				continue
			}
			right, last = right+1, position
		}
		t.lost += len(job.events) - right
		delete(firsts, job.uid)
	}
	for _, unexpected := range firsts {
		t.wrong += len(unexpected)
	}
	return t
}

type result struct {
	options
	webhook, steadyWebhook, stream tally
	gaps                           map[syscall.Signal][]time.Duration
	killsInADrain                  int
	// uncalledFor counts the repeats at both webhooks that no crash accounts for.
	uncalledFor      int
	postgres, sqlite historyTally
	bucket           bucketTally
	alerts           alertTallies
	// runs counts them by kind.
	runs map[string]int
}

func (w *world) evaluate(opts options, expectations []expectation, messages []broker.Message) result {
	var streamed []event.Event
	for _, m := range messages {
		streamed = append(streamed, m.Event)
	}
	r := result{
		options: opts, runs: map[string]int{}, gaps: map[syscall.Signal][]time.Duration{}, killsInADrain: w.killsInADrain,
		webhook: count(expectations, w.webhook.Events()), steadyWebhook: count(expectations, w.steadyWebhook.Events()), stream: count(expectations, streamed),
	}
	for _, run := range expectations {
		r.runs[run.kind]++
	}
	r.uncalledFor = countUncalledFor("webhook", w.webhook.Arrivals(), w.crashes) + countUncalledFor("witness", w.steadyWebhook.Arrivals(), w.crashes)

	// A change of leader's gap is the steady webhook's longest silence that ends between that change and the next.
	arrivals := w.steadyWebhook.Arrivals()
	for n, s := range w.stopped {
		end := w.began.Add(time.Duration(len(w.stopped)) * roundTime)
		if n+1 < len(w.stopped) {
			end = w.stopped[n+1].at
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
	fmt.Fprintf(&out, "\n%d Jobs, %d Workflows, %d kills (%d while a backlog drained), %d handovers, seed %d\n\n",
		r.runs[kindJob], r.runs[kindWorkflow], r.kills, r.killsInADrain, r.handovers, r.seed)
	fmt.Fprintf(&out, "%-26s %8s %6s %6s  %s\n", "", "expected", "lost", "wrong", "repeated")
	row := func(name string, t tally) {
		fmt.Fprintf(&out, "%-26s %8d %6d %6d  %d (%.2f%%)\n", name, t.expected, t.lost, t.wrong, t.repeated, t.repeatedPercent())
	}
	row("webhook with outages", r.webhook)
	row("webhook without outages", r.steadyWebhook)
	row("JetStream with outages", r.stream)
	row("PostgreSQL with crashes", r.postgres.tally)
	row("SQLite", r.sqlite.tally)
	row("verdicts in the bucket", r.bucket.tally)
	fmt.Fprintf(&out, "\nThe bucket lost its leader %d times. Verdicts taken back: %d. Missed by its watcher: %d. Wrong series: %d\n",
		r.bucket.leadersLost, r.bucket.takenBack, r.bucket.unseen, r.bucket.wrongSeries)

	fmt.Fprintf(&out, "\nRepeats of what had been saved as delivered, or without a crash: %d\n", r.uncalledFor)

	fmt.Fprintf(&out, "\n%-26s %8s %6s %6s  %s\n", "", "expected", "missed", "false", "left open")
	alertRow := func(name string, t alertTally) {
		fmt.Fprintf(&out, "%-26s %8d %6d %6d  %d\n", name, t.expected, len(t.missed), len(t.falseAlarms), len(t.leftOpen))
	}
	alertRow("series paged, with outages", r.alerts.pager)
	alertRow("open alerts in the bucket", r.alerts.bucket)
	alertRow("open alerts in PostgreSQL", r.alerts.postgres)
	alertRow("open alerts in SQLite", r.alerts.sqlite)
	fmt.Fprintf(&out, "\nPagerDuty covered %d series, and was down for %d requests. The open alerts are of one-off runs that were left failing.\n", r.pagedSeries, r.alerts.refused)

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

// check leaves out the gaps and the share of repeats: they are figures to read, and depend on the machine.
func (r result) check() error {
	lost, wrong := r.webhook.lost+r.steadyWebhook.lost+r.stream.lost, r.webhook.wrong+r.steadyWebhook.wrong+r.stream.wrong
	return errors.Join(
		await.That(lost == 0, "%d deliveries are lost", lost),
		await.That(wrong == 0, "%d deliveries are wrong", wrong),
		await.That(r.uncalledFor == 0, "%d repeats are not of what was delivered between the last save and a crash", r.uncalledFor),
		await.That(r.stream.repeated == 0, "the stream holds %d duplicates", r.stream.repeated),
		r.postgres.check("PostgreSQL"), r.sqlite.check("SQLite"), r.bucket.check(), r.alerts.check(),
	)
}
