package slack_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

var withTeams = setup{block: `teams: [
	{namespaces: [data-*], channel: "#data", allowChannels: ["#data-*"], allowMentions: [S0123ABCD, U0123ABCD]},
	{namespaces: [data-eu, open], allowChannels: ["*"], allowMentions: ["*"]}]`}

func TestAnnotationsWorkOnlyWithinTheNamespacesEntry(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		for _, name := range []string{"#data", "#data-etl", "#board"} {
			w.slack.AddChannel(name, true)
		}
		for i, c := range []struct{ namespace, channel, mention, want string }{
			{"data-eu", "", "", "#data []"},
			{"data-eu", "#data-etl", "S0123ABCD, U0123ABCD U0123ABCD", "#data-etl [<!subteam^S0123ABCD> <@U0123ABCD>]"},
			{"data-eu", " Data-ETL", "", "#data-etl []"},
			{"data-eu", "data", "", "#data []"},
			{"data-eu", "#board", "", "#data [] and a note"},
			{"data-eu", "#data-<!here>", "", "#data [] and a note"},
			{"data-eu", "", "U9999ABCD,U0123ABCD", "#data [<@U0123ABCD>] and a note"},
			{"open", "#board", "W9999ABCD", "#board [<@W9999ABCD>]"},
			{"open", "U0123ABCD", "", "#alerts [] and a note"},
			{"open", "", "<!channel> @here here U1><!channel", "#alerts [] and a note"},
			{"no-team", "#data-etl", "U0123ABCD", "#alerts []"},
		} {
			subject := fmt.Sprintf("%s/job%02d", c.namespace, i)
			w.Tell(sinksim.About(subject, failed), event.Hints{SlackChannel: c.channel, SlackMention: c.mention})
			m := w.namedIn(w.settle(), subject)
			got := fmt.Sprint(m.Channel, " ", m.Pings())
			if strings.Contains(m.Shown(), "allowed for") {
				got += " and a note"
			}
			if got != c.want {
				w.Errorf("%+v: got %s", c, got)
			}
		}
	})
}

func TestARecoveryGoesWhereTheFailureWentAndPingsNobody(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		w.slack.AddChannel("#data-etl", true)
		cron := w.CronJob("data-eu/cron")
		cron.Hints = event.Hints{SlackChannel: "#data-etl", SlackMention: "U0123ABCD"}
		cron.RunAtOnce(failed)
		cron.RunAtOnce(failed)
		cron.Hints.SlackChannel = ""
		cron.RunAtOnce(succeeded)
		w.want("#data-etl:failed=recovered #data-etl:>failed #data-etl:>!recovered")
		for i, m := range w.settle() {
			if len(m.Pings()) > 0 != (i == 0) {
				w.Errorf("message %d pings %q", i, m.Pings())
			}
		}
	})
}

func TestATeamHasItsOwnMentionsThresholdAndEvents(t *testing.T) {
	t.Parallel()
	const teams = `teams: [
		{namespaces: eager, mention: [S0123ABCD], afterFailures: 1, events: [job.started, job.failed, cronjob.recovered]}, {namespaces: calm, events: job.lost}]`
	simulate(t, setup{entry: "alerts: {afterFailures: 3}", block: teams}, func(w *world) {
		for _, namespace := range []string{"eager", "calm", "other"} {
			cron := w.CronJob(namespace + "/cron")
			cron.Run(started, overdue, failed)
			cron.Run(succeeded)
		}
		var got []string
		for _, m := range w.settle() {
			got = append(got, m.Text)
		}
		want := "eager/cron-1 started, <!subteam^S0123ABCD> eager/cron-1 failed, eager/cron-2 recovered, " +
			"other/cron-1 overdue, other/cron-1 failed, other/cron-2 recovered"
		if strings.Join(got, ", ") != want {
			w.Errorf("got %q", got)
		}
	})
}

func TestANewChannelHearsOfAnOpenAlertAtOnce(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		w.slack.AddChannel("#data", true)
		w.slack.AddChannel("#data-etl", true)
		cron := w.CronJob("data-eu/cron")
		cron.Run(failed)
		cron.Hints.SlackChannel = "#data-etl"
		cron.Run(failed)
		cron.Run(succeeded)
		w.want("#data:failed #data-etl:failed=recovered #data-etl:>!recovered")
	})
}

func TestARefusedChannelFallsBackWithANote(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		w.slack.AddChannel("#data", false)
		cron := w.CronJob("data-eu/cron")
		cron.Run(failed)
		cron.Run(succeeded)
		w.want("failed=recovered >!recovered")
		if shown := w.settle()[0].Shown(); !strings.Contains(shown, "meant for #data, which Slack refused (not_in_channel): invite the bot") {
			w.Errorf("the message has no note:\n%s", shown)
		}
		w.slack.Invite("#data")
		cron.Run(failed)
		w.want("failed=recovered >!recovered #data:failed")
	})
}

func TestAChannelThatFailsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		w.slack.AddChannel("#data-etl", true)
		w.slack.Refuse(func(m slackapi.Message) *slackapi.Refusal {
			return map[string]*slackapi.Refusal{"#data": {Code: "ratelimited", APIStatus: 429, RetryAfter: 300}}[m.Channel]
		})
		w.Tell(sinksim.About("data-eu/paused", failed))
		for i := range 20 {
			w.Tell(sinksim.About(fmt.Sprint("data-eu/misrouted", i), failed), event.Hints{SlackChannel: fmt.Sprint("#data-gone", i)})
		}
		time.Sleep(10 * time.Second)
		w.Tell(sinksim.About("data-eu/other", failed), event.Hints{SlackChannel: "#data-etl"})
		w.Tell(sinksim.About("no-team/own", failed))
		time.Sleep(2 * time.Second)
		w.namedIn(w.slack.Messages(), "data-eu/other")
		w.namedIn(w.slack.Messages(), "no-team/own")
		w.slack.Refuse(func(m slackapi.Message) *slackapi.Refusal {
			return map[string]*slackapi.Refusal{"#data": {Code: "is_archived"}}[m.Channel]
		})
		if got := len(w.settle()); got != 23 {
			w.Errorf("%d messages, want one for each Job", got)
		}
	})
}

func TestATestEventTriesEveryTeamsChannel(t *testing.T) {
	t.Parallel()
	simulate(t, setup{block: `teams: [{namespaces: a, channel: a}, {namespaces: b, channel: b}, {namespaces: c, channel: c}]`}, func(w *world) {
		w.slack.AddChannel("#a", false)
		w.slack.AddChannel("#b", true)
		failures, err := w.Probe(w.Context(), event.New("id", event.CheckTest, time.Now(), event.Data{Summary: "a test"}))
		w.Must(err)
		w.want("test #b:test")
		want := "the Slack API answered not_in_channel; invite the bot: in #a, type /invite and the app's name. It also refused #c (channel_not_found)"
		if got := failures["it"]; got == nil || got.Error() != want {
			w.Errorf("got %v", got)
		}
	})
}

func TestManyRefusedChannelsDoNotUseUpTheTokensLimit(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		w.slack.AddChannel("#data", true)
		w.slack.AddChannel("#data-etl", true)
		for i := range 300 {
			w.Tell(sinksim.About(fmt.Sprint("data-eu/misrouted", i), failed), event.Hints{SlackChannel: fmt.Sprint("#data-gone", i)})
		}
		for _, c := range []struct {
			after            time.Duration
			subject, channel string
		}{{time.Second, "no-team/own", ""}, {time.Second, "data-eu/team", ""}, {4 * time.Minute, "data-eu/chosen", "#data-etl"}} {
			time.Sleep(c.after)
			w.Tell(sinksim.About(c.subject, failed), event.Hints{SlackChannel: c.channel})
			time.Sleep(3 * time.Second)
			w.namedIn(w.slack.Messages(), c.subject)
		}
	})
}

func TestOneNamespacesStormHoldsUpNoOthersChannel(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		w.slack.AddChannel("#data", true)
		w.slack.AddChannel("#board", true)
		for i := range 100 {
			w.Tell(sinksim.FailsWith(fmt.Sprint("data-eu/storm", i), "Error", 1+i))
			w.Tell(sinksim.About(fmt.Sprint("data-eu/misrouted", i), failed), event.Hints{SlackChannel: fmt.Sprint("#data-gone", i)})
		}
		time.Sleep(time.Second)
		w.Tell(sinksim.About("open/chosen", failed), event.Hints{SlackChannel: "#board"})
		time.Sleep(5 * time.Second)
		w.namedIn(w.slack.Messages(), "open/chosen")
	})
}
