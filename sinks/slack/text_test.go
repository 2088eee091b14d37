package slack_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAwkwardTextGivesAValidMessageThatPingsNobody(t *testing.T) {
	t.Parallel()
	const singly = 30
	const custom = `teams: [{namespaces: "*", allowMentions: U999}], links: [{text: Logs, url: "https://a.test/{{.Name}}?q={{.Job.Labels.a}}"}]`
	for seed, s := range []setup{
		{block: custom},
		{block: custom, byWebhook: true},
		{block: `template: '*{{.Summary}}* <https://a.test|logs> {{with .Cause}}{{printf "%.7s" .Message}} {{.}}{{end}} {{range .Job.Labels}}{{.}}{{end}}'`},
	} {
		simulate(t, s, func(w *world) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			for i := range singly + 10 {
				e := sinksim.AwkwardEvent(r, i)
				w.Tell(e, event.Hints{SlackChannel: sinksim.Awkward(r), SlackMention: sinksim.Awkward(r)})
				if i < singly { // the rest go into digests
					e.ID, e.Type = e.ID+"b", unstuck
					w.Tell(e)
					time.Sleep(10 * time.Second)
				}
			}
			messages := w.settle()
			for _, m := range messages {
				fences := strings.Count(fmt.Sprint(markdownOf(m)), "`")
				if len(m.Pings()) > 0 || len(m.Blocks) == 0 || fences%6 != 0 {
					w.Errorf("a message has %d blocks and %d backticks, and pings %q:\n%.2000s", len(m.Blocks), fences, m.Pings(), m.Shown())
				}
			}
			if len(messages) <= singly {
				w.Errorf("only %d messages", len(messages))
			}
		})
	}
}

func markdownOf(m slackapi.Message) (texts []string) {
	for _, block := range m.Blocks {
		if block.Text != nil && block.Text.Type == "mrkdwn" {
			texts = append(texts, block.Text.Text)
		}
	}
	return texts
}

func TestALongLogKeepsItsEnd(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		e := sinksim.FailsWith("ns/job", "Error", 1)
		e.Data.Cause.LogTail = strings.Repeat("漢<", 25_000) + "\n\x1b[31mpanic: `x`\x1b[0m\n"
		w.Tell(e)
		if shown := w.settle()[0].Shown(); !strings.Contains(shown, "```…") || !strings.Contains(shown, "漢&lt;\npanic: ˋxˋ```") {
			w.Errorf("got:\n%s", shown)
		}
	})
}

func TestIfSlackRejectsTheBlocksPlainTextGoesOut(t *testing.T) {
	t.Parallel()
	for s, code := range map[setup]string{{}: "invalid_blocks", {byWebhook: true}: "invalid_payload"} {
		simulate(t, s, func(w *world) {
			w.slack.Refuse(func(m slackapi.Message) *slackapi.Refusal {
				if len(m.Blocks) > 0 {
					return &slackapi.Refusal{Code: code, WebhookStatus: 400}
				}
				return nil
			})
			w.Tell(sinksim.FailsWith("ns/alone", "OOMKilled", 137))
			if text := w.settle()[0].Text; !strings.Contains(text, "Look into OOMKilled") || !strings.Contains(text, "kubectl -n ns") {
				w.Errorf("got %q", text)
			}
			for i := range 100 {
				w.Tell(sinksim.About(sinksim.StormJob(i), failed))
			}
			messages := w.settle()
			for i := range 100 {
				w.namedIn(messages, sinksim.StormJob(i))
			}
		})
	}
}

func TestATemplateReplacesTheTextUnlessItFails(t *testing.T) {
	t.Parallel()
	const block = `template: '*{{.Name}}* {{if eq .Cause.Reason "A<B"}}{{.Cause.Reason}} {{.Cause.ExitCode}}{{end}} {{.Job.Labels.team}}{{.Job.Labels.none}}',
		links: [{text: Logs, url: "https://a.test/{{.Namespace}}?team={{.Job.Labels.team}}&from={{.Time}}"}, {text: Pod, url: "https://a.test/{{.Cause.Pod}}"}]`
	simulate(t, setup{block: block}, func(w *world) {
		e := sinksim.FailsWith("ns/job", "A<B", 3)
		e.Data.Job.Labels = map[string]string{"team": "*a_b* &c/#"}
		w.Tell(e)
		w.Tell(sinksim.About("ns/without-cause", failed))
		messages := w.settle()
		want := "*job* A&lt;B 3 ∗a_b∗ &amp;c/#\n[Logs](https://a.test/ns?team=%2Aa_b%2A%20%26c%2F%23&from=2000-01-01T00%3A00%3A00Z)\n[Pod](https://a.test/)"
		if got := messages[0].Shown(); got != want {
			w.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
		if got := messages[1].Shown(); !strings.Contains(got, "Job failed: ns/without-cause") || !strings.Contains(got, "[Logs]") || strings.Contains(got, "[Pod]") {
			w.Errorf("want the default message with one link, got:\n%s", got)
		}
	})
}

func TestAWebhooksPlainTextIsNoMarkdown(t *testing.T) {
	t.Parallel()
	simulate(t, setup{byWebhook: true}, func(w *world) {
		if payload := w.Explain(event.Notice{Event: sinksim.About("ns/job", failed)})[0].Payload; !strings.Contains(string(payload), `"mrkdwn":false`) {
			w.Errorf("a Job's text could format in %s", payload)
		}
	})
}
