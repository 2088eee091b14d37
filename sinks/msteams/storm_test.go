package msteams_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAStormIsNamedWithinAMinute(t *testing.T) {
	t.Parallel()
	for _, storm := range sinksim.Storms() {
		simulate(t, sinksim.Sink{Block: logsLink}, func(w *world) { w.WantAllNamed(storm, w.posts) })
	}
}

func TestLongLinksGiveWayToTheNames(t *testing.T) {
	t.Parallel()
	links := fmt.Sprintf(`links: [{text: Logs, url: "https://logs.example.com/explore?job={{.Name}}&panes=%s"}]`, strings.Repeat("x", 2000))
	simulate(t, sinksim.Sink{Block: links}, func(w *world) { w.WantAllNamed(sinksim.Storm{Causes: 3, Trickle: 20 * time.Second}, w.posts) })
}

func TestEachJobInADigestHasItsLinks(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Block: logsLink}, func(w *world) {
		for i := range 200 {
			w.Tell(sinksim.FailsWith(fmt.Sprintf("billing/export-%03d", i), "Error", 1))
		}
		posts := w.posts()
		for i := range 200 {
			w.NamedIn(posts, fmt.Sprintf("[Logs](https://logs.example.com/search?namespace=billing&job=export-%03d)", i))
		}
	})
}

func TestTheLimitHoldsThroughStormsReloadsAndFailovers(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Block: logsLink}, func(w *world) {
		const rounds, jobs = 20, 30
		for round := range rounds {
			for i := range jobs {
				w.Tell(sinksim.FailsWith(sinksim.StormJob(jobs*round+i), "Error", 1+i))
			}
			time.Sleep(20 * time.Second)
			if round%2 == 0 {
				w.FailOver()
			} else {
				w.Reconfigure(sinksim.Sink{Block: fmt.Sprintf("%s, timeout: %ds", w.sink.Block, 10+round)})
			}
		}
		time.Sleep(10 * time.Minute)
		posts := w.posts()
		if len(posts) <= 25 {
			w.Errorf("%d posts do not test the limit", len(posts))
		}
		for i := range rounds * jobs {
			w.NamedIn(posts, sinksim.StormJob(i))
		}
	})
}

func TestADigestNeverHoldsATroubleAndItsEnd(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		w.Stop()
		for i := range 9 {
			cron := w.CronJob(fmt.Sprint("ns/cron", i))
			cron.RunAtOnce(event.JobFailed)
			cron.RunAtOnce(event.JobSucceeded)
		}
		w.FailOver()
		w.wantTitles("❌ 9 Jobs failed in cluster prod", "✅ 9 CronJobs recovered in cluster prod")
	})
}

func TestABusySeriesDoesNotHoldUpItsFailure(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Entry: "events: [job.started, job.failed]"}, func(w *world) {
		cron := w.CronJob("ns/cron")
		for range 100 {
			cron.RunAtOnce(event.JobStarted)
			time.Sleep(2 * time.Second)
		}
		cron.Run(event.JobFailed)
		cards := w.teams.Cards()
		if last := cards[len(cards)-1].Text; !strings.Contains(last, "Job failed") {
			w.Errorf("a minute after the failure, the last card is:\n%s", last)
		}
	})
}
