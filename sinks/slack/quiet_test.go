package slack_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	started, succeeded, failed, aborted = event.JobStarted, event.JobSucceeded, event.JobFailed, event.JobAborted
	stuck, unstuck, overdue, missed     = event.JobStuck, event.JobUnstuck, event.JobOverdue, event.CronJobMissed
)

type run = []event.Type

func TestWhatIsSaidOfAJob(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup
		life run
		want string
	}{
		"a success is no news":          {setup{}, run{started, event.JobRetrying, succeeded, event.JobDeleted}, ""},
		"nor is an abort":               {setup{}, run{started, aborted}, ""},
		"a failure is":                  {setup{}, run{started, failed, event.JobDeleted}, "failed"},
		"and a loss":                    {setup{}, run{event.JobLost}, "lost"},
		"moving again":                  {setup{}, run{stuck, unstuck, succeeded}, "stuck=unstuck >unstuck"},
		"a success after stuck":         {setup{}, run{stuck, stuck, succeeded}, "stuck=succeeded >stuck >succeeded"},
		"a failure after stuck":         {setup{}, run{stuck, failed}, "stuck >!failed"},
		"an abort after stuck":          {setup{}, run{stuck, aborted}, "stuck=deleted >!deleted"},
		"stuck anew":                    {setup{}, run{stuck, unstuck, stuck}, "stuck=unstuck >unstuck stuck"},
		"stuck after a suspension":      {setup{}, run{stuck, event.JobSuspended, stuck}, "stuck >suspended >stuck"},
		"moving, but still overdue":     {setup{}, run{overdue, stuck, unstuck, succeeded}, "overdue=succeeded >!stuck >unstuck >succeeded"},
		"a webhook gets only the ends":  {setup{byWebhook: true}, run{stuck, stuck, unstuck, overdue, succeeded}, "stuck stuck unstuck overdue succeeded"},
		"a list posts what it lists":    {setup{entry: "events: [job.started, job.unstuck, job.succeeded]"}, run{started, stuck, unstuck, succeeded}, "started unstuck succeeded"},
		"listed follow-ups are seen":    {setup{entry: "events: [job.stuck, job.succeeded]"}, run{stuck, succeeded}, "stuck=succeeded >!succeeded"},
		"no follow-up without a start":  {setup{entry: "events: [job.failed]"}, run{stuck, unstuck, succeeded}, ""},
		"afterFailures is for CronJobs": {setup{entry: "alerts: {afterFailures: 3}"}, run{failed}, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.setup, func(w *world) {
				for i, eventType := range c.life {
					e := sinksim.About("ns/job", eventType)
					e.Data.Reason = fmt.Sprint("Reason", i) // each time that it is stuck, it is for another
					w.Tell(e)
				}
				w.want(c.want)
				w.SkipDays(3) // a Job of the same name could succeed meanwhile
				w.want(c.want)
				if last := c.life[len(c.life)-1]; last.IsVerdict() && bytes.Contains(bytes.Join(w.Saved(), nil), []byte("ns/job")) {
					w.Errorf("a Job that has ended is remembered: %s", w.Saved())
				}
			})
		})
	}
}

func TestWhatIsSaidOfACronJob(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup
		runs []run
		want string
	}{
		"a streak":                 {setup{}, []run{{failed}, {failed}, {succeeded}, {succeeded}}, "failed=recovered >failed >!recovered"},
		"a streak by webhook":      {setup{byWebhook: true}, []run{{failed}, {failed}, {succeeded}}, "failed recovered"},
		"a second streak":          {setup{}, []run{{failed}, {succeeded}, {failed}}, "failed=recovered >!recovered failed"},
		"a miss":                   {setup{}, []run{{missed}, {failed}, {succeeded}}, "missed=recovered >!failed >!recovered"},
		"short of afterFailures":   {setup{entry: "alerts: {afterFailures: 3}"}, []run{{failed}, {failed}, {succeeded}}, ""},
		"at afterFailures":         {setup{entry: "alerts: {afterFailures: 2}"}, []run{{failed}, {failed}, {succeeded}}, "failed=recovered >!recovered"},
		"no repeatAfter":           {setup{entry: "alerts: {repeatAfter: 0s}", byWebhook: true}, []run{{failed}, {failed}}, "failed failed"},
		"each run gets stuck":      {setup{byWebhook: true}, []run{{stuck, failed}, {stuck, failed}, {succeeded}}, "stuck failed recovered"},
		"each run is slow":         {setup{}, []run{{overdue, succeeded}, {overdue, succeeded}}, "overdue=succeeded >succeeded"},
		"stuck runs are replaced":  {setup{}, []run{{stuck, aborted}, {stuck, aborted}, {succeeded}}, "stuck=succeeded >aborted >stuck >aborted >succeeded"},
		"recoveries alone":         {setup{entry: "events: [cronjob.recovered]"}, []run{{failed}, {succeeded}}, "recovered"},
		"failures alone":           {setup{entry: "events: [job.failed]"}, []run{{failed}, {succeeded}}, "failed=recovered >recovered"},
		"the failure did not fit":  {setup{entry: `match: {expr: "!has(data.job)"}`}, []run{{failed}, {succeeded}}, ""},
		"the recovery did not fit": {setup{entry: `match: {expr: "has(data.job)"}`}, []run{{failed}, {succeeded}}, "failed=recovered >!recovered"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.setup, func(w *world) {
				cron := w.CronJob("ns/cron")
				for _, types := range c.runs {
					cron.Run(types...)
				}
				w.want(c.want)
			})
		})
	}
}

func TestAStreakOf120StaysQuiet(t *testing.T) {
	t.Parallel()
	unavailable := func(slackapi.Message) *slackapi.Refusal {
		return &slackapi.Refusal{Code: "service_unavailable", WebhookStatus: 500}
	}
	for name, meanwhile := range map[string]func(w *world, s setup, run int){
		"undisturbed": func(*world, setup, int) {},
		"through failovers": func(w *world, _ setup, run int) {
			if run%7 == 0 {
				w.FailOver()
			}
		},
		"through reloads": func(w *world, s setup, run int) {
			s.block = fmt.Sprintf("timeout: %ds", 10+run)
			w.reload(s)
		},
		"told after an outage": func(w *world, _ setup, _ int) { w.slack.Refuse(unavailable) },
	} {
		for _, s := range []setup{{}, {byWebhook: true}} {
			t.Run(fmt.Sprint(name, ", by webhook: ", s.byWebhook), func(t *testing.T) {
				simulate(t, s, func(w *world) {
					cron := w.CronJob("ns/cron")
					for run := range 120 {
						meanwhile(w, s, run)
						cron.Run(started, failed)
					}
					meanwhile(w, s, 0)
					cron.Run(started, succeeded)
					w.slack.Refuse(nil)
					want := map[bool]string{false: "failed=recovered >!failed >!recovered", true: "failed failed recovered"}[s.byWebhook]
					if got := strings.ReplaceAll(w.transcript(), " >failed", ""); got != want {
						w.Errorf("the channel has %q, want %q", got, want)
					}
				})
			})
		}
	}
}

func TestMuteUntil(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		cron := w.CronJob("ns/cron")
		cron.Hints = event.Hints{MuteUntil: time.Now().Add(150 * time.Second)}
		cron.Run(failed)
		cron.Run(succeeded)
		cron.RunAtOnce(failed)
		w.want("")
		time.Sleep(time.Minute)
		w.want("failed")
		if text := w.settle()[0].Text; !strings.Contains(text, "A silence has held") {
			w.Errorf("it says %q", text)
		}

		cron.Hints.MuteUntil = time.Now().Add(time.Hour)
		cron.Run(failed)
		cron.Run(succeeded)
		time.Sleep(31 * time.Minute) // it flaps, so it must first be steady
		w.want("failed=recovered")   // an update notifies nobody
	})
}

func TestASilenceDoesNotHoldBackTheEnd(t *testing.T) {
	t.Parallel()
	for s, want := range map[setup]string{{}: "failed=recovered >!recovered", {byWebhook: true}: "failed recovered"} {
		simulate(t, s, func(w *world) {
			cron := w.CronJob("ns/cron")
			cron.Run(failed)
			w.Watcher.Silence(config.Silence{EndsAt: time.Now().Add(1000 * time.Hour)})
			cron.Run(failed)
			cron.Run(succeeded)
			cron.Run(failed)
			w.want(want)
		})
	}
}

func TestACronJobThatFailsEveryOtherMinute(t *testing.T) {
	t.Parallel()
	for s, want := range map[setup]string{
		{}:                                    "failed=recovered >!recovered failed",
		{byWebhook: true}:                     "failed recovered failed",
		{entry: "alerts: {afterFailures: 2}"}: "failed",
	} {
		simulate(t, s, func(w *world) {
			cron := w.CronJob("ns/cron")
			for i := range 11 {
				cron.Run(run{failed, succeeded}[i%2])
			}
			w.want(want)
			messages := w.settle()
			if text := messages[len(messages)-1].Text; !regexp.MustCompile(`^CronJob flapping. \d of \d runs failed in \dm`).MatchString(text) {
				w.Errorf("the last message says %q", text)
			}
			for range 7 {
				cron.Run(succeeded)
			}
			if more := w.settle()[len(messages):]; len(more) != 1 || !more[0].InChannel() || !strings.Contains(more[0].Shown(), "steady again: ns/cron") {
				w.Errorf("then came %+v", more)
			}
		})
	}
}

func TestAReminderShowsInTheChannelAndTheThread(t *testing.T) {
	t.Parallel()
	simulate(t, setup{entry: "alerts: {remindAfter: 10m}"}, func(w *world) {
		w.CronJob("ns/cron").Run(failed)
		time.Sleep(10 * time.Minute)
		w.want("failed >!failed")
		w.namedIn(w.settle(), "Still open after 10m0s")
	})
}

func TestAFirstMessageThatWasDeletedLosesNothing(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		answered, recovers := w.CronJob("ns/answered"), w.CronJob("ns/recovers")
		answered.Run(failed)
		recovers.Run(failed)
		for _, m := range w.settle() {
			w.slack.Delete(m.Timestamp)
		}
		answered.Run(failed)
		answered.Run(succeeded)
		recovers.Run(succeeded)
		// Slack puts the reply in the channel, and it takes the first message's place.
		w.want("failed=recovered >!recovered recovered")
	})
}

func TestAnUpdateThatFailsRepeatsNoMessage(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		cron := w.CronJob("ns/cron")
		cron.Run(failed)
		w.slack.Refuse(func(m slackapi.Message) *slackapi.Refusal {
			if m.Timestamp != "" {
				return &slackapi.Refusal{Code: "internal_error"}
			}
			return nil
		})
		cron.Run(succeeded)
		w.FailOver()
		w.slack.Refuse(nil)
		w.want("failed=recovered >!recovered")
	})
}

func TestAThreadThatSlackKeepsRefusingHoldsUpNoFailure(t *testing.T) {
	t.Parallel()
	for name, refused := range map[string]func(slackapi.Message) bool{
		"updates":    func(m slackapi.Message) bool { return m.Timestamp != "" },
		"replies":    func(m slackapi.Message) bool { return m.Thread != "" },
		"broadcasts": func(m slackapi.Message) bool { return m.Broadcast },
	} {
		for _, code := range []string{"a_code_of_tomorrow", "msg_too_long"} {
			t.Run(name+" with "+code, func(t *testing.T) {
				simulate(t, setup{}, func(w *world) {
					w.slack.Refuse(func(m slackapi.Message) *slackapi.Refusal {
						if refused(m) {
							return &slackapi.Refusal{Code: code}
						}
						return nil
					})
					cron := w.CronJob("ns/cron")
					for _, verdict := range (run{failed, failed, succeeded, failed}) {
						cron.Run(verdict)
					}
					w.namedIn(w.settle(), "ns/cron-4 failed")
				})
			})
		}
	}
}
