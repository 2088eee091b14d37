package slack

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/test/internal/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

var awkwardPieces = []string{
	`"`, `'`, `\`, "`", "```", "<!channel>", "<!here|here>", "<@U0123ABCD>", "<!subteam^S0123ABCD>", "@everyone", "<https://example.com|x>",
	"<", ">", "&", "&lt;", "&am", "*", "_", "~", "\x1b[31m", "\x1b[", "\x1b]8;;x\a", "<\x1b[0m!channel>", "\xff", "\xf0\x9f", "\x00", "\r", "\n", " ",
	"\u202e", "\u009b", "💥", "é", "漢", "{{.}}", "%s", "a",
}

// awkward is empty, short, close to one of the limits, or 100 KB on one line.
func awkward(r *rand.Rand) string {
	var pieces []string
	for range r.IntN(5) {
		pieces = append(pieces, awkwardPieces[r.IntN(len(awkwardPieces))])
	}
	unit := strings.Join(pieces, "")
	size := []int{1, 1, 1, 30, 150, 200, 600, 1000, 2500, 3000}[r.IntN(10)]
	if r.IntN(100) == 0 {
		size = 100_000
	}
	return strings.Repeat("a", r.IntN(4)*r.IntN(2)) + strings.Repeat(unit, 1+size/max(len(unit), 1))
}

func awkwardEvent(r *rand.Rand, id int) event.Event {
	text := func() string { return awkward(r) }
	data := event.Data{
		Cluster: text(), Summary: text(), Reason: text(), Message: text(),
		Job:   &event.Job{Namespace: text(), Name: text(), UID: fmt.Sprint(id), Labels: map[string]string{"a": text()}, Owner: &event.Owner{Kind: text()}},
		Cause: &event.Cause{Reason: text(), Pod: text(), Container: text(), Node: text(), Message: text(), LogTail: text(), Hint: text()},
	}
	data.Job.Failed, data.Job.DurationSeconds = 1, new(r.Int64())
	if r.IntN(2) == 0 {
		data.CronJob = &event.CronJob{Name: fmt.Sprint(id), Schedule: text(), ConsecutiveFailures: r.IntN(3)}
	}
	return event.New(fmt.Sprint(id), stuck, time.Now(), data)
}

func TestAwkwardTextGivesAValidMessageThatPingsNobody(t *testing.T) {
	const custom = `teams: [{namespaces: "*", allowMentions: U999}], links: [{text: Logs, url: "https://a.test/{{.Name}}?q={{.Job.Labels.a}}"}]`
	for seed, s := range []setup{
		{block: custom},
		{block: custom, byWebhook: true},
		{block: `template: '*{{.Summary}}* <https://a.test|logs> {{with .Cause}}{{printf "%.7s" .Message}} {{.}}{{end}} {{range .Job.Labels}}{{.}}{{end}}'`},
	} {
		simulate(t, s, func(w *world) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			for i := range 100 {
				e := awkwardEvent(r, i)
				w.tell(e, sinks.Hints{SlackChannel: awkward(r), SlackMention: awkward(r)})
				if i < 80 { // the rest go into digests
					e.ID, e.Type = e.ID+"b", unstuck
					w.tell(e)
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
			if len(messages) <= 80 {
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
	simulate(t, setup{}, func(w *world) {
		e := failsWith("ns/job", "Error", 1)
		e.Data.Cause.LogTail = strings.Repeat("漢<", 25_000) + "\n\x1b[31mpanic: `x`\x1b[0m\n"
		w.tell(e)
		if shown := w.settle()[0].Shown(); !strings.Contains(shown, "```…") || !strings.Contains(shown, "漢&lt;\npanic: ˋxˋ```") {
			w.Errorf("got:\n%s", shown)
		}
	})
}

func TestIfSlackRejectsTheBlocksPlainTextGoesOut(t *testing.T) {
	for s, code := range map[setup]string{{}: "invalid_blocks", {byWebhook: true}: "invalid_payload"} {
		simulate(t, s, func(w *world) {
			w.slack.Refuse(func(m slackapi.Message) *slackapi.Refusal {
				if len(m.Blocks) > 0 {
					return &slackapi.Refusal{Code: code, WebhookStatus: 400}
				}
				return nil
			})
			w.tell(failsWith("ns/alone", "OOMKilled", 137))
			if text := w.settle()[0].Text; !strings.Contains(text, "Look into OOMKilled") || !strings.Contains(text, "kubectl -n ns") {
				w.Errorf("got %q", text)
			}
			for i := range 100 {
				w.tell(about(stormJob(i), failed))
			}
			messages := w.settle()
			for i := range 100 {
				w.namedIn(messages, stormJob(i))
			}
		})
	}
}

func TestATemplateReplacesTheTextUnlessItFails(t *testing.T) {
	const block = `template: '*{{.Name}}* {{if eq .Cause.Reason "A<B"}}{{.Cause.Reason}} {{.Cause.ExitCode}}{{end}} {{.Job.Labels.team}}{{.Job.Labels.none}}',
		links: [{text: Logs, url: "https://a.test/{{.Namespace}}?team={{.Job.Labels.team}}&from={{.Time}}"}, {text: Pod, url: "https://a.test/{{.Cause.Pod}}"}]`
	simulate(t, setup{block: block}, func(w *world) {
		e := failsWith("ns/job", "A<B", 3)
		e.Data.Job.Labels = map[string]string{"team": "*a_b* &c/#"}
		w.tell(e)
		w.tell(about("ns/without-cause", failed))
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
	simulate(t, setup{byWebhook: true}, func(w *world) {
		if payload := w.Explain(sinks.Delivery{Event: about("ns/job", failed)})[0].Payload; !strings.Contains(string(payload), `"mrkdwn":false`) {
			w.Errorf("a Job's text could format in %s", payload)
		}
	})
}
