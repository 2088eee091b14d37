package message_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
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
