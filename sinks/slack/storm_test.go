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

// namedIn returns the one message that names the Job.
func (w *world) namedIn(messages []slackapi.Message, subject string) (found slackapi.Message) {
	w.Helper()
	count := 0
	for _, m := range messages {
		if strings.Contains(m.Shown(), subject) {
			found, count = m, count+1
		}
	}
	if count != 1 {
		w.Fatalf("%s is named in %d messages", subject, count)
	}
	return found
}

func TestAStormBecomesDigests(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setup
		over   time.Duration
		causes int
	}{{setup{}, 0, 3}, {setup{}, 0, 200}, {setup{}, 10 * time.Second, 3}, {setup{}, time.Minute, 3}, {setup{byWebhook: true}, 5 * time.Second, 3}} {
		simulate(t, c.setup, func(w *world) {
			var failedAt []time.Time
			for i := range 200 {
				w.Tell(sinksim.FailsWith(sinksim.StormJob(i), "Error", 1+i%c.causes))
				failedAt = append(failedAt, time.Now())
				time.Sleep(c.over / 200)
			}
			messages, longest := w.settle(), time.Duration(0)
			for i := range 200 {
				longest = max(longest, w.namedIn(messages, sinksim.StormJob(i)).At.Sub(failedAt[i]))
			}
			w.Logf("%+v: %d posts; the longest wait is %s", c, len(messages), longest)
			if len(messages) > 25 || longest > 30*time.Second {
				w.Error("want at most 25 posts and 30s")
			}
		})
	}
}

func TestEachJobInADigestHasItsLinks(t *testing.T) {
	t.Parallel()
	simulate(t, setup{block: `links: [{text: Logs, url: "https://logs.example.com/explore?q={job|{{.Name}}}&ns={{.Namespace}}"}]`}, func(w *world) {
		for i := range 200 {
			w.Tell(sinksim.FailsWith(sinksim.StormJob(i), "Error", 1))
		}
		messages := w.settle()
		for i := range 200 {
			namespace, name, _ := strings.Cut(sinksim.StormJob(i), "/")
			w.namedIn(messages, fmt.Sprintf("[Logs](https://logs.example.com/explore?q={job%%7C%s}&ns=%s)", name, namespace))
		}
		if len(messages) > 25 {
			w.Errorf("%d posts", len(messages))
		}
	})
}

func TestADigestGroupsByCauseAndIsDeliveryOnlyOncePosted(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		w.slack.Refuse(func(slackapi.Message) *slackapi.Refusal { return &slackapi.Refusal{Code: "internal_error"} })
		for i := range 9 {
			w.Tell(sinksim.FailsWith(fmt.Sprint("ns/job", i), []string{"Error", "OOMKilled", "OOMKilled"}[i%3], 137))
		}
		time.Sleep(time.Minute)
		w.FailOver()
		if w.Status().Pending != 9 {
			w.Errorf("the sink has %+v, want 9 events pending", w.Status())
		}
		w.slack.Refuse(nil)
		messages := w.settle()
		for _, want := range []string{"9 Jobs failed", "OOMKilled, exit code 137 (6)\n", "Look into OOMKilled.", "Error, exit code 137 (3)\nns/job0, ns/job3, ns/job6\n"} {
			if len(messages) != 1 || !strings.Contains(messages[0].Shown(), want) {
				w.Errorf("want one message with %q, got %d:\n%s", want, len(messages), messages[0].Shown())
			}
		}
	})
}

func TestCronJobsThatFailAndRecoverTogether(t *testing.T) {
	t.Parallel()
	for name, gap := range map[string]time.Duration{"begun in digests": 0, "begun in threads": 6 * time.Second} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{}, func(w *world) {
				var crons []*sinksim.CronJob
				for i := range 50 {
					crons = append(crons, w.CronJob(fmt.Sprintf("ns/cron%03d", i)))
					crons[i].RunAtOnce(failed)
					time.Sleep(gap)
				}
				first := len(w.settle())
				for _, verdict := range []event.Type{failed, failed, succeeded} {
					for _, cron := range crons {
						cron.RunAtOnce(verdict)
					}
					time.Sleep(time.Minute)
				}
				messages := w.settle()
				var recoveries []slackapi.Message
				for i, m := range messages {
					if i >= first && m.InChannel() {
						recoveries = append(recoveries, m)
					} else if i < first && gap > 0 && m.Update == nil {
						w.Errorf("not updated: %s", m.Text)
					}
				}
				for _, cron := range crons {
					if m := w.namedIn(recoveries, cron.Subject); !strings.Contains(m.Shown(), "recovered") || len(messages)-first > 25 {
						w.Fatalf("one of %d further messages: %s", len(messages)-first, m.Shown())
					}
				}
			})
		})
	}
}

func TestFortyChannelsKeepToTheTokensLimit(t *testing.T) {
	t.Parallel()
	var teams []string
	for i := range 40 {
		teams = append(teams, fmt.Sprintf(`{namespaces: team%d, channel: "#team%[1]d"}`, i))
	}
	simulate(t, setup{block: "teams: [" + strings.Join(teams, ", ") + "]"}, func(w *world) {
		for i := range 40 {
			w.slack.AddChannel(fmt.Sprint("#team", i), true)
		}
		subject := func(i int) string { return fmt.Sprintf("team%d/job%04d", i%40, i) }
		for i := range 480 {
			w.Tell(sinksim.About(subject(i), failed))
			time.Sleep(25 * time.Millisecond)
		}
		messages := w.settle()
		for i := range 480 {
			if got := w.namedIn(messages, subject(i)).Channel; got != fmt.Sprint("#team", i%40) {
				w.Fatalf("%s went to %s", subject(i), got)
			}
		}
	})
}

func TestAReloadKeepsThePace(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		for i := range 50 {
			w.reload(setup{block: fmt.Sprintf("timeout: %ds", 10+i)})
			w.Tell(sinksim.About(fmt.Sprint("ns/job", i), failed))
			time.Sleep(50 * time.Millisecond)
		}
		if messages := w.settle(); len(messages) > 10 {
			w.Errorf("%d posts", len(messages))
		}
	})
}

func TestSinksWithOneTokenShareItsLimits(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		var entries []string
		for _, name := range []string{"it", "b", "c", "d", "e", "f"} {
			entries = append(entries, fmt.Sprintf("{name: %s, slack: {%s}}", name, w.slack.Login()))
		}
		w.Reconfigure(sinksim.Sink{File: "sinks: [" + strings.Join(entries, ", ") + "]"})
		w.Tell(sinksim.About("ns/a", failed))
		w.Tell(sinksim.About("ns/b", failed))
		time.Sleep(time.Minute)
		if got := len(w.slack.Messages()); got != 2*len(entries) {
			w.Errorf("%d messages, want two from each sink", got)
		}
	})
}
