package alertmanager

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/alertmanager"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/alertsim"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAnAlertLinksToItsRunAndFollowsAReload(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, path := start(t), filepath.Join(t.TempDir(), "config.yaml")
	serveAt := func(externalURL string) {
		entry := fmt.Sprintf("{name: it, alertmanager: {urls: %q, renewEvery: 1s}}", s.URL)
		must(os.WriteFile(path, []byte(sinksim.WithPage(entry, externalURL)), 0o600))
	}
	awaitLink := func(want string) {
		must(await.Until(t.Context(), want, func() error {
			alerts, err := s.Firing(t.Context())
			return await.That(len(alerts) == 1 && alerts[0].GeneratorURL == want && alerts[0].Annotations["link_details"] == want, "%v fire: %v", alerts, err)
		}))
	}
	serveAt("https://jobs.example.com")
	_, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{alertmanager.Kind(), sinksim.UnusedHistory()}})
	must(err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { dispatcher.Run(t.Context()) })
	watcher := alertsim.New("prod", dispatcher)
	t.Cleanup(watcher.Stop)
	watcher.Accept(event.Notice{Event: sinksim.FailsWith("billing/export", "Error", 1)})
	awaitLink("https://jobs.example.com/runs/uid-export")

	serveAt("https://tools.example.com/batch")
	_, err = dispatcher.Reload(t.Context())
	must(err)
	awaitLink("https://tools.example.com/batch/runs/uid-export")
}
