package alertmanager

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	server "github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

const templates = `labels: {env: prod, team: "{{.Job.Labels.team}}", cron: "{{.CronJob.Name}}", why: "{{with .Cause}}{{.Reason}}{{end}}"}`

// wantLabels takes a line for each alert that fires, with its series and the operator's labels.
func (w *world) wantLabels(want ...string) {
	w.Helper()
	time.Sleep(2 * time.Second)
	alerts, err := (&server.Server{URL: w.first.front}).Firing(w.Context())
	w.Must(err)
	var got []string
	for _, a := range alerts {
		line := a.Labels["series"]
		maps.DeleteFunc(a.Labels, func(name, _ string) bool {
			return slices.Contains(strings.Fields("alertname cluster namespace series series_kind severity"), name)
		})
		got = append(got, fmt.Sprint(line, " ", a.Labels))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.Errorf("these fire: %q, want %q", got, want)
	}
}

func (w *world) tellLabelled(e event.Event, team string) {
	e.ID += time.Now().Format(time.TimeOnly)
	e.Data.Job.Labels = map[string]string{"team": team}
	w.Tell(e)
}

func TestLabelsAreFilledInForEveryKindOfTrouble(t *testing.T) {
	simulate(t, func(w *world) {
		w.Reconfigure(w.sink(templates))
		w.tellLabelled(sinksim.FailsWith("ns/failed", "<!channel>\n"+strings.Repeat("x", 300), 1), "data")
		w.Tell(sinksim.About("ns/unlabelled", event.JobStuck))
		miss := sinksim.About("ns/missed", event.CronJobMissed)
		miss.Data.Job, miss.Data.CronJob = nil, &event.CronJob{Namespace: "ns", Name: "hourly", Labels: map[string]string{"team": "shop"}}
		w.Tell(miss)
		w.wantLabels("failed map[env:prod team:data why:‹!channel› "+strings.Repeat("x", 188)+"…]", "missed map[cron:hourly env:prod team:shop]", "unlabelled map[env:prod]")
	})
}

func TestAnAlertKeepsTheLabelsThatItWasOpenedWith(t *testing.T) {
	simulate(t, func(w *world) {
		w.Tell(sinksim.About("ns/earlier", event.JobFailed))
		w.Reconfigure(w.sink(templates))
		w.tellLabelled(sinksim.About("ns/a", event.JobOverdue), "data")
		opened := []string{"a map[env:prod team:data]", "earlier map[]"}
		w.wantLabels(opened...)

		w.tellLabelled(sinksim.FailsWith("ns/a", "Error", 1), "shop") // its severity rises too
		w.Reconfigure(w.sink(`labels: {env: test, owner: "{{.Job.Labels.team}}"}`))
		w.FailOver()
		time.Sleep(5 * time.Minute)
		w.wantLabels(opened...)

		w.tellLabelled(sinksim.About("ns/a", event.JobSucceeded), "shop")
		w.wantLabels("earlier map[]")
		w.tellLabelled(sinksim.About("ns/a", event.JobStuck), "shop")
		w.wantLabels("a map[env:test owner:shop]", "earlier map[]")
	})
}

func TestAnAlertFromBeforeLabelsWereKeptHasThoseThatAreNoTemplates(t *testing.T) {
	simulate(t, func(w *world) {
		w.Reconfigure(w.sink("labels: {env: prod}"))
		w.tellLabelled(sinksim.About("ns/a", event.JobFailed), "data")
		w.wantLabels("a map[env:prod]")
		w.Reconfigure(w.sink(templates))
		pages := w.Saved()
		for i := range pages {
			pages[i] = bytes.ReplaceAll(pages[i], []byte(`"labels":"{\"env\":\"prod\"}",`), nil)
		}
		if slices.EqualFunc(pages, w.Saved(), bytes.Equal) {
			w.Fatal("the labels are not saved as this test expects")
		}
		w.Stop()
		w.Lead(pages)
		time.Sleep(5 * time.Minute)
		w.wantLabels("a map[env:prod]")
	})
}
