package browser_test

import (
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/samples"
	"github.com/jobherald/jobherald/watcher/event"
)

const day = 24 * time.Hour

func TestFailuresAreGroupedByCauseAndAPeriodHasTheRunsThatWereGoing(t *testing.T) {
	s := newScene()
	s.add(event.JobFailed, run{series: "a/load", ago: 3 * time.Hour, took: 2 * day, cause: exited("OOMKilled", 137)})
	s.add(event.JobFailed, run{series: "a/load", ago: 2 * time.Hour, cause: exited("OOMKilled", 137)})
	s.add(event.JobFailed, run{series: "a/load", ago: 25 * time.Hour, cause: exited("OOMKilled", 137)})
	for code := range int32(3) {
		s.add(event.JobFailed, run{series: "a/load", ago: time.Duration(10+code) * time.Minute, cause: exited("Error", code+1)})
	}
	s.show(t, func(_ *server, b *tab) {
		b.open("/series/a/load?period=24h")
		b.expectExactly("#causes a", "OOMKilled, exit code 137", "Error, exit code 1", "Error, exit code 2", "Error, exit code 3")
		b.follow("#causes a")
		b.expectExactly("#runs tbody th", "load-1", "load-0")
		b.follow("#only a")
		b.expect("#runs", "5 failed")
	})
}

func TestTheTopLineHasTheLatestRunAndTheTrend(t *testing.T) {
	s := newScene()
	play := func(series string, last event.Type, minutes ...time.Duration) {
		for i, took := range minutes {
			ago := time.Duration(len(minutes)-i) * day
			if i < len(minutes)-1 {
				s.add(event.JobSucceeded, run{series: series, ago: ago, took: took * time.Minute})
			} else {
				s.stands(s.add(last, run{series: series, ago: ago, took: took * time.Minute}), event.StateOK)
			}
		}
	}
	play("a/aborted", event.JobAborted, 10, 10, 10, 10, 10, 1)
	play("a/creeping", event.JobSucceeded, 10, 11, 12, 15, 17, 19)
	play("a/slow", event.JobSucceeded, 10, 10, 10, 10, 10, 180)
	play("a/steady", event.JobSucceeded, 10, 12, 9, 11, 10, 12)
	s.show(t, func(_ *server, b *tab) {
		b.open("/")
		b.expectExactly("#series tbody th", "a/aborted \nLast run aborted", "a/creeping \nGetting slower", "a/slow \nLast run 18× as long as usual", "a/steady")
		b.check("remarks")
		b.follow(".strip .slow")
		b.expect("#facts", "3h, 18× as long as usual")
		b.expectNo("#facts", "Cause")
		b.follow("#to-series")
		b.expectExactly("#heading .badge", "OK", "Last run 18× as long as usual")
		b.expectExactly("#runs .pace", "Unusually slow")
		b.expectNo("#runs", "CompletionsReached")
		b.open("/series/a/aborted")
		b.expect("#figures", "Latest run\nAborted", "not counting 1 aborted")
		b.open("/series/a/creeping")
		b.expect("#figures", "Getting slower: from 11m to 17m")
	})
}

func TestARunSaysWhatWasToldInItsPlaceAndWhatIsLeftToRead(t *testing.T) {
	s := newScene()
	told := s.add(event.JobFailed, run{series: "a/load", ago: 20 * time.Minute, cause: exited("Error", 1)})
	held := s.add(event.JobFailed, run{series: "a/load", ago: 10 * time.Minute, cause: exited("Error", 2)})
	s.stands(held, event.StateFailing)
	s.Deliveries = []historydb.Delivery{
		{Cluster: samples.Cluster, UID: "load-0", EventID: told.ID, Sink: "chat", State: "delivered", At: told.Time, To: "#data"},
		{Cluster: samples.Cluster, UID: "load-1", EventID: held.ID, Sink: "chat", State: "held", At: held.Time, Reason: "no other is until " + s.now.Format(time.RFC3339)},
	}
	s.show(t, func(_ *server, b *tab) {
		b.open("/runs/load-1")
		b.expect("#deliveries", told.Time.Format("15:04")+", in #data: Job a/load-0 failed: Error, exit code 1", "That had another cause", s.now.Format(" 15:04."))
		b.expect("#summary", "logs the-pod")
		b.expectNo("#summary", "Hint")
		b.follow(".last-sent a")
		b.expect("#summary", "may be gone", "get pod the-pod")
	})
}
