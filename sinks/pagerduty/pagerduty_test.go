package pagerduty_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jobherald/jobherald/sinks/pagerduty"
	"github.com/jobherald/jobherald/sinks/sinktest"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/watcher/event"
)

func simulate(t *testing.T, sink sinksim.Sink, scenario func(*sinksim.World, *pagerdutyapi.Server)) {
	t.Helper()
	t.Parallel()
	var clock sinksim.Clock
	pager := pagerdutyapi.Start()
	defer pager.Close()
	pager.Config.SetKeepAlivesEnabled(false)
	pager.Now = clock.Now
	sink.Kind, sink.Block = pagerduty.Kind(), pager.Settings()+", "+sink.Block
	sinksim.Run(t, sink, &clock, func(w *sinksim.World) { scenario(w, pager) })
	if invalid := pager.Invalid(); len(invalid) > 0 {
		t.Errorf("these requests broke PagerDuty's rules: %.500q", invalid)
	}
}

func wantActions(w *sinksim.World, pager *pagerdutyapi.Server, want string) {
	w.Helper()
	w.Settle()
	var actions []string
	for _, e := range pager.Events() {
		actions = append(actions, e.Action+" "+e.DedupKey)
	}
	if got := strings.Join(actions, ", "); got != want {
		w.Errorf("PagerDuty got %q, want %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		t.Helper()
		pager, keyFile := pagerdutyapi.Start(), filepath.Join(t.TempDir(), "key")
		t.Cleanup(pager.Close)
		writeKey := func(key string) {
			if err := os.WriteFile(keyFile, []byte(key+"\n"), 0o600); err != nil {
				t.Error(err)
			}
		}
		writeKey(pager.RoutingKey)
		return sinktest.Target{
			Kind: pagerduty.Kind(), OnlyTrouble: true, Secrets: []string{pager.RoutingKey},
			Settings: fmt.Sprintf("{url: %q, routingKeyFile: %q, timeout: 3s}", pager.URL+"/v2/enqueue", keyFile),
			Received: func() (summaries []string) {
				for _, e := range pager.Events() {
					summaries = append(summaries, e.Payload.Summary)
				}
				return summaries
			},
			Outage: func() func() {
				return pager.Inject(func(w http.ResponseWriter, _ *http.Request, e pagerdutyapi.Event) bool {
					http.Error(w, e.RoutingKey, http.StatusInternalServerError)
					return true
				})
			},
			Hang: func() func() {
				return pager.Inject(func(_ http.ResponseWriter, r *http.Request, _ pagerdutyapi.Event) bool {
					<-r.Context().Done()
					return true
				})
			},
			WrongCredential: func() func() {
				writeKey(strings.Repeat("0", 32))
				return func() { writeKey(pager.RoutingKey) }
			},
			Refuse: func() func() {
				return pager.Inject(func(w http.ResponseWriter, _ *http.Request, e pagerdutyapi.Event) bool {
					if e.Payload.Component == sinktest.RefusedJob {
						http.Error(w, `{"status":"invalid event"}`, http.StatusBadRequest)
					}
					return e.Payload.Component == sinktest.RefusedJob
				})
			},
		}
	})
}

func TestAPageHasTheCauseTheHintAndTheLinks(t *testing.T) {
	simulate(t, sinksim.Sink{Block: `links: [{text: Logs, url: "https://logs.test/{{.Name}}"}]`}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		w.Tell(sinksim.FailsWith("billing/export", "OOMKilled", 137))
		wantActions(w, pager, "trigger prod/billing/Job/export")
		page := pager.Events()[0]
		got := []string{page.Payload.Summary, page.Payload.Severity, page.Payload.Source, page.Payload.Details["Cause"], page.Payload.Details["Hint"], fmt.Sprint(page.Links)}
		want := []string{"billing/export failed", "error", "prod", "OOMKilled, exit code 137", "Look into OOMKilled.", "[{https://logs.test/export Logs}]"}
		if diff := cmp.Diff(want, got); diff != "" {
			w.Error(diff)
		}
	})
}

func TestAPageSaysThatASeriesFlapsAndHowOften(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		sync := w.CronJob("ops/sync")
		for range 5 {
			sync.Run(event.JobFailed)
			sync.Run(event.JobSucceeded)
		}
		wantActions(w, pager, "trigger prod/ops/CronJob/sync, resolve prod/ops/CronJob/sync, trigger prod/ops/CronJob/sync")
		first, last := pager.Events()[0].Payload.Summary, pager.Events()[2].Payload.Summary
		if strings.Contains(first, "flapping") || !strings.HasPrefix(last, "CronJob flapping: ops/sync (2 of 3 runs failed). ") {
			w.Errorf("the pages say %q and %q", first, last)
		}
	})
}

func TestTheNextLeaderClosesThePageAndRoutineEventsPageNobody(t *testing.T) {
	simulate(t, sinksim.Sink{Entry: "events: [job.started, job.failed, job.succeeded]"}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		backup := w.CronJob("ops/backup")
		backup.Run(event.JobStarted, event.JobSucceeded)
		wantActions(w, pager, "")
		backup.Run(event.JobStarted, event.JobFailed)
		backup.Run(event.JobStarted, event.JobFailed)
		w.FailOver()
		backup.Run(event.JobStarted, event.JobSucceeded)
		wantActions(w, pager, "trigger prod/ops/CronJob/backup, resolve prod/ops/CronJob/backup")
	})
}

func TestAnAlertThatExpiresLeavesItsIncidentOpen(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		w.Tell(sinksim.About("ops/once", event.JobFailed))
		w.SkipDays(5)
		wantActions(w, pager, "trigger prod/ops/Job/once")
	})
}

func TestRetryAfterIsObeyed(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		end := pager.Inject(func(w http.ResponseWriter, _ *http.Request, _ pagerdutyapi.Event) bool {
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		})
		w.Tell(sinksim.About("ops/a", event.JobFailed))
		time.Sleep(time.Second)
		end()
		time.Sleep(110 * time.Second)
		if early := len(pager.Events()); early > 0 {
			w.Errorf("%d events came before the time", early)
		}
		wantActions(w, pager, "trigger prod/ops/Job/a")
	})
}

func TestAStormOfAwkwardTextKeepsToTheLimitsAndPingsNobody(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		const jobs = 140
		r := rand.New(rand.NewPCG(1, 0))
		for i := range jobs {
			e := sinksim.FailsWith(sinksim.StormJob(i), "Error", 1)
			if i%4 == 0 { // the others are quick to render, and take the storm past the rate limit
				e = sinksim.AwkwardEvent(r, i)
			}
			e.Data.Job.Namespace = fmt.Sprint(e.Data.Job.Namespace, i) // so that none is grouped
			e.Data.Series = &event.Series{Kind: event.SeriesNamed, Name: fmt.Sprint(strings.Repeat("s", 250), i)}
			w.Tell(e)
		}
		w.Settle()
		if open := len(pager.Open()); open != jobs {
			w.Errorf("%d alerts are open, want %d", open, jobs)
		}
		for _, e := range pager.Events() {
			if text := fmt.Sprint(e.Payload.Summary, e.Payload.Details); strings.ContainsAny(text, "<>\x1b") || strings.Contains(text, "@everyone") {
				w.Errorf("a page has markup: %.300q", text)
			}
		}
	})
}

func TestATestEventLeavesNoIncidentOpen(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		answers := []int{0, http.StatusBadGateway} // the first resolve fails
		pager.Inject(func(w http.ResponseWriter, _ *http.Request, _ pagerdutyapi.Event) bool {
			if len(answers) == 0 {
				return false
			}
			status := answers[0]
			answers = slices.Delete(answers, 0, 1)
			if status != 0 {
				w.WriteHeader(status)
			}
			return status != 0
		})
		failures, err := w.Probe(w.Context(), event.New("id", event.CheckTest, time.Now(), event.Data{Cluster: "prod", Summary: "A test"}))
		if len(failures) > 0 || err != nil {
			w.Error(failures, err)
		}
		wantActions(w, pager, "trigger jobherald-test/id, resolve jobherald-test/id")
	})
}

func TestSinksWithOneKeyShareItsLimit(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		const jobs = 65
		w.Reconfigure(sinksim.Sink{File: fmt.Sprintf("sinks: [%s, %s]", pager.Sink("it"), pager.Sink("other"))})
		for i := range jobs {
			w.Tell(sinksim.About(fmt.Sprintf("ns%d/job%d", i, i), event.JobFailed))
		}
		time.Sleep(2 * time.Minute)
		if got := len(pager.Events()); got != 2*jobs {
			w.Errorf("PagerDuty took %d events, want %d", got, 2*jobs)
		}
	})
}
