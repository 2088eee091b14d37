package slack_test

import (
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAnAcknowledgementShowsInTheThreadOrElseInTheChannel(t *testing.T) {
	t.Parallel()
	for s, want := range map[setup]string{
		{}:                "failed=recovered >mine >!recovered",
		{byWebhook: true}: "failed mine recovered",
		{block: `template: "{{.Job.Name}} {{.Type.Short}}", teams: [{namespaces: ns, mention: [S0123ABCD]}]`}: "job.failed=recovered >mine >!recovered",
	} {
		simulate(t, s, func(w *world) {
			cron := w.CronJob("ns/cron")
			cron.Run(failed)
			w.Watcher.Acknowledge("ns/cron", "ana", "<!channel> mine")
			cron.Run(failed)
			cron.Run(succeeded)
			w.want(want)
			if ack := w.settle()[1]; len(ack.Pings()) > 0 || !strings.Contains(ack.Shown(), "ana has acknowledged") {
				w.Errorf("it pings %q and shows %s", ack.Pings(), ack.Shown())
			}
		})
	}
}

func TestAnAlertThatBeganInADigestIsAcknowledgedInTheChannel(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		w.Stop()
		for name := range strings.FieldsSeq("a b c d e f g h") {
			w.Tell(sinksim.About("ns/"+name, failed))
		}
		w.Lead(w.Saved())
		w.Settle()
		w.Watcher.Acknowledge("ns/h", "ana", "mine")
		w.want("ns/h mine")
	})
}

func TestAnEndByHandIsNoRecovery(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		w.CronJob("ns/cron").Run(failed)
		w.Watcher.Resolve("ns/cron", "ana", "obsolete")
		w.want("failed=obsolete >!obsolete")
		messages := w.settle()
		for _, shown := range []string{messages[0].Update.Shown(), messages[1].Shown()} {
			if !strings.Contains(shown, "⏹️ Alert closed by hand: ns/cron") || !strings.Contains(shown, "Was: ns/cron-1 failed") || strings.Contains(shown, "✅") {
				w.Errorf("Slack shows %s", shown)
			}
		}
	})
}

func TestASuccessThatADigestNamedAsStuckGetsItsAllClear(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before []event.Type
		want   string
	}{
		"without a thread":             {nil, "ns/h succeeded"},
		"with the thread of a warning": {[]event.Type{event.JobOverdue}, "overdue=succeeded ns/h >!succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{}, func(w *world) {
				for _, eventType := range c.before {
					w.Tell(sinksim.About("ns/h", eventType))
				}
				w.Settle()
				w.Stop()
				for name := range strings.FieldsSeq("a b c d e f g h") {
					w.Tell(sinksim.About("ns/"+name, event.JobStuck))
				}
				w.Lead(w.Saved())
				w.Settle()
				w.Tell(sinksim.About("ns/h", succeeded))
				w.want(c.want)
			})
		})
	}
}
