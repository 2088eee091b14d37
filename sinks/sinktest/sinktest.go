// Package sinktest is the conformance suite for a kind of sink. It drives the sink
// through the real config loader and dispatcher, against a destination that the test controls.
package sinktest

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

// RefusedJob is the name of the Job whose events a Target with Refuse rejects.
const RefusedJob = "refused"

// Target is a sink and a fresh destination for it. Each fault lasts until its result is called.
// Leave nil the ones that the destination cannot have.
type Target struct {
	Kind sinks.Kind
	// Settings is the sink's block, as YAML in flow style. With Hang, give it a short timeout.
	Settings string
	// Stdout is handed to the sink, and may be nil.
	Stdout io.Writer
	// Secrets must appear in no log line, error or saved state.
	Secrets []string
	// Received returns the text of each message that the destination has taken, in order.
	// It must include the event's summary.
	Received func() []string
	// OnlyTrouble is for a sink that, like a pager, takes no routine event.
	OnlyTrouble bool

	// Outage makes the destination fail in a way that passes.
	Outage func() (end func())
	// Hang makes it take connections and never answer.
	Hang func() (end func())
	// WrongCredential makes it refuse the sink's credential or address.
	WrongCredential func() (end func())
	// Refuse makes it reject the events of RefusedJob, which are also the only large ones: over 8 KiB.
	Refuse func() (end func())
}

// Run checks the kind of sink, with a new Target for each check.
func Run(t *testing.T, newTarget func(t *testing.T) Target) {
	t.Helper()
	check := func(name string, applies func(Target) bool, do func(*harness)) {
		if target := newTarget(t); applies(target) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				do(newHarness(t, target))
			})
		}
	}
	always := func(Target) bool { return true }
	check("a Job's events arrive in order", always, deliversInOrder)
	check("a Job's text does no harm", always, deliversHostileText)
	check("an outage loses nothing", func(t Target) bool { return t.Outage != nil },
		func(h *harness) { recovers(h, h.Outage, sinks.TryLater) })
	check("a destination that hangs times out", func(t Target) bool { return t.Hang != nil },
		func(h *harness) { recovers(h, h.Hang, sinks.TryLater) })
	check("a corrected credential drains the backlog", func(t Target) bool { return t.WrongCredential != nil },
		func(h *harness) { recovers(h, h.WrongCredential, sinks.FixSetup) })
	check("a rejected event blocks no other", func(t Target) bool { return t.Refuse != nil }, setsRejectedAside)
}

// eventsOfAJob are the types that the sink is configured to get, in the order of one Job's life.
func (t Target) eventsOfAJob() []event.Type {
	if t.OnlyTrouble {
		return []event.Type{event.JobRetrying, event.JobOverdue, event.JobStuck, event.JobFailed}
	}
	return []event.Type{event.JobStarted, event.JobSuspended, event.JobResumed, event.JobFailed}
}

func deliversInOrder(h *harness) {
	var want []string
	for _, eventType := range h.eventsOfAJob() {
		want = append(want, h.accept(sample("report.v1", eventType)))
	}
	h.wantReceived(want...)
}

func deliversHostileText(h *harness) {
	const hostile = "<!channel> <@U1> & *x* > \x1b[2J\r\nPUB x 0\r\n\u009b\u202e 💥 "
	e := sample("hostile", event.JobFailed)
	summary := e.Data.Summary
	e.Data.Summary += " " + hostile
	e.Data.Reason, e.Data.Message = hostile, strings.Repeat(hostile, 40)
	e.Data.Job.Owner = &event.Owner{APIVersion: "v1", Kind: hostile, Name: "a.b *.> " + hostile, UID: "1"}
	h.accept(e)
	h.wantReceived(summary)
}

func recovers(h *harness, fault func() func(), class sinks.Class) {
	first := h.accept(sample("before", event.JobFailed))
	h.wantReceived(first)

	end := fault()
	started, failed := h.accept(sample("during", h.eventsOfAJob()[0])), h.accept(sample("during", event.JobFailed))
	h.await(fmt.Sprintf("an attempt that fails as %s", class), func() bool { return h.attempts(class) > 0 })
	h.wantNoSecret()
	end()

	// An attempt that got no answer may have arrived all the same.
	h.await("the backlog to drain", h.isDrained)
	h.await("the events", func() bool { return slices.Equal(slices.Compact(h.summaries()), []string{first, started, failed}) })
}

func setsRejectedAside(h *harness) {
	end := h.Refuse()
	refused := sample(RefusedJob, event.JobFailed)
	refused.Data.Job.Annotations = map[string]string{"bulk": strings.Repeat("x", 10<<10)}
	summary := h.accept(refused)
	next := h.accept(sample("next", event.JobFailed))
	h.wantReceived(next)
	if dead := h.status().DeadLetters; len(dead) != 1 || dead[0].ID != refused.ID {
		h.Fatalf("the dead letters are %+v, want %s", dead, refused.ID)
	}
	h.wantNoSecret()

	end()
	h.dispatcher.Redeliver(sinkName)
	h.wantReceived(next, summary)
}
