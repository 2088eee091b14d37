package slack_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/slack"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

const allButtons = "[Acknowledge] [Silence] [Resolve]"

// desk is a world on the real clock, with a WebSocket to the stand-in. It counts the actions that are saved.
type desk struct {
	*world
	saves atomic.Int32
	// beforeSave may block, or fail the save.
	beforeSave atomic.Pointer[func() error]
}

func (d *desk) Save(ctx context.Context, action event.Action) error {
	if before := d.beforeSave.Load(); before != nil {
		if err := (*before)(); err != nil {
			return err
		}
	}
	d.saves.Add(1)
	return d.Watcher.Save(ctx, action)
}

func startSlack(t *testing.T) *slackapi.Server {
	t.Helper()
	t.Parallel()
	server := slackapi.Start()
	t.Cleanup(func() {
		server.Close()
		if len(server.Invalid()) > 0 || server.Limited() > 0 {
			t.Errorf("%d requests met a rate limit, and these broke Slack's rules: %.500q", server.Limited(), server.Invalid())
		}
	})
	return server
}

func atDesk(t *testing.T, server *slackapi.Server, sink sinksim.Sink, scenario func(*desk)) {
	t.Helper()
	d := &desk{}
	sink.Kind, sink.Actor = slack.Kind(), d
	sinksim.RunLive(t, sink, func(w *sinksim.World) {
		d.world = &world{w, server}
		scenario(d)
	})
}

func withButtons(t *testing.T, scenario func(*desk)) {
	t.Helper()
	server := startSlack(t)
	atDesk(t, server, sinksim.Sink{Block: server.LoginWithButtons()}, scenario)
}

// fail returns the alert's first message.
func (d *desk) fail(subject string) slackapi.Message {
	d.Helper()
	e := sinksim.FailsWith(subject, "Error", 1)
	e.Data.Cause.LogTail = "the last line of the log"
	d.Tell(e)
	messages := d.settle()
	return messages[len(messages)-1]
}

func (d *desk) newClick(m slackapi.Message, user, label string) *slackapi.Click {
	d.Helper()
	c, err := d.slack.NewClick(m, user, label)
	d.Must(err)
	return c
}

// deliver waits for a connection, and checks the answer.
func (d *desk) deliver(c *slackapi.Click, want string) {
	d.Helper()
	d.Until("a connection", func() error { return d.slack.Deliver(c) })
	var answer string
	d.Until("the answer", func() (err error) { answer, err = d.slack.Answer(c); return err })
	if !strings.Contains(answer, want) {
		d.Errorf("the answer is %q, want %q", answer, want)
	}
}

func (d *desk) click(m slackapi.Message, user, label, want string) {
	d.Helper()
	d.deliver(d.newClick(m, user, label), want)
}

func (d *desk) wantSaves(want int32) {
	d.Helper()
	if got := d.saves.Load(); got != want {
		d.Errorf("%d actions were saved, want %d", got, want)
	}
}

// wantControls checks the first message, whose own part must be as it was posted.
func (d *desk) wantControls(want string) {
	d.Helper()
	first := d.settle()[0]
	if got := dates.ReplaceAllString(first.Controls(), "TIME"); got != want {
		d.Errorf("the first message has %q, want %q", got, want)
	}
	if first.Update != nil && want != "" {
		d.Errorf("the message itself was replaced by %s", first.Update.Shown())
	}
}

func TestEachButtonActsAndTheMessageShowsWhoDidWhat(t *testing.T) {
	withButtons(t, func(d *desk) {
		m := d.fail("ns/a")
		d.fail("ns/other")
		d.wantControls(allButtons)
		d.click(m, "ana", "Acknowledge", "The alert is acknowledged by ana (Slack).")
		d.wantControls("👀 Acknowledged by ana (Slack) [Silence] [Resolve]")
		d.click(m, "bo", "Silence for 4 hours", "The alert is silenced by bo (Slack) until ")
		d.wantControls("👀 Acknowledged by ana (Slack) 🔕 Silenced until TIME by bo (Slack) [Resolve]")
		if s := d.Watcher.Alerts()[0].Silenced; s.Until.Sub(s.At) != 4*time.Hour {
			d.Errorf("the silence is %+v", s)
		}
		d.click(m, "cy", "Resolve", "The alert has ended.")
		d.wantControls("")
		if shown := d.settle()[0].Update.Shown(); !strings.Contains(shown, "cy (Slack) has resolved it") {
			d.Errorf("the message shows %s", shown)
		}
		if left := d.Watcher.Alerts(); len(left) != 1 || left[0].Series.Name != "other" || left[0].Acknowledged != nil || left[0].Silenced != nil {
			d.Errorf("the other alert was touched: %+v", left)
		}
	})
}

func TestTheMessageFollowsWhatIsDoneElsewhere(t *testing.T) {
	withButtons(t, func(d *desk) {
		cron := d.CronJob("ns/cron")
		cron.RunAtOnce(failed)
		d.Settle()
		d.Watcher.Silence(config.Silence{ID: "1", By: "bo", EndsAt: time.Now().Add(time.Hour)})
		d.wantControls("🔕 Silenced until TIME by bo [Acknowledge] [Resolve]")
		d.Watcher.Silence()
		d.Watcher.Acknowledge("ns/cron", "ana", "<!channel> *mine*")
		d.wantControls("👀 Acknowledged by ana: &lt;!channel&gt; ∗mine∗ [Silence] [Resolve]")
		cron.RunAtOnce(event.JobStuck) // other trouble ends the acknowledgement
		d.wantControls(allButtons)
		cron.RunAtOnce(succeeded)
		if d.Watcher.Resolve("ns/cron", "ana", ""); d.settle()[0].Controls() != "" {
			d.Error("an alert that has ended still has buttons")
		}
	})
}

func TestAClickThatCanDoNothingIsToldWhy(t *testing.T) {
	withButtons(t, func(d *desk) {
		d.slack.AddChannel("#elsewhere", true)
		m := d.fail("ns/a")
		shared := d.newClick(m, "eve", "Resolve")
		shared.Channel = "#elsewhere"
		d.deliver(shared, "work only in the channel that has the alert")

		d.Watcher.Acknowledge("ns/a", "ana", "")
		d.click(m, "bo", "Acknowledge", "Nothing was changed. The alert is acknowledged by ana.")
		d.Watcher.Resolve("ns/a", "ana", "")
		again := sinksim.FailsWith("ns/a", "Error", 1)
		again.ID += "_again"
		d.Tell(again) // the series' next alert is not this message's
		d.click(m, "bo", "Resolve", "This alert has already ended")
		d.wantSaves(0)
		if len(d.Watcher.Alerts()) != 1 {
			d.Error("the next alert has ended")
		}
	})
}

func TestARepeatedEnvelopeCountsOnceEvenAtAnotherLeader(t *testing.T) {
	withButtons(t, func(d *desk) {
		m := d.fail("ns/a")
		c := d.newClick(m, "ana", "Silence for 1 hour")
		d.deliver(c, "silenced by ana")
		d.Watcher.Silence() // someone ends it, so a repeat would have something to do
		d.deliver(c, "counts once")
		d.Settle()
		d.Stop()
		d.awaitConnections(0)
		d.Lead(d.Saved())
		d.deliver(c, "counts once")
		d.wantSaves(1)
		d.click(m, "ana", "Silence for 1 hour", "silenced by ana") // a click of its own is no repeat
		d.wantSaves(2)
	})
}

func TestAClickThatTheEndOfATermOvertakesIsSavedAndSaysSo(t *testing.T) {
	withButtons(t, func(d *desk) {
		m := d.fail("ns/a")
		saving, proceed, stopped := make(chan struct{}), make(chan error), make(chan struct{})
		d.beforeSave.Store(new(func() error { close(saving); return <-proceed }))
		c := d.newClick(m, "ana", "Acknowledge")
		d.Must(d.slack.Deliver(c))
		<-saving
		go func() { d.Stop(); close(stopped) }()
		d.awaitConnections(0)
		if err := d.slack.Deliver(d.newClick(m, "bo", "Resolve")); !errors.Is(err, slackapi.ErrNoConnection) {
			d.Errorf("a replica that does not lead takes clicks: %v", err)
		}
		close(proceed)
		<-stopped
		if told := d.slack.Told(c); len(told) != 1 || !strings.Contains(told[0], "saved, and takes effect once jobherald has changed its leader") {
			d.Errorf("the author was told %q", told)
		}
		d.Lead(d.Saved())
		d.wantControls("👀 Acknowledged by ana (Slack) [Silence] [Resolve]")
		d.wantSaves(1)
	})
}

func (d *desk) awaitConnections(want int) {
	d.Helper()
	d.Until("the connections", func() error {
		if got := d.slack.Connections(); got != want {
			return fmt.Errorf("there are %d, want %d", got, want)
		}
		return nil
	})
}

func TestAnActionThatIsNotSavedIsNotConfirmedAndCanBeRepeated(t *testing.T) {
	withButtons(t, func(d *desk) {
		c := d.newClick(d.fail("ns/a"), "ana", "Resolve")
		d.beforeSave.Store(new(func() error { return errors.New("no route to host") }))
		d.deliver(c, "has not confirmed this, so try again")
		d.beforeSave.Store(new(func() error { return event.ActionRefusal("it is full") }))
		d.deliver(c, "Nothing was done: it is full.")
		d.beforeSave.Store(nil)
		d.deliver(c, "The alert has ended.")
	})
}

func TestAnotherInstallWithTheSameNamesDoesNotTakeTheClick(t *testing.T) {
	server := startSlack(t)
	var theirs slackapi.Message
	atDesk(t, server, sinksim.Sink{Block: server.LoginWithButtons()}, func(d *desk) {
		theirs = d.fail("ns/a")
		d.Stop()
		d.awaitConnections(0)
	})
	atDesk(t, server, sinksim.Sink{Block: server.LoginWithButtons()}, func(d *desk) {
		d.fail("ns/a") // even its alert has the same ID
		d.click(theirs, "ana", "Resolve", "two installs share one Slack app")
		d.wantSaves(0)
	})
}

func TestTheSinksOfOneAppShareAConnectionThatIsRenewed(t *testing.T) {
	server := startSlack(t)
	var entries []string
	for i := range 12 {
		server.AddChannel(fmt.Sprint("#team-", i), true)
		login := strings.Replace(server.LoginWithButtons(), slackapi.Channel, fmt.Sprint("#team-", i), 1)
		entries = append(entries, fmt.Sprintf("{name: team-%d, match: {namespaces: [ns-%[1]d]}, slack: {%s}}", i, login))
	}
	entries[11] = strings.Replace(entries[11], "team-11", "it", 1)
	atDesk(t, server, sinksim.Sink{File: "sinks: [" + strings.Join(entries, ", ") + "]"}, func(d *desk) {
		m := d.fail("ns-11/a")
		d.awaitConnections(1)
		d.click(m, "ana", "Acknowledge", "acknowledged by ana")
		server.Refresh()
		d.click(m, "ana", "Resolve", "The alert has ended.")
	})
}

func TestWithABadAppTokenMessagesGoOnWithoutButtons(t *testing.T) {
	server := startSlack(t)
	file := filepath.Join(t.TempDir(), "token")
	write(t, file, "xapp-wrong")
	atDesk(t, server, sinksim.Sink{Block: fmt.Sprintf("%s, appTokenFile: %q", server.Login(), file)}, func(d *desk) {
		d.fail("ns/a")
		d.wantControls("")
		d.awaitProblem("messages go out without buttons: appToken is refused with invalid_auth; generate an App-Level Token under the app's Basic Information")
		if failure := d.SendTest(); failure == nil || !strings.Contains(failure.Error(), "appToken is refused") {
			d.Errorf("check --send gives %v", failure)
		}

		d.Must(os.WriteFile(file, []byte(server.AppToken+"\n"), 0o600))
		d.awaitProblem("")
		if controls := d.fail("ns/b").Controls(); controls != allButtons || d.SendTest() != nil {
			d.Errorf("with the right token, a message has %q", controls)
		}
		d.Until("the earlier message's buttons", func() error {
			if got := server.Messages()[0].Controls(); got != allButtons {
				return fmt.Errorf("it has %q", got)
			}
			return nil
		})
		server.RefuseConnections("missing_scope")
		server.Refresh()
		d.awaitProblem("messages go out without buttons: appToken lacks the scope connections:write; make one that has it, under the app's Basic Information")
		server.RefuseConnections("")
		d.awaitProblem("")
	})
}

func (d *desk) awaitProblem(want string) {
	d.Helper()
	d.Until("the status", func() error {
		if got := d.Status().Problem; got != want {
			return fmt.Errorf("its problem is %q, want %q", got, want)
		}
		return nil
	})
}

func TestButtonsThatAreTurnedOffLeaveTheirMessages(t *testing.T) {
	withButtons(t, func(d *desk) {
		cron := d.CronJob("ns/cron")
		cron.RunAtOnce(failed)
		d.wantControls(allButtons)
		d.Reconfigure(sinksim.Sink{Block: d.slack.Login()})
		d.awaitConnections(0)
		cron.RunAtOnce(event.JobStuck)
		d.wantControls("The buttons are off.")
	})
}

func TestAMessageThatFallsBackToPlainTextStillGetsItsButtons(t *testing.T) {
	withButtons(t, func(d *desk) {
		d.slack.Refuse(func(m slackapi.Message) *slackapi.Refusal {
			if len(m.Blocks) > 0 {
				return &slackapi.Refusal{Code: "invalid_blocks"}
			}
			return nil
		})
		d.click(d.fail("ns/a"), "ana", "Resolve", "The alert has ended.")
		d.wantControls("")
	})
}

func TestButtonsNeedABot(t *testing.T) {
	t.Parallel()
	testkit.WantRefused(t, slack.Kind(), map[string]string{`{webhookURL: "https://hooks.example.com/1", appToken: xapp-1}`: "use token with channel"})
}
