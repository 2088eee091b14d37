package webhook_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/webhook"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/alertsim"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestWithAlertsItGetsEachNotificationUnderItsOwnID(t *testing.T) {
	e := startEndpoint(t)
	e.Config.SetKeepAlivesEnabled(false) // an idle connection's reader would stop the clock
	requests := make(chan string, 10)
	e.inject(func(_ http.ResponseWriter, r *http.Request, body []byte) bool {
		id := r.Header.Get("Webhook-Id")
		if !strings.Contains(string(body), `"id":"`+id+`"`) {
			id = "another ID than the body's"
		}
		requests <- id
		return true
	})
	path := testkit.File(t, fmt.Sprintf("sinks: [{name: a, alerts: {remindAfter: 48h}, webhook: {url: %q}}]", e.URL))
	synctest.Test(t, func(t *testing.T) {
		_, d, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{webhook.Kind()}})
		testkit.Must(t, err)
		watcher := alertsim.New("prod", d)
		defer watcher.Stop()
		var running sync.WaitGroup
		term, stop := context.WithCancel(t.Context())
		running.Go(func() { d.Run(term) })
		for _, eventType := range []event.Type{event.JobStarted, event.JobFailed} {
			data := event.Data{Job: &event.Job{Name: "a"}, Series: &event.Series{Kind: event.SeriesJob, Name: "a"}}
			watcher.Accept(event.Notice{Event: event.New(eventType.Short(), eventType, time.Now(), data)})
		}
		time.Sleep(30 * 24 * time.Hour) // it expires after three days, which is not told
		stop()
		running.Wait()
	})
	close(requests)
	var got []string
	for id := range requests {
		got = append(got, id)
	}
	if want := []string{"job.failed", "job.failed_remind_946857600"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyWithAlertsItGetsTheEventsAboutAnAlert(t *testing.T) {
	for entry, want := range map[string][]string{
		"alerts: {}": {"job.failed  ", "alert.acknowledged ns ", "alert.ended ns Resolved"},
		"":           {"job.failed  "},
	} {
		e := startEndpoint(t)
		e.Config.SetKeepAlivesEnabled(false)
		requests := make(chan string, 10)
		e.inject(func(_ http.ResponseWriter, _ *http.Request, body []byte) bool {
			var got event.Event
			if err := json.Unmarshal(body, &got); err != nil {
				t.Error(err)
			}
			requests <- got.Type.Short() + " " + got.Data.Series.Namespace + " " + got.Data.Reason
			return true
		})
		sinksim.Run(t, sinksim.Sink{Kind: webhook.Kind(), Block: fmt.Sprintf("url: %q", e.URL), Entry: entry}, nil, func(w *sinksim.World) {
			w.Tell(sinksim.About("ns/a", event.JobFailed))
			w.Watcher.Acknowledge("ns/a", "ana", "")
			w.Watcher.Resolve("ns/a", "ana", "")
			w.Settle()
		})
		close(requests)
		var got []string
		for request := range requests {
			got = append(got, request)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %q it gets %q, want %q", entry, got, want)
		}
	}
}

func TestCallbacksTakeNoAlerts(t *testing.T) {
	path := testkit.File(t, `sinks: [{name: a, alerts: {}, webhook: {callbacks: [{namespaces: a, prefix: "http://a/"}]}}]`)
	_, _, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{webhook.Kind()}})
	if err == nil || !strings.Contains(err.Error(), "a webhook with a url") {
		t.Errorf("got %v", err)
	}
}
