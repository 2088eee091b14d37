package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// pager is a scripted sink for people.
type pager struct {
	*scripted
	*incidents
}

// incidents is what is behind all the pagers of a harness.
type incidents struct {
	guard    sync.Mutex
	notified []notified
	renewing int
	open     func() []extension.Envelope
}

type notified struct {
	extension.Envelope
	at time.Time
}

func (*pager) Alerting() extension.Alerting { return extension.Alerting{ShowsMarks: true} }

func (p *pager) Notify(ctx context.Context, envelope extension.Envelope, _ *extension.Memory) error {
	err := p.Send(ctx, sinks.Delivery{Event: envelope.Event})
	p.guard.Lock()
	defer p.guard.Unlock()
	if err == nil {
		p.notified = append(p.notified, notified{envelope, time.Now()})
	}
	return err
}

func (p *pager) Lead(ctx context.Context, leader extension.Leader) {
	count := func(change int) {
		p.guard.Lock()
		defer p.guard.Unlock()
		p.renewing, p.open = p.renewing+change, func() []extension.Envelope { return slices.Collect(leader.Open) }
	}
	count(+1)
	<-ctx.Done()
	count(-1)
}

func (in *incidents) seenSoFar() []notified {
	synctest.Wait()
	in.guard.Lock()
	defer in.guard.Unlock()
	return slices.Clone(in.notified)
}

// wantNotified takes words such as "open a".
func (h *harness) wantNotified(want ...string) {
	h.Helper()
	var got []string
	for _, n := range h.incidents.seenSoFar() {
		got = append(got, fmt.Sprint(n.Alert.Action, " ", n.Event.Data.SeriesName()))
	}
	if !slices.Equal(got, want) {
		h.Errorf("the pager got %q, want %q", got, want)
	}
}

// lead runs the dispatcher until the result is called.
func (h *harness) lead() (stop func()) {
	var running sync.WaitGroup
	term, cancel := context.WithCancel(h.Context())
	running.Go(func() { h.Run(term) })
	h.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

// quiet counts the events that any sink has held back.
func (h *harness) quiet() (count float64) {
	families, err := h.metrics.Gather()
	h.must(err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if metric.GetLabel()[0].GetValue() == "quiet" {
				count += metric.GetCounter().GetValue()
			}
		}
	}
	return count
}

var errRejected = &sinks.Error{Class: sinks.Rejected, Err: errors.New("rejected")}

func TestASilenceHoldsForPeopleAndNotForPrograms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: people, pager: {}", "name: program").run()
		h.wantNotified()
		h.watcher.Silence(config.Silence{EndsAt: time.Now().Add(time.Hour)})
		h.accept("a", event.JobFailed)
		h.accept("b", event.JobFailed, event.JobSucceeded)
		h.wantNotified()
		if _, taken := h.sinks[1].seen(); len(taken) != 3 || h.quiet() != 2 {
			t.Errorf("the program got %q, and %v events were kept quiet", taken, h.quiet())
		}
		if why := h.Explain(event.Notice{Event: sample("c", event.JobFailed), Silenced: &event.Mark{}})[0].WhyNot; !strings.Contains(why, "a silence quiets it until") {
			t.Errorf("it explains %q", why)
		}
		h.watcher.Silence()
		h.wantNotified("open a")
	})
}

func TestAlertTimersRunOnlyWhileLeadingAndFollowAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, pager: {}")
		stop := h.lead()
		h.accept("a", event.JobFailed)
		time.Sleep(time.Hour)
		h.reload("name: a, alerts: {remindAfter: 90m}, pager: {version: 2}")
		time.Sleep(30 * time.Minute)
		h.wantNotified("open a", "remind a")
		if count := h.metricsOf(0)["jobherald_open_alerts"]; count != 1 {
			t.Errorf("the metric counts %d", count)
		}
		if open := h.incidents.open(); h.incidents.renewing != 1 || len(open) != 1 || open[0].Alert.Key != "/ns/Job/a" {
			t.Errorf("%d sinks renew %+v", h.incidents.renewing, open)
		}

		stop()
		saved, changes := h.Undelivered(), h.Changes()
		time.Sleep(24 * time.Hour)
		if h.Changes() != changes || h.incidents.renewing != 0 {
			t.Error("it goes on without leading")
		}
		h.must(h.RestoreFrom(saved))
		h.lead()
		time.Sleep(time.Second)
		h.accept("a", event.JobSucceeded) // it happened meanwhile, so no reminder is due
		h.watcher.Lead(h.Dispatcher)
		time.Sleep(24 * time.Hour)
		h.wantNotified("open a", "remind a", "resolve a")
	})
}

func TestNoSnapshotHasAnAlertWithoutItsNotification(t *testing.T) {
	h := newHarness(t, "name: a, alerts: {remindAfter: 1h}, pager: {}")
	var snapshots sync.WaitGroup
	for i := range 200 {
		snapshots.Go(func() {
			saved := string(slices.Concat(h.saved()...))
			if alerts, notifications := strings.Count(saved, `"told":`), strings.Count(saved, `"action":"open"`); alerts != notifications {
				t.Errorf("%d alerts were saved with %d notifications", alerts, notifications)
			}
		})
		h.accept(fmt.Sprint("job", i), event.JobFailed)
		runtime.Gosched()
	}
	snapshots.Wait()
}

func TestASinkThatComesBackGetsTheEndThatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, pager: {}", "name: b").run()
		h.accept("a", event.JobFailed)
		h.wantNotified("open a")
		h.reload("name: b")
		h.accept("a", event.JobSucceeded)
		h.reload("name: a, pager: {}", "name: b")
		h.wantNotified("open a", "resolve a")
	})
}

func TestASinkThatHasLeftCountsNoAlertAsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, pager: {}", "name: b").run()
		h.accept("a", event.JobFailed)
		for want, entries := range [][]string{{"name: b"}, {"name: a, pager: {}", "name: b"}} {
			h.reload(entries...)
			if count := h.metricsOf(0)["jobherald_open_alerts"]; count != want {
				t.Errorf("with %q, it counts %d", entries, count)
			}
		}
	})
}

func TestRemindersDoNotPileUpBehindAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, alerts: {remindAfter: 10m}, pager: {}").run()
		h.sinks[0].fail(errDown)
		h.accept("a", event.JobFailed)
		time.Sleep(61 * time.Minute)
		h.sinks[0].fail(nil)
		time.Sleep(time.Minute)
		h.wantNotified("open a")
	})
}

func TestARedeliveryReopensNothingAndClosesNothingNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, pager: {}").run()
		h.sinks[0].fail(errRejected)
		h.accept("ended", event.JobFailed)
		h.accept("open", event.JobFailed)
		h.accept("again", event.JobStuck, event.JobSucceeded)
		h.wantBacklogSoon(0, 4)
		h.sinks[0].fail(nil)
		h.accept("ended", event.JobSucceeded)
		h.wantNotified("resolve ended")
		h.accept("again", event.JobFailed)
		h.wantNotified("resolve ended", "open again")
		if count := h.Redeliver("a"); count != 1 {
			t.Errorf("%d were queued again", count)
		}
		h.wantNotified("resolve ended", "open again", "open open")
		h.wantBacklogSoon(0, 0)
	})
}

func (h *harness) wantBacklogSoon(pending, dead int) {
	h.Helper()
	synctest.Wait()
	h.wantBacklog(0, pending, dead, 0)
}

func TestAFullBacklogKeepsTheEndOfAnAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarnessWithLimit(t, small, "name: a, events: [job.stuck, job.failed], pager: {}")
		stop := h.lead()
		h.accept("paged", event.JobStuck)
		h.wantNotified("open paged")
		stop()
		h.accept("paged", event.JobSucceeded)
		h.acceptLarge("large", 110, 10<<10)
		h.lead()
		isEnd := func(n notified) bool { return n.Alert.Action == alert.Resolve }
		if h.metricsOf(0)["jobherald_dropped_total"] == 0 || !slices.ContainsFunc(h.incidents.seenSoFar(), isEnd) {
			t.Errorf("the end was not sent, or nothing was evicted: %v", h.metricsOf(0))
		}
	})
}

func TestAMatchThatFailsMakesADeadLetterAndNoAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, `name: a, match: {expr: "600 / data.job.failed > 100"}, pager: {}`).run()
		h.accept("a", event.JobFailed)
		h.wantBacklogSoon(0, 1)
		h.Redeliver("a")
		h.wantNotified("inform a")
	})
}

func TestTheKeyAlerts(t *testing.T) {
	h := newHarness(t, "name: a, pager: {}", "name: b, alerts: {afterFailures: 2}, pager: {}", "name: c")
	if got := fmt.Sprint(h.config.Sinks[0].Alerts, h.config.Sinks[1].Alerts, h.config.Sinks[2].Alerts); got != "&{1 1h0m0s 0s} &{2 1h0m0s 0s} <nil>" {
		t.Errorf("the sinks have %s", got)
	}
	for entry, want := range map[string]string{
		"name: a, alerts: {}":                               "alerts: is for sinks that reach people",
		"name: a, alerts: ":                                 "alerts: is for sinks that reach people",
		"name: a, alerts: {afterFailures: 0}, pager: {}":    "alerts.afterFailures: must be 1 or more",
		"name: a, alerts: {remindAfter: 1ms}, pager: {}":    "alerts.remindAfter: must be 1s or more",
		"name: a, alerts: {repeatAfter: -1h}, pager: {}":    "alerts.repeatAfter",
		"name: a, alerts: {reminderAfter: 1h}, pager: {}":   `did you mean "remindAfter"`,
		"name: a, alerts: true, pager: {}":                  "the keys here are afterFailures",
		"name: a, remindAfter: 1h, alerts: {}, pager: {}  ": "alerts",
	} {
		h.write(entry)
		if _, err := h.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", entry, err, want)
		}
	}
}
