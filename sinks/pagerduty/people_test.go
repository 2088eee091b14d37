package pagerduty_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// wantIncidents takes how many pages there have been, and the keys of the incidents that are open and of those that are acknowledged.
func wantIncidents(w *sinksim.World, pager *pagerdutyapi.Server, pages int, open, acknowledged string) {
	w.Helper()
	w.Settle()
	got := fmt.Sprintf("%d pages, open %v, acknowledged %v", len(pager.Pages()), pager.Open(), pager.Acknowledged())
	if want := fmt.Sprintf("%d pages, open [%s], acknowledged [%s]", pages, open, acknowledged); got != want {
		w.Errorf("got %s, want %s", got, want)
	}
}

const first, second = "prod/ops/CronJob/backup", "prod/ops/CronJob/backup#2"

func TestOnlyNewTroublePagesAgainAfterAnAcknowledgement(t *testing.T) {
	simulate(t, sinksim.Sink{Entry: "alerts: {repeatAfter: 0s}"}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		backup := w.CronJob("ops/backup")
		backup.Run(event.JobFailed)
		w.Watcher.Acknowledge("ops/backup", "ana", "")
		backup.Run(event.JobFailed)
		wantIncidents(w, pager, 1, first, first)

		w.FailOver()
		backup.Run(event.CronJobMissed)
		backup.Run(event.CronJobMissed)
		wantIncidents(w, pager, 2, first+" "+second, first)
		w.Watcher.Acknowledge("ops/backup", "ana", "")
		wantIncidents(w, pager, 2, first+" "+second, first+" "+second)

		w.FailOver()
		end := pager.Inject(func(w http.ResponseWriter, _ *http.Request, e pagerdutyapi.Event) bool {
			if e.DedupKey == first {
				w.WriteHeader(http.StatusBadGateway)
			}
			return e.DedupKey == first
		})
		backup.Run(event.JobSucceeded)
		end()
		wantIncidents(w, pager, 2, "", "")
		w.SkipDays(1)
		backup.Run(event.JobFailed)
		wantIncidents(w, pager, 3, first, "")
	})
}

func TestNewTroubleJoinsAnIncidentThatNobodyHasAcknowledged(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		backup := w.CronJob("ops/backup")
		backup.Run(event.JobFailed)
		backup.Run(event.CronJobMissed)
		wantIncidents(w, pager, 1, first, "")
		if got := pager.Pages()[0].Payload.Details["Acknowledge"]; got != "jobherald alert ack ops/backup" {
			w.Errorf("the page offers %q", got)
		}
		w.Watcher.Resolve("ops/backup", "ana", "")
		wantIncidents(w, pager, 1, "", "")
	})
}

func TestTheAcknowledgedIncidentOfAnExpiredAlertHidesNoLaterOne(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		const key = "prod/ops/Job/once"
		w.Tell(sinksim.About("ops/once", event.JobFailed))
		w.Watcher.Acknowledge("ops/once", "ana", "")
		w.SkipDays(5)
		w.Tell(sinksim.About("ops/once", event.JobFailed))
		wantIncidents(w, pager, 2, key+" "+key+"#2", key)
		w.Tell(sinksim.About("ops/once", event.JobSucceeded))
		wantIncidents(w, pager, 2, "", "")
	})
}

func TestTheRestOfAStormIsOneIncidentAndDelaysNoOtherNamespace(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		for i := range 300 {
			w.Tell(sinksim.About(fmt.Sprint("loud/job-", i), event.JobFailed))
		}
		w.Tell(sinksim.About("quiet/one", event.JobFailed))
		time.Sleep(20 * time.Second)
		if open := strings.Join(pager.Open(), " "); !strings.Contains(open, "prod/quiet/Job/one") {
			w.Errorf("after 20 s only these are open: %s", open)
		}
		w.Settle()
		var storms []string
		for _, page := range pager.Pages() {
			if p := page.Payload; page.DedupKey == "prod/loud" {
				storms = append(storms, strings.Join([]string{p.Severity, p.Group, p.Class, p.Details["Command"]}, ", "))
			}
		}
		if got := strings.Join(storms, "; "); got != "error, loud, alert.storm, jobherald alert list" || len(pager.Open()) > 100 {
			w.Errorf("%d incidents are open, and the storm's is %q", len(pager.Open()), got)
		}
		w.Watcher.Resolve("loud/*", "ana", "")
		wantIncidents(w, pager, len(pager.Pages()), "prod/quiet/Job/one", "")
	})
}

func TestAnIncidentHasTheJobsLabelsForPagerDutysRules(t *testing.T) {
	simulate(t, sinksim.Sink{}, func(w *sinksim.World, pager *pagerdutyapi.Server) {
		labels := map[string]string{"team": "data", "app.kubernetes.io/name": "etl"}
		failure, miss := sinksim.About("ns/a", event.JobFailed), sinksim.About("ns/b", event.CronJobMissed)
		failure.Data.Job.Labels, miss.Data.Job, miss.Data.CronJob = labels, nil, &event.CronJob{Namespace: "ns", Name: "b", Labels: labels}
		w.Tell(failure)
		w.Tell(miss)
		w.Settle()
		for _, page := range pager.Pages() {
			if got := page.Payload.Details["labels"]; got != `{"app.kubernetes.io/name":"etl","team":"data"}` {
				w.Errorf("%s has the labels %s", page.DedupKey, got)
			}
		}
		if len(pager.Pages()) != 2 {
			w.Errorf("there are %d pages", len(pager.Pages()))
		}
	})
}
