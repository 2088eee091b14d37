package msteams_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/msteams"
	"github.com/jobherald/jobherald/sinks/sinktest"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/teamsapi"
	"github.com/jobherald/jobherald/watcher/event"
)

const logsLink = `links: [{text: Logs, url: "https://logs.example.com/search?namespace={{.Namespace}}&job={{.Name}}"}]`

func start(t *testing.T) *teamsapi.Server {
	t.Helper()
	server := teamsapi.Start()
	t.Cleanup(func() {
		server.Close()
		if lost := server.Lost(); len(lost) > 0 {
			t.Errorf("Teams lost cards: %.500q", lost)
		}
	})
	return server
}

type world struct {
	*sinksim.World
	teams *teamsapi.Server
	sink  sinksim.Sink
}

// simulate takes more keys for the sink's block and entry.
func simulate(t *testing.T, sink sinksim.Sink, scenario func(*world)) {
	t.Helper()
	server, clock := start(t), &sinksim.Clock{}
	server.Config.SetKeepAlivesEnabled(false)
	server.Now = clock.Now
	sink.Kind, sink.Block = msteams.Kind(), fmt.Sprintf("webhookURL: %q, %s", server.WebhookURL, sink.Block)
	sinksim.Run(t, sink, clock, func(w *sinksim.World) { scenario(&world{w, server, sink}) })
}

func (w *world) posts() (posts []sinksim.Post) {
	w.Helper()
	w.Settle()
	for _, card := range w.teams.Cards() {
		posts = append(posts, sinksim.Post{At: card.At, Text: card.Text})
	}
	return posts
}

func (w *world) wantTitles(want ...string) {
	w.Helper()
	var got []string
	for _, post := range w.posts() {
		title, _, _ := strings.Cut(post.Text, "\n")
		got = append(got, title)
	}
	if !slices.Equal(got, want) {
		w.Errorf("the channel has %q, want %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		t.Helper()
		s, file := start(t), filepath.Join(t.TempDir(), "url")
		write := func(url string) {
			if err := os.WriteFile(file, []byte(url+"\n"), 0o600); err != nil {
				t.Error(err)
			}
		}
		write(s.WebhookURL)
		refuse := func(status int, applies func(teamsapi.Card) bool) func() {
			s.Refuse(func(card teamsapi.Card) *teamsapi.Refusal {
				if !applies(card) {
					return nil
				}
				return &teamsapi.Refusal{Status: status}
			})
			return func() { s.Refuse(nil) }
		}
		return sinktest.Target{
			Kind: msteams.Kind(), Settings: fmt.Sprintf("{webhookURLFile: %q, timeout: 3s}", file), Secrets: []string{s.Signature},
			Received: func() (texts []string) {
				for _, card := range s.Cards() {
					texts = append(texts, card.Text)
				}
				return texts
			},
			Outage: func() func() { return refuse(http.StatusBadGateway, func(teamsapi.Card) bool { return true }) },
			Hang: func() func() {
				over := make(chan struct{})
				end := refuse(http.StatusBadGateway, func(teamsapi.Card) bool { <-over; return true })
				return func() { end(); close(over) }
			},
			WrongCredential: func() func() { write(s.WebhookURL + "x"); return func() { write(s.WebhookURL) } },
			Refuse: func() func() {
				return refuse(http.StatusRequestEntityTooLarge, func(card teamsapi.Card) bool { return strings.Contains(card.Text, sinktest.RefusedJob) })
			},
		}
	})
}

func TestAnAcknowledgementAndAnEndByHandAreToldAndAreNoRecovery(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		w.CronJob("ns/cron").Run(event.JobFailed)
		w.Watcher.Acknowledge("ns/cron", "ana", "*mine*")
		w.Settle()
		w.Watcher.Resolve("ns/cron", "bo", "")
		w.wantTitles("❌ Job failed: ns/cron-1", "👀 Alert acknowledged: ns/cron", "⏹️ Alert closed by hand: ns/cron")
		if text := w.posts()[1].Text; !strings.HasSuffix(text, "ana has acknowledged the alert for ns/cron: *mine*") {
			w.Errorf("the card says %q", text)
		}
	})
}

func TestACardSaysWhatFailedAndWhy(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Block: logsLink}, func(w *world) {
		e := sinksim.FailsWith("ns/job", "OOMKilled", 137)
		e.Data.Cause.LogTail = "loaded *all* <rows>\n\nout of memory\n"
		preview := w.Explain(event.Notice{Event: e})[0].Payload
		w.Tell(e)
		want := "❌ Job failed: ns/job\nns/job failed\n💡 Look into OOMKilled.\nCluster: prod\nNamespace: ns\nCause: OOMKilled, exit code 137\n" +
			"loaded *all* <rows>\nout of memory\nkubectl -n ns describe job/job\nTo acknowledge: jobherald alert ack ns/job\n" +
			"[Logs](https://logs.example.com/search?namespace=ns&job=job)"
		if got := w.posts()[0].Text; got != want || !strings.Contains(string(preview), "Look into OOMKilled.") {
			w.Errorf("got:\n%s\nwant:\n%s\nthe preview is %s", got, want, preview)
		}
	})
}

func TestAnAlertOpensAndEndsThroughAFailover(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		cron := w.CronJob("ns/cron")
		cron.Run(event.JobStarted, event.JobFailed)
		w.FailOver()
		cron.Run(event.JobFailed)
		cron.Run(event.JobSucceeded)
		w.Tell(sinksim.About("ns/once", event.JobFailed))
		w.Settle()
		w.SkipDays(4) // its alert expires, which is not told
		w.wantTitles("❌ Job failed: ns/cron-1", "✅ CronJob recovered: ns/cron", "❌ Job failed: ns/once")
	})
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		w.teams.Refuse(func(teamsapi.Card) *teamsapi.Refusal {
			return &teamsapi.Refusal{Status: http.StatusTooManyRequests, RetryAfter: 120}
		})
		w.Tell(sinksim.About("ns/job", event.JobFailed))
		time.Sleep(time.Second)
		w.teams.Refuse(nil)
		time.Sleep(110 * time.Second)
		if len(w.teams.Cards()) > 0 {
			w.Error("it was posted too soon")
		}
		w.wantTitles("❌ Job failed: ns/job")
	})
}

func TestAWorkflowThatIsOffNeedsAPersonAndLosesNothing(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		w.teams.Refuse(func(teamsapi.Card) *teamsapi.Refusal {
			return &teamsapi.Refusal{Status: http.StatusBadRequest, Code: "WorkflowTriggerIsNotEnabled"}
		})
		if got := w.SendTest(); got == nil || got.Class != sinks.FixSetup || !strings.HasPrefix(got.Error(), "WorkflowTriggerIsNotEnabled: HTTP 400") {
			w.Errorf("got %v", got)
		}
		w.Tell(sinksim.About("ns/job", event.JobFailed))
		time.Sleep(time.Minute)
		w.teams.Refuse(nil)
		w.wantTitles("❌ Job failed: ns/job")
	})
}

func TestAwkwardTextGivesAValidCardWithoutMarkup(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Block: sinksim.AwkwardLinks}, func(w *world) {
		w.TellAwkward(1, 40)
		for _, card := range w.teams.Cards() {
			hasOtherLink := slices.ContainsFunc(card.Links, func(url string) bool { return !strings.HasPrefix(url, "https://a.test/") })
			if len(card.Markup) > 0 || hasOtherLink || event.PlainText(card.Text) != card.Text {
				w.Errorf("a card has the markup %.200q, a link or a control character:\n%.1000s", card.Markup, card.Text)
			}
		}
		if got := len(w.teams.Cards()); got <= 40 {
			w.Errorf("only %d cards", got)
		}
	})
}

func TestTheLargestMessageFitsAndKeepsTheEndOfItsLog(t *testing.T) {
	t.Parallel()
	links := strings.Repeat(`{text: Logs, url: "https://a.test/{{.Job.Labels.a}}"}, `, 10)
	simulate(t, sinksim.Sink{Block: "links: [" + links + "]"}, func(w *world) {
		e, long := sinksim.FailsWith("ns/job", "Error", 1), strings.Repeat("<", 5000)
		e.Data.Summary, e.Data.Job.Labels = long, map[string]string{"a": long[:900]}
		e.Data.Cause = &event.Cause{Reason: long, Message: "m" + long, Hint: long, Node: long, LogTail: long + "\npanic: the end"}
		w.Tell(e)
		w.NamedIn(w.posts(), "panic: the end")
		w.NamedIn(w.posts(), "[Logs]")
	})
}
