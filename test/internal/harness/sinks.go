package harness

import (
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// NewBroker returns a NATS server that is not started yet.
func (e *Env) NewBroker() *broker.Broker {
	b := broker.New(e.TempDir())
	e.Cleanup(b.Stop)
	return b
}

// NewSlack starts a stand-in for Slack. AddSlack also configures a sink for it.
func (e *Env) NewSlack() *slackapi.Server {
	slack := slackapi.Start()
	e.Cleanup(slack.Close)
	return slack
}

// AddSlack adds the sink "chat", with more settings for its block.
func (e *Env) AddSlack(settings string) *slackapi.Server {
	slack := e.NewSlack()
	e.Sinks = append(e.Sinks, fmt.Sprintf("{name: chat, slack: {%s, %s}}", slack.Login(), settings))
	e.Cleanup(func() {
		if len(slack.Invalid()) > 0 || slack.Limited() > 0 {
			e.Errorf("%d requests met a rate limit, and these broke Slack's rules: %q", slack.Limited(), slack.Invalid())
		}
	})
	return slack
}

// AwaitSlack waits until the hook has so many events of a type, and Slack has been told all that came with them.
func (e *Env) AwaitSlack(d *daemon.Daemon, eventType event.Type, count int) {
	e.Helper()
	e.Must(d.Until(e.Context(), eventType.Short(), func() error {
		got := slices.DeleteFunc(e.Hook.Events(), func(got event.Event) bool { return got.Type != eventType })
		return await.That(len(got) >= count, "the hook has %d", len(got))
	}))
	e.AwaitMetric(d, "jobherald_queue_depth", 0)
}

// NewReceiver starts a webhook receiver. A malformed request to it fails the test.
func (e *Env) NewReceiver() *receiver.Receiver {
	r := receiver.Start()
	e.Cleanup(func() {
		r.Close()
		if err := r.Faults(); err != nil {
			e.Error(err)
		}
	})
	return r
}
