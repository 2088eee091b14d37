package slack_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestRepliesInThreadsThatFellBackNeitherFloodNorDelayTheSinksChannel(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		var cronJobs []*sinksim.CronJob
		for i := range 30 {
			cronJob := w.CronJob(fmt.Sprint("data-eu/misrouted", i))
			cronJob.Hints.SlackChannel = fmt.Sprint("#data-gone", i)
			cronJob.RunAtOnce(failed)
			cronJobs = append(cronJobs, cronJob)
		}
		before := len(w.settle())
		for _, cronJob := range cronJobs {
			cronJob.RunAtOnce(failed)
		}
		time.Sleep(time.Second)
		w.Tell(sinksim.About("no-team/own", failed))
		time.Sleep(3 * time.Second)
		w.namedIn(w.slack.Messages(), "no-team/own")
		if more := len(w.settle()) - before; more > len(cronJobs)/2 {
			w.Errorf("%d repeated failures gave %d messages", len(cronJobs), more)
		}
	})
}

func TestAChannelThatHasWorkedDoesNotWaitBehindRefusedOnes(t *testing.T) {
	t.Parallel()
	simulate(t, withTeams, func(w *world) {
		w.slack.AddChannel("#data-etl", true)
		chosen := event.Hints{SlackChannel: "#data-etl"}
		w.Tell(sinksim.About("data-eu/first", failed), chosen)
		w.settle()
		for i := range 40 {
			w.Tell(sinksim.About(fmt.Sprint("data-eu/misrouted", i), failed), event.Hints{SlackChannel: fmt.Sprint("#data-gone", i)})
		}
		time.Sleep(time.Second)
		w.Tell(sinksim.About("data-eu/second", failed), chosen)
		time.Sleep(3 * time.Second)
		w.namedIn(w.slack.Messages(), "data-eu/second")
	})
}

func TestRepliesLeaveNewFailuresTheirOwnMessages(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		var cronJobs []*sinksim.CronJob
		for i := range 5 {
			cronJobs = append(cronJobs, w.CronJob(fmt.Sprint("ns/old", i)))
			cronJobs[i].Run(failed)
		}
		for _, cronJob := range cronJobs {
			cronJob.RunAtOnce(failed)
		}
		time.Sleep(3 * time.Second)
		for i := range 3 {
			w.Tell(sinksim.About(fmt.Sprint("ns/new", i), failed))
		}
		if got := len(w.settle()); got != 5+5+3 {
			w.Errorf("5 failures, their repeats and 3 new ones gave %d messages", got)
		}
	})
}
