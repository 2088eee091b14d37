package alertmanager

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/alertmanager"
	"github.com/jobherald/jobherald/sinks/dispatch"
	server "github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/alertsim"
	"github.com/jobherald/jobherald/watcher/event"
)

// lead runs a dispatcher without a cluster. Its clock is not simulated, because Alertmanager judges an alert's end by the real one.
func lead(t *testing.T) (*alertsim.Watcher, *server.Server) {
	t.Helper()
	s := start(t)
	return leadWith(t, fmt.Sprintf(`urls: %q, links: [{text: 日志, url: "https://a.test/1"}, {text: 手册, url: "https://a.test/2"}]`, s.URL)), s
}

func leadWith(t *testing.T, block string) *alertsim.Watcher {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("sinks: [{name: it, alertmanager: {"+block+"}}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{alertmanager.Kind()}})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { dispatcher.Run(t.Context()) })
	watcher := alertsim.New("prod", dispatcher)
	t.Cleanup(watcher.Stop)
	return watcher
}

func TestAnAlertSaysThatASeriesFlapsAndHowOften(t *testing.T) {
	watcher, s := lead(t)
	for i, verdict := range []event.Type{event.JobFailed, event.JobSucceeded, event.JobFailed} {
		job := &event.Job{Namespace: "ops", Name: "sync", UID: fmt.Sprint(i)}
		data := event.Data{Job: job, Series: &event.Series{Kind: event.SeriesJob, Name: job.Name}, Summary: "It ended"}
		watcher.Accept(event.Notice{Event: event.New(job.UID, verdict, time.Now(), data)})
	}
	err := await.Until(t.Context(), "the alert", func() error {
		alerts, err := s.Firing(t.Context())
		return await.That(len(alerts) == 1 && alerts[0].Annotations["summary"] == "Job flapping: ops/sync (2 of 3 runs failed). It ended", "%v fire: %v", alerts, err)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAwkwardTextIsTakenAndPingsNobody(t *testing.T) {
	const count = 100
	watcher, s := lead(t)
	r := rand.New(rand.NewPCG(4, 0))
	for i := range count {
		e := sinksim.AwkwardEvent(r, i)
		e.Data.Series = &event.Series{Kind: event.SeriesNamed, Name: fmt.Sprint(i)}
		watcher.Accept(event.Notice{Event: e})
	}

	var alerts []server.Alert
	err := await.Until(t.Context(), "the alerts", func() (err error) {
		alerts, err = s.Firing(t.Context())
		return await.That(len(alerts) == count, "%d fire: %v", len(alerts), err)
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range alerts {
		text := fmt.Sprint(a.Annotations)
		if strings.ContainsAny(text, "<>`\x1b\x00") || strings.Contains(text, "@everyone") || strings.Contains(text, "](") {
			t.Fatalf("an alert has markup: %.300q", text)
		}
		if got := a.Annotations["link_1"] + " " + a.Annotations["link_2"]; got != "https://a.test/1 https://a.test/2" {
			t.Fatalf("the links are %q", got)
		}
	}
}
