package email_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	failure  = "❌ Job failed: ns/cron-1 (prod)"
	recovery = "Re: " + failure
)

func refuses(code int, addresses ...string) mailserver.Faults {
	return mailserver.Faults{Recipient: func(address string) error {
		if slices.Contains(addresses, address) {
			return mailserver.Reply(code, "not for this one")
		}
		return nil
	}}
}

func TestARecipientThatIsDeferredGetsItLaterAndTheOthersOnce(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		end := w.server.Inject(refuses(450, dev))
		w.CronJob("ns/cron").Run(event.JobFailed)
		w.FailOver()
		time.Sleep(5 * time.Minute)
		w.Tell(sinksim.About("ns/other", event.JobFailed))
		time.Sleep(2 * time.Second)
		w.wantSubjects(ops, failure, "❌ Job failed: ns/other (prod)")
		end()
		w.Settle()
		w.wantSubjects(ops, failure, "❌ Job failed: ns/other (prod)")
		if got := len(w.server.Mailbox(dev)); got != 2 {
			w.Errorf("%s has %d mails", dev, got)
		}
	})
}

func TestARefusedRecipientSilencesNobodyAndCanBeRedeliveredTo(t *testing.T) {
	t.Parallel()
	for code, deadLetters := range map[int]int{550: 2, 452: 1} {
		simulate(t, sinksim.Sink{}, func(w *world) {
			end := w.server.Inject(refuses(code, dev))
			cron := w.CronJob("ns/cron")
			cron.Run(event.JobFailed)
			cron.Run(event.JobSucceeded)
			w.wantSubjects(ops, failure, recovery)
			if dead := w.Status().DeadLetters; len(dead) != deadLetters || !strings.Contains(fmt.Sprint(dead), dev) {
				w.Errorf("with %d, the dead letters are %+v", code, dead)
			}
			end()
			w.FailOver()
			w.Redeliver("it")
			w.Settle()
			w.wantSubjects(ops, failure, recovery)
			if got := w.server.Mailbox(dev); len(got) == 0 || !strings.Contains(got[len(got)-1].Text, "recovered") {
				w.Errorf("with %d, the last of %d mails to %s is not the recovery", code, len(got), dev)
			}
		})
	}
}

func TestAStormReachesEachRecipientOnceThoughOneIsDeferred(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		end := w.server.Inject(refuses(450, dev))
		for i := range 100 {
			w.Tell(sinksim.FailsWith(sinksim.StormJob(i), "Error", 1))
			time.Sleep(time.Second)
		}
		time.Sleep(time.Minute)
		soon := w.postsTo(ops)
		end()
		w.Settle()
		for _, posts := range [][]sinksim.Post{soon, w.postsTo(ops), w.postsTo(dev)} {
			for i := range 100 {
				w.NamedIn(posts, sinksim.StormJob(i))
			}
		}
	})
}

func TestIfEveryRecipientIsRefusedTheMailWaits(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		end := w.server.Inject(refuses(554, ops, dev))
		w.CronJob("ns/cron").Run(event.JobFailed)
		end()
		w.Settle()
		w.wantSubjects(dev, failure)
	})
}
