package notify_test

import (
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestSilences(t *testing.T) {
	for name, silence := range map[string]func(h *harness, lasts time.Duration){
		"a silence":  func(h *harness, lasts time.Duration) { h.watcher.Silence(config.Silence{EndsAt: h.start.Add(lasts)}) },
		"mute-until": func(h *harness, lasts time.Duration) { h.hints.MuteUntil = h.start.Add(lasts) },
	} {
		t.Run(name+" keeps what ends within it untold", func(t *testing.T) {
			run(t, event.SeriesCronJob, "", func(h *harness) {
				silence(h, time.Hour)
				h.play("FFS", time.Hour/3)
				h.wait(day)
				h.want()
			})
		})
		t.Run(name+" tells what is still wrong at its end", func(t *testing.T) {
			run(t, event.SeriesCronJob, "", func(h *harness) {
				silence(h, time.Hour)
				h.emit("a", event.JobOverdue)
				h.emit("a", event.JobStuck)
				h.emit("a", event.JobUnstuck)
				h.wait(day)
				if !h.want("open job.overdue at 1h0m0s")[0].Alert.WasSilenced {
					h.Error("it does not say that it was silenced")
				}
			})
		})
		t.Run(name+" that is longer than a lone Job is remembered still tells of it", func(t *testing.T) {
			run(t, event.SeriesJob, "", func(h *harness) {
				silence(h, 7*day)
				h.play("F", forEver)
				h.want("open job.failed at 168h0m0s", "expire alert.ended:Expired at 240h0m0s")
				h.wantForgotten()
			})
		})
		t.Run(name+" that never ends is not remembered for ever", func(t *testing.T) {
			run(t, event.SeriesJob, "", func(h *harness) {
				silence(h, 100*forEver)
				h.play("F", forEver)
				h.want()
				h.wantForgotten()
			})
		})
		t.Run(name+" tells it when it is ended early", func(t *testing.T) {
			run(t, event.SeriesCronJob, "", func(h *harness) {
				silence(h, time.Hour)
				h.play("F", time.Minute)
				silence(h, 0)
				h.emit("b", event.JobStarted)
				h.want("open job.failed at 1m0s")
			})
		})
		t.Run(name+" holds back a reminder and not the end", func(t *testing.T) {
			run(t, event.SeriesCronJob, "alerts: {remindAfter: 10m}", func(h *harness) {
				h.play("F", time.Minute)
				silence(h, time.Hour)
				h.play("FS", 20*time.Minute)
				h.want("open job.failed at 0s", "resolve cronjob.recovered at 21m0s")
			})
		})
	}
}

func caused(reason string) func(*event.Data) {
	return func(d *event.Data) { d.Cause = &event.Cause{Reason: reason} }
}

func TestAnAcknowledgementStopsRemindersAndRepeatsUntilTheTroubleChanges(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*harness)
		want   []string
	}{
		"the same again": {func(h *harness) { h.emit("c", event.JobFailed, caused("Error")) }, nil},
		"another cause":  {func(h *harness) { h.emit("c", event.JobFailed, caused("OOMKilled")) }, []string{"update job.failed at 48h0m0s", "remind job.failed at 49h0m0s"}},
		"another kind":   {func(h *harness) { h.emit("c", event.JobStuck) }, []string{"update job.stuck at 48h0m0s", "remind job.failed at 49h0m0s"}},
		"its end":        {func(h *harness) { h.emit("c", event.JobSucceeded) }, []string{"resolve cronjob.recovered at 48h0m0s"}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, event.SeriesCronJob, "alerts: {remindAfter: 1h}", func(h *harness) {
				h.emit("a", event.JobFailed, caused("Error"))
				h.watcher.Acknowledge("ns/work", "ana", "on it")
				h.wait(day)
				h.emit("b", event.JobFailed, caused("Error"))
				h.wait(day)
				told := h.want("open job.failed at 0s", "acknowledge alert.acknowledged at 0s")[1]
				if told.Alert.Acknowledged.By != "ana" || !strings.HasSuffix(told.Event.Data.Summary, ": on it") {
					h.Errorf("it is told as %+v", told)
				}
				c.change(h)
				h.wait(90 * time.Minute)
				h.want(c.want...)
			})
		})
	}
}

func TestNewTroubleAfterAResolveOpensANewAlert(t *testing.T) {
	run(t, event.SeriesCronJob, "", func(h *harness) {
		h.emit("a", event.JobFailed)
		h.watcher.Acknowledge("ns/work", "ana", "")
		h.watcher.Resolve("ns/*", "ana", "")
		h.wait(time.Minute)
		h.emit("b", event.JobFailed)
		told := h.want("open job.failed at 0s", "acknowledge alert.acknowledged at 0s", "resolve alert.ended:Resolved at 0s", "open job.failed at 1m0s")
		if first, second := told[0].Alert, told[3].Alert; first.OpenID == second.OpenID || second.Acknowledged != nil {
			h.Errorf("the second is %+v", second)
		}
	})
}

func TestDeletingAFailedJobEndsOnlyTheRemindersOfALoneOne(t *testing.T) {
	for kind, want := range map[event.SeriesKind][]string{
		event.SeriesJob:   {"open job.failed at 0s"},
		event.SeriesHook:  {"open job.failed at 0s"},
		event.SeriesNamed: {"open job.failed at 0s", "remind job.failed at 1h0m0s"},
	} {
		run(t, kind, "alerts: {remindAfter: 1h}", func(h *harness) {
			h.emit("a", event.JobFailed)
			h.emit("a", event.JobDeleted)
			h.wait(90 * time.Minute)
			h.want(want...)
		})
	}
}

func TestASinkThatIsRenamedOrGivenAWiderMatchIsToldOfWhatIsOpen(t *testing.T) {
	run(t, event.SeriesCronJob, "match: {namespaces: [other]}", func(h *harness) {
		h.emit("a", event.JobFailed)
		h.wait(time.Minute)
		h.reload("name: it, match: {namespaces: [other, third]}")
		h.want()
		for _, entry := range []string{"name: it", "name: renamed"} {
			h.reload(entry)
			if !h.want("open job.failed at 1m0s")[0].Alert.Found {
				h.Error("it is told as news")
			}
		}
		h.reload("name: renamed, alerts: {remindAfter: 1h}, match: {namespaces: [other]}")
		h.wait(day)
		h.emit("b", event.JobSucceeded)
		h.want("resolve cronjob.recovered at 24h1m0s")
	})
}

func TestTroubleThatCameAndWentWhileASinkWasOutOfTheConfigIsToldWithItsEnd(t *testing.T) {
	run(t, event.SeriesJob, "", func(h *harness) {
		h.reload("name: other, match: {namespaces: [other]}")
		h.play("FFS", time.Minute)
		h.reload("name: it")
		h.want("inform job.failed at 1m0s", "inform job.succeeded at 2m0s")
	})
}

func TestRetriesAreTroubleOnlyIfASinkListsThem(t *testing.T) {
	for entry, want := range map[string][]string{"": nil, "events: [job.retrying]": {"open job.retrying at 0s"}} {
		run(t, event.SeriesJob, entry, func(h *harness) {
			h.emit("a", event.JobRetrying)
			if h.want(want...); len(h.watcher.Alerts()) != len(want) {
				h.Errorf("%d alerts are open", len(h.watcher.Alerts()))
			}
		})
	}
}
