package email_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/email"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	data, ana, bo = "data@example.com", "ana@example.com", "bo@example.com"
	teams         = `teams: [{namespaces: [data-*], to: [` + data + `], allowDomains: [Example.com]}, {namespaces: [shop], allowDomains: [example.com]}]`
	notAllowed    = "This mail does not go to "
)

func TestAMailGoesToItsTeamAndToTheAddressesThatItMayName(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		namespace, annotation string
		want                  []string
		isRefused             bool
	}{
		{"data-a", "", []string{data}, false},
		{"data-a", "Bo@Example.com; ana@example.com  data@example.com,", []string{data, ana, bo}, false},
		{"data-a", `"Doe, Ana" <ana@example.com>, bo@example.com`, []string{data, ana, bo}, false},
		{"data-a", "ana@example.com, eve@example.org", []string{data, ana}, true},
		{"data-a", "eve@example.com.evil.org, eve@sub.example.com, eve%evil.org@example.com, evil.org!eve@example.com", []string{data}, true},
		{"data-a", `"eve@evil.org"@example.com`, []string{data}, true},
		{"data-a", "ana@example.com\r\nBcc: eve@example.org", []string{data, ana}, true},
		{"shop", ana, []string{ana}, false},
		{"shop", "", []string{ops, dev}, false},
		{"shop", "eve@example.org", []string{ops, dev}, true},
		{"other", ana, []string{ops, dev}, false},
	} {
		simulate(t, sinksim.Sink{Block: teams}, func(w *world) {
			e, hints := sinksim.About(c.namespace+"/a", event.JobFailed), event.Hints{Email: c.annotation}
			w.Tell(e, hints)
			w.Settle()
			mails := w.server.Mailbox(c.want[0])
			if len(mails) != 1 || !slices.Equal(mails[0].Recipients, c.want) || strings.Contains(mails[0].Text, notAllowed) != c.isRefused {
				w.Errorf("in %s, %q gives %+v, want a mail to %q", c.namespace, c.annotation, mails, c.want)
			}
			isUnhonoured := c.isRefused || c.namespace == "other"
			if got := w.Unhonoured(e.Data.Job, hints); len(got) > 0 != isUnhonoured {
				w.Errorf("in %s, %q leaves %q unhonoured", c.namespace, c.annotation, got)
			}
		})
	}
}

func TestTheEndGoesWhereTheTroubleWent(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Block: teams}, func(w *world) {
		cron := w.CronJob("shop/cron")
		cron.Hints.Email = ana
		cron.Run(event.JobFailed)
		w.FailOver()
		cron.Hints.Email = bo
		cron.Run(event.JobSucceeded)
		w.Settle()
		w.wantSubjects(ana, "❌ Job failed: shop/cron-1 (prod)", "Re: ❌ Job failed: shop/cron-1 (prod)")
		w.wantSubjects(bo)
		w.wantSubjects(ops)
	})
}

func TestAnEditOfTheTeamsMovesNoOpenAlert(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Block: teams}, func(w *world) {
		w.Tell(sinksim.About("data-a/load", event.JobFailed), event.Hints{Email: ana})
		w.Tell(sinksim.About("etl/load", event.JobFailed))
		w.Settle()
		edited := strings.Replace(teams, "[data-*]", "[etl, data-*]", 1)
		w.Reconfigure(sinksim.Sink{Kind: email.Kind(), Block: strings.Join([]string{w.server.Login(), to, edited}, ", ")})
		w.Watcher.Resolve("*/load", "bo", "")
		w.Settle()
		for address, job := range map[string]string{data: "data-a/load", ana: "data-a/load", ops: "etl/load"} {
			w.wantSubjects(address, "❌ Job failed: "+job+" (prod)", "Re: ❌ Job failed: "+job+" (prod)")
		}
	})
}

func TestNewRecipientsHearOfTheNextFailureAtOnce(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Block: teams}, func(w *world) {
		cron := w.CronJob("shop/cron")
		for _, address := range []string{ana, ana, bo} {
			cron.Hints.Email = address
			cron.Run(event.JobFailed)
		}
		w.Settle()
		if first, second := len(w.server.Mailbox(ana)), len(w.server.Mailbox(bo)); first != 1 || second != 1 {
			w.Errorf("they have %d and %d mails", first, second)
		}
	})
}

func TestAMailThatNoneOfATeamCanGetGoesToTheSinksOwn(t *testing.T) {
	t.Parallel()
	for code, wantsFallback := range map[int]bool{550: true, 450: false} {
		simulate(t, sinksim.Sink{Block: teams}, func(w *world) {
			end := w.server.Inject(mailserver.Faults{Recipient: func(address string) error {
				if address == ana {
					return mailserver.Reply(code, "no")
				}
				return nil
			}})
			w.Tell(sinksim.About("shop/a", event.JobFailed), event.Hints{Email: ana})
			w.Tell(sinksim.About("data-a/b", event.JobFailed))
			time.Sleep(5 * time.Minute)
			w.wantSubjects(data, "❌ Job failed: data-a/b (prod)")
			end()
			w.Settle()
			mails := w.server.Mailbox(ops)
			if hasFallenBack := len(mails) == 1 && strings.Contains(mails[0].Text, "This was meant for "+ana); hasFallenBack != wantsFallback || len(mails)+len(w.server.Mailbox(ana)) != 1 {
				w.Errorf("after a %d, the sink's own recipients have %+v", code, mails)
			}
		})
	}
}

func TestTeamsKeepToTheMailboxsLimitTogetherAndNoAnnotationCrowdsOneOut(t *testing.T) {
	t.Parallel()
	entries := []string{"{namespaces: [noisy], allowDomains: [example.com]}"}
	for i := range 40 {
		entries = append(entries, fmt.Sprintf("{namespaces: [team-%d], to: [team-%[1]d@example.com]}", i))
	}
	simulate(t, sinksim.Sink{Block: "teams: [" + strings.Join(entries, ", ") + "]"}, func(w *world) {
		var addresses []string
		for i := range 25 {
			addresses = append(addresses, fmt.Sprintf("noisy-%d@example.com", i))
			w.Tell(sinksim.About(fmt.Sprint("noisy/job-", i), event.JobFailed), event.Hints{Email: addresses[i]})
		}
		time.Sleep(time.Second)
		w.Tell(sinksim.About("team-0/first", event.JobFailed))
		time.Sleep(time.Second)
		w.wantSubjects("team-0@example.com", "❌ Job failed: team-0/first (prod)")
		for i := 1; i < 40; i++ {
			addresses = append(addresses, fmt.Sprintf("team-%d@example.com", i))
			w.Tell(sinksim.About(fmt.Sprintf("team-%d/job", i), event.JobFailed))
		}
		w.Settle()
		var times []time.Time
		for _, address := range addresses {
			for _, m := range w.server.Mailbox(address) {
				times = append(times, m.At)
			}
		}
		slices.SortFunc(times, time.Time.Compare)
		for i := 20; i < len(times); i++ {
			if times[i].Sub(times[i-20]) < time.Minute {
				w.Fatalf("21 mails went out within %s", times[i].Sub(times[i-20]))
			}
		}
		if len(times) != len(addresses) {
			w.Errorf("%d of %d mails have come", len(times), len(addresses))
		}
	})
}

func TestWrongTeamsAreRefused(t *testing.T) {
	t.Parallel()
	refusals := map[string]string{}
	for team, text := range map[string]string{
		`{to: [a@example.com]}`:                              "needs namespaces",
		`{namespaces: ["["], to: [a@example.com]}`:           "malformed pattern",
		`{namespaces: [a]}`:                                  "neither to nor allowDomains",
		`{namespaces: [a], to: [nobody]}`:                    "is not one mail address",
		`{namespaces: [a], allowDomains: ["*.example.com"]}`: "write it whole",
	} {
		refusals[`{server: "mail:25", from: a@example.com, `+to+`, teams: [`+team+`]}`] = text
	}
	testkit.WantRefused(t, email.Kind(), refusals)
}
