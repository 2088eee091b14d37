package message_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/msteams"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestALinkPastALimitIsLeftOutWithAWarning(t *testing.T) {
	path := testkit.File(t, `sinks: [{name: it, msteams: {webhookURL: "http://127.0.0.1/", links: [
		{text: Loop, url: 'https://loop.test/{{if eq .Name "bad"}}{{range 20000}}{{end}}{{end}}'},
		{text: Absent, url: 'https://absent.test/{{.CronJob.Name}}'},
		{text: Plain, url: 'https://plain.test/'}]}}]`)
	var log strings.Builder
	_, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{msteams.Kind()}, Log: slog.New(slog.NewTextHandler(&log, nil))})
	testkit.Must(t, err)
	for _, name := range []string{"good", "bad", "bad"} {
		card := string(dispatcher.Explain(event.Notice{Event: testkit.Sample(name)})[0].Payload)
		if strings.Contains(card, "loop.test") != (name == "good") || !strings.Contains(card, "plain.test") {
			t.Errorf("the card of %s is %s", name, card)
		}
	}
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, `link=Loop job=billing/bad err="it loops`) {
		t.Errorf("the log is %s", got)
	}
}

func TestAJobsRunbookTakesThePlaceOfTheOperators(t *testing.T) {
	const own, logs, general = "https://wiki.example.com/own", `{text: Logs, url: "https://logs.example.com"}`, `{text: runbook, url: "https://wiki.example.com"}`
	for _, c := range []struct{ links, runbook, want string }{
		{general + "," + logs, own, "runbook: " + own + "\nLogs: https://logs.example.com"},
		{logs, own, "Logs: https://logs.example.com\nRunbook: " + own},
		{general, "", "runbook: https://wiki.example.com"},
	} {
		var links message.Links
		kinds := config.Kinds{"it": func(sink *config.Sink) {
			var settings struct {
				Links []message.LinkSetting `yaml:"links"`
			}
			sink.Block.Decode(&settings)
			links = message.NewLinks(sink.Block, settings.Links, nil)
		}}
		_, err := config.Options{}.Load(testkit.File(t, "sinks: [{name: a, it: {links: ["+c.links+"]}}]"), kinds)
		testkit.Must(t, err)
		e := testkit.Sample("a")
		e.Data.Runbook = c.runbook
		if got := message.New(e, alert.Notification{}, links).Text(); !strings.HasSuffix(got, "\n\n"+c.want) {
			t.Errorf("the message is %q, want it to end in %q", got, c.want)
		}
	}
}
