package alertmanager

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/config"
	server "github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

func (w *world) silencesAt(r *replica) []server.Silence {
	w.Helper()
	synctest.Wait()
	silences, err := (&server.Server{URL: r.front}).Silences(w.Context())
	w.Must(err)
	return silences
}

// wantSilences takes the comments of those that every replica is to have, sorted.
func (w *world) wantSilences(want ...string) {
	w.Helper()
	for i, r := range []*replica{w.first, w.second} {
		var got []string
		for _, s := range w.silencesAt(r) {
			got = append(got, s.Comment)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			w.Errorf("at %s replica %d has the silences %q, want %q", time.Now().Format(time.TimeOnly), i+1, got, want)
		}
	}
}

// wantHeard takes "series kind severity" for each alert that fires under no silence, sorted.
func (w *world) wantHeard(want ...string) {
	w.Helper()
	synctest.Wait()
	alerts, err := (&server.Server{URL: w.first.front}).Firing(w.Context())
	w.Must(err)
	var got []string
	for _, a := range alerts {
		if len(a.Status.SilencedBy) == 0 {
			got = append(got, a.Labels["series"]+" "+a.Labels["series_kind"]+" "+a.Labels["severity"])
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.Errorf("these are heard: %q, want %q", got, want)
	}
}

func (w *world) acknowledge() {
	w.Watcher.Acknowledge("ns/a", "ana", "mine")
}

const acknowledged = "Acknowledged by ana: mine"

func TestASilenceReachesAnOpenAlertAndIsLiftedAtOnce(t *testing.T) {
	simulate(t, func(w *world) {
		w.run(event.JobFailed)
		w.Tell(sinksim.About("ns/b", event.JobFailed))
		w.Watcher.Silence(config.Silence{Match: config.SilenceMatch{Series: config.Patterns{"a"}}, EndsAt: time.Now().Add(time.Hour), By: "ana", Comment: "deploy"})
		w.wantSilences("Silenced by ana until 2000-01-01T01:00:03Z: deploy")
		w.wantFiring(w.first, "a b")
		w.wantHeard("b Job error")
		s := w.silencesAt(w.first)[0]
		if got := fmt.Sprint(s.CreatedBy, s.Matchers); got != "jobherald[{alertname JobInTrouble} {cluster prod} {namespace ns} {series a} {series_kind Job} {severity error}]" {
			w.Errorf("the silence has %s", got)
		}
		w.Watcher.Silence()
		w.wantSilences()
		w.wantHeard("a Job error", "b Job error")
		if ends := w.first.endsTaken(); len(ends) > 0 {
			w.Errorf("ends were posted at %v", ends)
		}
	})
}

func TestAnAcknowledgementSilencesUntilTheTroubleChangesOrEnds(t *testing.T) {
	for name, change := range map[string]event.Type{"changes": event.JobStuck, "ends": event.JobSucceeded} {
		for _, hasFailedOver := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", hasFailedOver), func(t *testing.T) {
				simulate(t, func(w *world) {
					w.run(event.JobFailed)
					w.acknowledge()
					w.wantSilences(acknowledged)
					w.wantHeard()
					if hasFailedOver {
						w.FailOver()
					}
					w.run(change)
					w.wantSilences()
				})
			})
		}
	}
}

func TestOneSilenceLastsThroughLeadersAndHours(t *testing.T) {
	simulate(t, func(w *world) {
		w.run(event.JobFailed)
		w.acknowledge()
		id := w.silencesAt(w.first)[0].ID
		w.FailOver()
		for range 6 {
			time.Sleep(10 * time.Minute)
			s := w.silencesAt(w.first)
			if len(s) != 1 || s[0].ID != id || time.Until(s[0].EndsAt) < 15*time.Minute || time.Until(s[0].EndsAt) > 40*time.Minute {
				w.Fatalf("at %s the silences are %+v", time.Now(), s)
			}
		}
	})
}

func TestPeoplesSilencesStayAndDuplicatesGo(t *testing.T) {
	simulate(t, func(w *world) {
		w.run(event.JobFailed)
		labels := map[string]string{"alertname": "JobInTrouble", "cluster": "prod", "namespace": "ns", "series": "a", "series_kind": "Job", "severity": "error"}
		for _, r := range []*replica{w.first, w.second} {
			add := func(by string) { w.Must((&server.Server{URL: r.front}).AddSilence(w.Context(), by, labels)) }
			add("bo")
			add("jobherald")
			add("jobherald")
			labels["cluster"] = "another"
			add("jobherald")
			labels["cluster"] = "prod"
		}
		w.acknowledge()
		time.Sleep(time.Minute)
		w.wantSilences(acknowledged, "by hand", "by hand")
		w.run(event.JobSucceeded)
		w.wantSilences("by hand", "by hand")
	})
}

func TestASilenceCoversNoNamesakeOfAnotherKind(t *testing.T) {
	simulate(t, func(w *world) {
		w.Stop()
		w.Lead(pagesOfFormat3(w.T))
		w.Settle()
		w.Watcher.Acknowledge("ns/delivered", "ana", "mine")
		w.CronJob("ns/delivered").Run(event.JobFailed)
		w.wantHeard("delivered CronJob error", "waiting  error")
		w.Tell(sinksim.About("ns/delivered", event.JobSucceeded))
		w.wantFiring(w.first, "delivered waiting")
		w.wantSilences()
	})
}

func TestARefusedSilenceStopsNoAlertAndIsMadeOnceItCanBe(t *testing.T) {
	simulate(t, func(w *world) {
		var ends []func()
		for _, r := range []*replica{w.first, w.second} {
			ends = append(ends, r.silenceFault.inject(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })())
		}
		w.run(event.JobFailed)
		w.acknowledge()
		w.Tell(sinksim.About("ns/b", event.JobFailed))
		w.wantHeard("a Job error", "b Job error")
		time.Sleep(2 * time.Minute)
		w.Settle()
		for _, end := range ends {
			end()
		}
		time.Sleep(31 * time.Second)
		w.wantSilences(acknowledged)
	})
}

func TestAWarningEndsWhenANewLeaderTellsItsRiseBeforeItHasCaughtUp(t *testing.T) {
	simulate(t, func(w *world) {
		w.run(event.JobOverdue)
		w.wantHeard("a Job warning")
		w.Stop()
		w.Tell(sinksim.About("ns/a", event.JobFailed))
		w.Lead(w.Saved()) // the notification is pending, so no renewal shows the warning
		w.wantHeard("a Job error")
	})
}

func TestARenewalKeepsTheLog(t *testing.T) {
	simulate(t, func(w *world) {
		e := sinksim.FailsWith("ns/a", "Error", 1)
		e.Data.Cause.LogTail = "the disk is full"
		w.Tell(e)
		time.Sleep(2 * time.Minute)
		alerts, err := (&server.Server{URL: w.first.front}).Firing(w.Context())
		w.Must(err)
		if text := alerts[0].Annotations["description"]; !strings.Contains(text, "Still open") || !strings.Contains(text, "the disk is full") {
			w.Errorf("the description is %q", text)
		}
	})
}

func TestARenewalOfSeveralPagesReachesAReplicaThatWasDown(t *testing.T) {
	simulate(t, func(w *world) {
		down := w.second.answer(http.StatusServiceUnavailable, "")
		var names []string
		for i := range 1100 {
			names = append(names, fmt.Sprintf("job-%04d", i))
			w.Tell(sinksim.About("ns/"+names[i], event.JobFailed))
		}
		time.Sleep(2 * time.Minute)
		w.Tell(sinksim.About("ns/"+names[0], event.JobSucceeded))
		down()
		time.Sleep(31 * time.Second)
		w.wantFiring(w.second, strings.Join(names[1:], " "))
	})
}
