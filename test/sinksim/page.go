package sinksim

import (
	"fmt"
	"strings"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/console"
	"github.com/jobherald/jobherald/watcher/event"
)

// WithPage is a config file with these sinks, whose page is at externalURL. It needs the kind of [UnusedHistory].
func WithPage(entries, externalURL string) string {
	return fmt.Sprintf("{cluster: prod, sinks: [%s, {name: unused, events: [job.deleted], history: {}}], api: {kubernetes: true, externalURL: %q}}", entries, externalURL)
}

// UnusedHistory is the history sink that an API demands, for a test that never reads it.
func UnusedHistory() sinks.Kind {
	kind := console.Kind()
	kind.Name = "history"
	return kind
}

// WantLinksToThePage checks a failure's links to the page and to its runbook, a missed run's, and those of many failures at once after a reload.
// received returns all that the sink has sent, as text.
func (w *World) WantLinksToThePage(received func() string) {
	w.Helper()
	want := func(links ...string) {
		w.Helper()
		w.Settle()
		text := received()
		for _, link := range links {
			if !strings.Contains(text, link) {
				w.Fatalf("there is no link to %s in %.3000s", link, text)
			}
		}
	}
	serveAt := func(externalURL string) {
		sink := w.sink
		sink.ExternalURL = externalURL
		w.Reconfigure(sink)
	}
	w.Tell(FailsWith("billing/before", "Error", 1))
	w.Settle()
	if text := received(); strings.Contains(text, "/runs/") {
		w.Errorf("without api.externalURL, it sends %s", text)
	}

	serveAt("https://jobs.example.com")
	export := FailsWith("billing/export", "Error", 1)
	export.Data.Runbook = "https://wiki.example.com/export"
	w.Tell(export)
	w.CronJob("billing/invoices").Run(event.CronJobMissed)
	want("https://jobs.example.com/runs/uid-export", export.Data.Runbook, "https://jobs.example.com/series/billing/invoices?cluster=prod")

	serveAt("https://tools.example.com/batch/")
	var links []string
	for i := range 30 {
		w.Tell(FailsWith(fmt.Sprintf("billing/many-%02d", i), "Error", 1))
		links = append(links, fmt.Sprintf("https://tools.example.com/batch/runs/uid-many-%02d", i))
	}
	want(links...)
}
