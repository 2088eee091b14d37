package slack_test

import (
	"flag"
	"fmt"
	"html"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

var update = flag.Bool("update", false, "write the sample messages into docs/reference/sinks/slack.md")

var dates = regexp.MustCompile(`<!date[^|]*\|([^>]*)>`)

func invoices(eventType event.Type, summary string, failures int) event.Event {
	due := time.Date(2026, time.December, 25, 1+failures, 0, 0, 0, time.UTC)
	data := event.Data{
		Cluster: "prod", Summary: summary,
		CronJob: &event.CronJob{Namespace: "billing", Name: "invoices", UID: "1", Schedule: "0 * * * *", ScheduledAt: due},
		Series:  &event.Series{Kind: event.SeriesCronJob, Name: "invoices"},
	}
	if eventType == failed {
		data.CronJob.ConsecutiveFailures, data.Series.ConsecutiveFailures = failures, failures
		data.Job = &event.Job{Namespace: "billing", Name: "invoices-29969400", DurationSeconds: new(int64(252)), Failed: 2}
		data.Cause = &event.Cause{
			Reason: "OOMKilled", Pod: "invoices-29969400-x7k2p", Container: "main", Node: "node-3", ExitCode: new(int32(137)),
			LogTail: "loaded 41,200 customers\nrendering batch 7 of 9", Hint: "Raise the memory limit of container main.",
		}
	}
	return event.New(string(eventType), eventType, due.Add(252*time.Second), data)
}

func TestSamplesInTheDocsAreWhatIsPosted(t *testing.T) {
	t.Parallel()
	var samples strings.Builder
	show := func(caption string, m slackapi.Message) {
		text := strings.ReplaceAll(dates.ReplaceAllString(m.Shown(), "$1"), "```", "")
		fmt.Fprintf(&samples, "\n%s:\n\n```text\n%s\n```\n", caption, html.UnescapeString(text))
	}
	simulate(t, setup{block: `links: [{text: Logs, url: "https://logs.example.com/search?namespace={{.Namespace}}&job={{.Name}}"}]`}, func(w *world) {
		w.Tell(invoices(failed, "Job billing/invoices-29969400 failed after 4m12s: container main ran out of memory (limit 512Mi)", 1))
		w.Tell(invoices(event.CronJobRecovered, "CronJob billing/invoices has recovered after 1 failed run: Job invoices-29969460 succeeded", 2))
		first := w.settle()[0]
		show("A failure", first)
		show("The same message once the CronJob has recovered", *first.Update)

		w.Stop()
		for i := range 7 {
			e := invoices(failed, "", 1)
			e.Data.CronJob, e.Data.Job.Name = nil, fmt.Sprint("export-", i)
			e.Data.Series = &event.Series{Kind: event.SeriesJob, Name: e.Data.Job.Name}
			if i > 4 {
				e.Data.Cause = &event.Cause{Reason: "Evicted"}
			}
			w.Tell(event.New(fmt.Sprint(i), failed, e.Time, e.Data))
		}
		w.FailOver()
		show("A digest", w.settle()[2])
	})

	path := "../../docs/reference/sinks/slack.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(page), "<!-- samples -->\n")
	got, after, _ := strings.Cut(rest, "<!-- /samples -->")
	if want := samples.String() + "\n"; *update {
		write(t, path, before+"<!-- samples -->\n"+want+"<!-- /samples -->"+after)
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("docs/reference/sinks/slack.md is out of date; run this test with -update (-posted +docs):\n%s", diff)
	}
}
