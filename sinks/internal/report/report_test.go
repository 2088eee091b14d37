package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/email"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/pagerduty"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/watcher/event"
)

// The simulated clock begins at midnight UTC on Saturday, 1 January 2000. So the first report is due seven hours later.
const (
	ops = "ops@example.com"
	// onlyReports keeps the alerts themselves out of the way.
	onlyReports = `report: {schedule: "0 8 * * *", timeZone: Europe/Berlin}, events: [cronjob.suspended]`
	firstNight  = "from Sat 1 Jan 01:00 to Sat 1 Jan 08:00 CET"
)

type world struct {
	*sinksim.World
	server *mailserver.Server
	sink   sinksim.Sink
}

func simulate(t *testing.T, sink sinksim.Sink, scenario func(*world)) {
	t.Helper()
	t.Parallel()
	clock := &sinksim.Clock{}
	server := mailserver.Start(t, mailserver.NoTLS, clock.Now)
	sink.Kind, sink.Block, sink.Entry = email.Kind(), server.Login()+", to: ["+ops+"], "+sink.Block, onlyReports+", "+sink.Entry
	sinksim.Run(t, sink, clock, func(w *sinksim.World) { scenario(&world{w, server, sink}) })
}

// sleepUntil takes a day of January, and an hour in Berlin. It returns a minute later.
func sleepUntil(day, hour int) {
	time.Sleep(time.Until(time.Date(2000, time.January, day, hour-1, 1, 0, 0, time.UTC)))
}

func (w *world) reports(address string) (texts []string) {
	w.Helper()
	w.Settle()
	for _, m := range w.server.Mailbox(address) {
		texts = append(texts, strings.TrimSpace(strings.ReplaceAll(m.Text, "\r\n", "\n")))
	}
	return texts
}

func (w *world) want(address string, reports ...string) {
	w.Helper()
	if diff := cmp.Diff(reports, w.reports(address)); diff != "" {
		w.Errorf("the reports to %s (-want +got):\n%s", address, diff)
	}
}

func TestWhenAllIsWellItIsOneLineOnItsSchedule(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		w.CronJob("ns/cron").Run(event.JobStarted, event.JobSucceeded)
		sleepUntil(1, 7)
		w.want(ops)
		sleepUntil(2, 8)
		w.want(ops, "✅ All is well in cluster prod: 1 run succeeded "+firstNight,
			"✅ All is well in cluster prod: 0 runs succeeded from Sat 1 Jan 08:00 to Sun 2 Jan 08:00 CET")
	})
}

func TestItSaysWhatIsWrongAndWhatHasHappened(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		withRunbook := sinksim.FailsWith("billing/export", "OOMKilled", 137)
		withRunbook.Data.Runbook = "https://wiki.example.com/export"
		w.Tell(withRunbook)
		w.Tell(sinksim.About("billing/migrate", event.JobStuck))
		w.Watcher.Acknowledge("billing/migrate", "ana", "")
		w.Tell(sinksim.FailsWith("billing/by-hand", "Error", 1))
		w.Watcher.Resolve("billing/by-hand", "ana", "")
		w.Tell(sinksim.FailsWith("ops/quiet", "Error", 1))
		invoices, backup := w.CronJob("billing/invoices"), w.CronJob("ops/backup")
		invoices.Run(event.JobFailed)
		invoices.Run(event.JobFailed)
		invoices.Run(event.JobSucceeded)
		backup.Run(event.CronJobMissed)
		backup.Run(event.JobOverdue, event.JobSucceeded)
		w.CronJob("ops/fine").Run(event.JobSucceeded)
		w.Watcher.Silence(config.Silence{Match: config.SilenceMatch{Namespaces: config.Patterns{"ops"}}, ID: "1", Target: "ops", By: "bo", EndsAt: time.Now().Add(20 * time.Hour)})
		sleepUntil(1, 9)
		w.Tell(sinksim.About("billing/migrate", event.JobSucceeded))
		w.Watcher.Resolve("ops/quiet", "bo", "")
		sleepUntil(2, 8)
		w.want(ops, `📋 Report for cluster prod

3 runs succeeded, 5 failed `+firstNight+`.

❌ Still in trouble (2)
- billing/export: failing for 7h (OOMKilled, exit code 137)
  Runbook: https://wiki.example.com/export
- billing/migrate: stuck for 7h, acknowledged by ana

✅ Failed and recovered (1)
- billing/invoices: 2 failed runs

⏹️ Ended without a success (1)
- billing/by-hand: 1 failed run (Error, exit code 1)

⏰ Slow or missed (1)
- ops/backup: 1 slow run, missed a run

🔕 Silenced (2)
- ops/quiet: failing for 7h (Error, exit code 1), silenced by bo until 1 Jan 2000 21:06
- 2 series of ops: silenced by bo until 1 Jan 2000 21:06`, `📋 Report for cluster prod

1 run succeeded from Sat 1 Jan 08:00 to Sun 2 Jan 08:00 CET.

❌ Still in trouble (1)
- billing/export: failing for 31h (OOMKilled, exit code 137)
  Runbook: https://wiki.example.com/export

✅ Failed and recovered (1)
- billing/migrate: was stuck

⏹️ Ended without a success (1)
- ops/quiet: was failing`)
	})
}

func TestItComesOnceThroughAFailoverAndLateRatherThanNever(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		cron := w.CronJob("ns/cron")
		cron.Run(event.JobSucceeded)
		w.FailOver()
		cron.Run(event.JobSucceeded)
		sleepUntil(1, 8)
		w.Settle()
		w.FailOver()
		w.Stop()
		sleepUntil(4, 10)
		w.Lead(w.Saved())
		w.want(ops, "✅ All is well in cluster prod: 2 runs succeeded "+firstNight,
			"✅ All is well in cluster prod: 0 runs succeeded from Sat 1 Jan 08:00 to Tue 4 Jan 10:01 CET")
	})
}

func TestOneThatWaitsForItsSinkOutlastsTheLeader(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		end := w.server.Inject(mailserver.Faults{Sender: func() error { return mailserver.Reply(451, "try again") }})
		sleepUntil(1, 9)
		w.FailOver()
		end()
		w.want(ops, "✅ All is well in cluster prod: 0 runs succeeded "+firstNight)
	})
}

func TestOneThatACrashRepeatsHasTheSameMessageID(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		lastSave := w.Saved()
		sleepUntil(1, 8)
		w.Stop()
		w.Lead(lastSave)
		sleepUntil(2, 8)
		w.Settle()
		var ids []string
		for _, m := range w.server.Mailbox(ops) {
			ids = append(ids, m.Header.Get("Message-ID"))
		}
		if len(ids) != 3 || ids[0] != ids[1] || ids[1] == ids[2] {
			w.Errorf("a report, its repeat and the next have the IDs %q", ids)
		}
	})
}

func TestALeaderThatCannotSeeDoesNotSayThatAllIsWell(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		w.Watching(false)
		sleepUntil(1, 8)
		if got := w.reports(ops)[0]; strings.Contains(got, "All is well") || !strings.Contains(got, "jobherald cannot see all that it should") {
			w.Error(got)
		}
	})
}

func TestEachTeamGetsItsOwn(t *testing.T) {
	teams := `teams: [{namespaces: [data-*], to: [data@example.com]}, {namespaces: [data-b, shop], to: [shop@example.com]},
		{namespaces: [data-c], to: [nothing@example.com]}, {namespaces: [data-d*], to: [nothing@example.com]}]`
	simulate(t, sinksim.Sink{Block: teams}, func(w *world) {
		w.Tell(sinksim.About("data-b/load", event.JobFailed))
		w.Tell(sinksim.About("shop/import", event.JobSucceeded))
		w.Tell(sinksim.About("other/a", event.JobAborted))
		sleepUntil(1, 8)
		w.want("data@example.com", "📋 Report for cluster prod (data-*)\n\n0 runs succeeded, 1 failed "+firstNight+".\n\n❌ Still in trouble (1)\n- data-b/load: failing for 7h")
		w.want("shop@example.com", "✅ All is well in cluster prod (data-b, shop, except other teams' namespaces): 1 run succeeded "+firstNight)
		w.want("nothing@example.com")
		w.want(ops, "✅ All is well in cluster prod (namespaces without a team): 0 runs succeeded, 1 aborted "+firstNight)
	})
}

func TestNobodyIsToldThatAllIsWellWithNoNamespace(t *testing.T) {
	simulate(t, sinksim.Sink{Block: `teams: [{namespaces: ["*"], to: [all@example.com]}]`}, func(w *world) {
		sleepUntil(1, 8)
		w.want(ops)
		w.want("all@example.com", "✅ All is well in cluster prod (*): 0 runs succeeded "+firstNight)
	})
}

func TestItCoversWhatTheSinkMatches(t *testing.T) {
	simulate(t, sinksim.Sink{Entry: `match: {namespaces: [billing], expr: 'data.cause.reason == "OOMKilled"'}`}, func(w *world) {
		w.Tell(sinksim.FailsWith("other/a", "OOMKilled", 137))
		w.Tell(sinksim.FailsWith("billing/b", "Error", 1))
		w.Tell(sinksim.FailsWith("billing/c", "OOMKilled", 137))
		w.Tell(sinksim.About("billing/c", event.JobSucceeded))
		child := sinksim.FailsWith("billing/child", "OOMKilled", 137)
		child.Data.Job.Child = true
		w.Accept(event.Notice{Event: child})
		sleepUntil(1, 8)
		w.want(ops, "📋 Report for cluster prod (what sink it matches)\n\n0 runs succeeded, 1 failed "+firstNight+
			".\n\n✅ Failed and recovered (1)\n- billing/c: 1 failed run (OOMKilled, exit code 137)")
	})
}

func TestANarrowerMatchTakesASeriesOutAtOnce(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		w.Tell(sinksim.About("hr/payroll", event.JobFailed))
		w.Tell(sinksim.About("billing/unlabelled", event.JobStuck))
		sleepUntil(1, 8)
		w.sink.Entry += "match: {namespaces: [billing], selector: team=billing}"
		w.Reconfigure(w.sink)
		sleepUntil(2, 8)
		if got := w.reports(ops); !strings.Contains(got[0], "hr/payroll") || !strings.HasPrefix(got[1], "✅ All is well") {
			w.Errorf("the reports are %q", got)
		}
	})
}

func TestItWaitsForANewLeadersFirstSave(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		time.Sleep(7*time.Hour - 2*time.Second)
		w.FailOver()
		w.Watching(false)
		time.Sleep(5 * time.Second)
		w.Watching(true)
		time.Sleep(time.Minute)
		if got := w.reports(ops); len(got) != 1 || !strings.HasPrefix(got[0], "✅ All is well") {
			w.Errorf("the reports are %q", got)
		}
	})
}

// overtaking has an event come between the reading of the statuses and the report.
type overtaking struct {
	event.StatusSource
	meanwhile func()
}

func (o overtaking) Statuses(keys []event.SeriesKey) []event.Status {
	defer o.meanwhile()
	return o.StatusSource.Statuses(keys)
}

func TestAFailureWhileItIsMadeIsNotCalledOver(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		cron := w.CronJob("ns/cron")
		cron.Run(event.JobSucceeded)
		w.Follow(overtaking{w.Watcher, func() { cron.RunAtOnce(event.JobFailed) }})
		sleepUntil(1, 8)
		w.Follow(w.Watcher)
		cron.Run(event.JobSucceeded)
		sleepUntil(2, 8)
		reports := w.reports(ops)
		if len(reports) != 2 || strings.Contains(reports[0], "ns/cron") || strings.Contains(reports[0], "All is well") || !strings.Contains(reports[1], "recovered (1)\n- ns/cron: 1 failed run") {
			w.Errorf("the reports are %q", reports)
		}
	})
}

func TestAReloadTurnsItOnAndOff(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *world) {
		without := w.sink
		without.Entry = ""
		w.Reconfigure(without)
		sleepUntil(3, 9)
		if slices.ContainsFunc(w.Saved(), func(page []byte) bool { return strings.Contains(string(page), "reportSince") }) {
			w.Error("a sink without a report saves one's time")
		}
		w.Reconfigure(w.sink)
		sleepUntil(4, 8)
		w.want(ops, "✅ All is well in cluster prod: 0 runs succeeded from Mon 3 Jan 09:01 to Tue 4 Jan 08:00 CET")
	})
}

func TestATestShowsASampleToEachTeam(t *testing.T) {
	simulate(t, sinksim.Sink{Block: `teams: [{namespaces: [data-*], to: [data@example.com]}]`}, func(w *world) {
		if failure := w.SendTest(); failure != nil {
			w.Fatal(failure)
		}
		for _, address := range []string{ops, "data@example.com"} {
			if got := w.reports(address); len(got) != 2 || !strings.HasPrefix(got[1], "📋 Sample report") || !strings.Contains(got[1], "example/backup: failing for 5h") {
				w.Errorf("%s has %q", address, got)
			}
		}
	})
}

func TestWrongSettingsAreRefused(t *testing.T) {
	t.Parallel()
	const mail = `email: {server: "mail:25", from: a@example.com, to: [b@example.com]}`
	for entry, want := range map[string]string{
		`report: {}, ` + mail:                                        "must say when the report is due",
		`report: {schedule: "8 o'clock"}, ` + mail:                   "is not a cron schedule",
		`report: {schedule: "@every 1h"}, ` + mail:                   "@every has no fixed times",
		`report: {schedule: "@daily", timeZone: Berlin}, ` + mail:    "is not a time zone",
		`report: {schedule: "@daily"}, pagerduty: {routingKey: abc}`: "is for slack, msteams and email",
	} {
		file := testkit.File(t, fmt.Sprintf("sinks: [{name: it, %s}]", entry))
		if _, _, err := dispatch.Load(file, dispatch.Options{Kinds: []sinks.Kind{email.Kind(), pagerduty.Kind()}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", entry, err, want)
		}
	}
}
