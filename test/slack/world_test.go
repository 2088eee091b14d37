package slack

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/slack"
	"github.com/jobherald/jobherald/test/internal/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// world is a dispatcher on synctest's clock, which talks to the stand-in over a real socket.
// The clock stands still during a request, and time.Sleep moves it on at once.
type world struct {
	*testing.T
	*sinks.Dispatcher
	slack *slackapi.Server
	path  string
	stop  func()
}

// setup holds more keys for the sink's entry, and for its "slack" block.
type setup struct {
	entry, block string
	byWebhook    bool
}

func simulate(t *testing.T, s setup, story func(*world)) {
	t.Helper()
	server := slackapi.Start()
	defer server.Close()
	server.Config.SetKeepAlivesEnabled(false) // an idle connection's reader would stop the clock
	var now atomic.Int64
	server.Now = func() time.Time { return time.Unix(0, now.Load()) }
	synctest.Test(t, func(t *testing.T) {
		var ticking sync.WaitGroup
		t.Cleanup(ticking.Wait)
		now.Store(time.Now().UnixNano())
		ticking.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(250 * time.Millisecond) {
				now.Store(time.Now().UnixNano())
			}
		})
		w := &world{T: t, slack: server, path: filepath.Join(t.TempDir(), "config.yaml")}
		w.configure(s)
		w.lead(nil)
		defer func() { w.stop() }()
		story(w)
	})
	if len(server.Invalid()) > 0 || server.Limited() > 0 {
		t.Errorf("%d requests met a rate limit, and these broke Slack's rules: %.500q", server.Limited(), server.Invalid())
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) configure(s setup) {
	login := w.slack.Login()
	if s.byWebhook {
		login = fmt.Sprintf("webhookURL: %q", w.slack.WebhookURL)
	}
	write(w.T, w.path, fmt.Sprintf("sinks: [{name: it, slack: {%s, %s}, %s}]", login, s.block, s.entry))
}

// lead starts a new process from saved pages.
func (w *world) lead(pages [][]byte) {
	var err error
	_, w.Dispatcher, err = sinks.Load(w.path, sinks.Options{Kinds: []sinks.Kind{slack.Kind()}})
	w.must(err)
	w.must(w.Restore(pages))
	var running sync.WaitGroup
	term, cancel := context.WithCancel(w.Context())
	running.Go(func() { w.Dispatcher.Run(term) })
	w.stop = func() { cancel(); running.Wait() }
}

func (w *world) saved() (pages [][]byte) {
	synctest.Wait()
	for _, page := range w.Undelivered() {
		data, err := page.MarshalBinary()
		w.must(err)
		pages = append(pages, data)
	}
	return pages
}

func (w *world) failOver() {
	pages := w.saved()
	w.stop()
	w.lead(pages)
}

func (w *world) reload(s setup) {
	w.configure(s)
	_, err := w.Reload(w.Context())
	w.must(err)
}

func (w *world) status() sinks.Status {
	statuses, err := sinks.Inspect(w.saved())
	w.must(err)
	return statuses[0]
}

func (w *world) tell(e event.Event, hints ...sinks.Hints) {
	w.Accept(sinks.Delivery{Event: e, Hints: cmp.Or(hints...)})
}

// settle returns the messages once every event has been dealt with.
func (w *world) settle() []slackapi.Message {
	w.Helper()
	for waited := 0; w.status().Pending > 0 && waited < 600; waited++ {
		time.Sleep(time.Second)
	}
	if status := w.status(); status.Pending+len(status.DeadLetters) > 0 {
		w.Fatalf("the sink is left with %+v", status)
	}
	return w.slack.Messages()
}

// transcript has a word for each message: the last of its summary, after ">" for a reply, or ">!" for one
// that shows in the channel too. A channel other than the sink's goes in front, and an update after "=".
func (w *world) transcript() string {
	w.Helper()
	last := func(m slackapi.Message) string { return m.Text[strings.LastIndexByte(m.Text, ' ')+1:] }
	var words []string
	for _, m := range w.settle() {
		word := last(m)
		if m.Broadcast {
			word = "!" + word
		}
		if m.Thread != "" {
			word = ">" + word
		}
		if m.Update != nil {
			word += "=" + last(*m.Update)
		}
		if m.Channel != slackapi.Channel {
			word = m.Channel + ":" + word
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (w *world) want(transcript string) {
	w.Helper()
	if got := w.transcript(); got != transcript {
		w.Errorf("Slack has %q, want %q", got, transcript)
	}
}

// about returns an event of the Job "namespace/name", whose summary ends in the type's last word.
func about(subject string, eventType event.Type) event.Event {
	namespace, name, _ := strings.Cut(subject, "/")
	_, verb, _ := strings.Cut(eventType.Short(), ".")
	return event.New(name+"_"+verb, eventType, time.Now(), event.Data{
		Cluster: "prod", Summary: subject + " " + verb, Job: &event.Job{Namespace: namespace, Name: name, UID: "uid-" + name},
	})
}

// cronJob gives the events that the watcher would.
type cronJob struct {
	*world
	subject        string
	hints          sinks.Hints
	runs, failures int
	missed         bool
}

func (w *world) cronJob(subject string) *cronJob { return &cronJob{world: w, subject: subject} }

func (c *cronJob) emit(eventType event.Type) {
	namespace, name, _ := strings.Cut(c.subject, "/")
	e := about(fmt.Sprint(c.subject, "-", c.runs), eventType)
	e.Data.CronJob = &event.CronJob{Namespace: namespace, Name: name, UID: "uid-" + name, ConsecutiveFailures: c.failures}
	if strings.HasPrefix(eventType.Short(), "cronjob.") {
		e.Data.Job = nil
	}
	c.tell(event.New(e.ID, e.Type, e.Time, e.Data), c.hints)
}

// run plays one run, and waits a minute.
func (c *cronJob) run(types ...event.Type) {
	c.runAtOnce(types...)
	time.Sleep(time.Minute)
}

func (c *cronJob) runAtOnce(types ...event.Type) {
	c.runs++
	for _, eventType := range types {
		recovers := eventType == event.JobSucceeded && (c.failures > 0 || c.missed)
		switch eventType {
		case event.JobFailed:
			c.failures++
		case event.CronJobMissed:
			c.missed = true
		case event.JobSucceeded:
			c.failures, c.missed = 0, false
		}
		if c.emit(eventType); recovers {
			c.emit(event.CronJobRecovered)
		}
	}
}
