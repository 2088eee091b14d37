package email_test

import (
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/email"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/watcher/event"
)

func refusesContent(reply string) mailserver.Faults {
	var code int
	_, _ = fmt.Sscan(reply, &code)
	return mailserver.Faults{Content: func(mailserver.Mail) error { return mailserver.Reply(code, reply[len("554 "):]) }}
}

const unverified = "554 Message rejected: Email address is not verified. The following identities failed the check in region EU-WEST-1: jobs@example.com"

func TestARefusalAfterTheContentIsADeadLetterUnlessItIsAboutTheSender(t *testing.T) {
	t.Parallel()
	s := mailserver.Start(t, mailserver.NoTLS, time.Now)
	for class, replies := range map[string][]string{
		"fix_setup": {
			unverified,
			"554 Access denied: User `arn:aws:iam::1:user/a' is not authorized to perform `ses:SendRawEmail' on resource `arn:aws:ses:eu-west-1:1:identity/example.com'",
			"554 Message rejected: Sending paused for this account.",
			"554 5.2.252 SendAsDenied; a@example.com not allowed to send as jobs@example.com",
			"554 5.2.0 STOREDRV.Submission.Exception:SendAsDeniedException.MapiExceptionSendAsDenied; Failed to process message",
			"554 5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException.MapiExceptionShutoffQuotaExceeded",
			"550 5.7.60 SMTP; Client does not have permissions to send as this sender",
			"550 5.1.8 Access denied, bad outbound sender",
			"550 5.4.5 Daily user sending limit exceeded.",
		},
		"rejected": {
			"554 Message rejected: Message contains a virus.",
			"554 Transaction failed: Illegal header",
			"554 5.7.1 Message rejected as spam",
			"554 5.6.0 STOREDRV.Submission.Exception:CorruptDataException",
			"554 5.7.606 Content refused, see rule 5.7.60",
			"552 5.3.4 Message is too long.",
		},
	} {
		for _, reply := range replies {
			s.Inject(refusesContent(reply))
			wantOutcome(t, s.Login(), class+": the server refused the mail: "+reply)
		}
	}
}

// go-smtp cannot refuse the command itself, so this server is a script.
func TestARefusalBeforeTheContentIsNoDeadLetter(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		lines := textproto.NewConn(conn)
		for reply := "220 ready"; lines.PrintfLine("%s", reply) == nil; {
			command, err := lines.ReadLine()
			if err != nil {
				return
			}
			reply = map[bool]string{true: "554 5.7.1 relay access denied", false: "250 ok"}[command == "DATA"]
		}
	}()
	wantOutcome(t, fmt.Sprintf("server: %q, tlsMode: none, from: jobs@example.com", listener.Addr()), "fix_setup: the server refused the mail: 554")
}

func TestMailWaitsUntilItsSenderIsVerified(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		end := w.server.Inject(refusesContent(unverified))
		w.CronJob("ns/cron").Run(event.JobFailed)
		end()
		w.Settle()
		w.wantSubjects(ops, failure)
	})
}

func TestTheGreetingNamesTheSendersDomainOrHello(t *testing.T) {
	t.Parallel()
	s := mailserver.Start(t, mailserver.StartTLS, time.Now)
	for key, name := range map[string]string{"": "example.com", ", hello: jobs.example.com": "jobs.example.com"} {
		s.Inject(mailserver.Faults{Hello: func(got string) error {
			if got != name {
				return mailserver.Reply(550, "who is "+got)
			}
			return nil
		}})
		wantOutcome(t, s.Login()+key, "ok")
	}
	wantOutcome(t, s.Login()+", hello: pod", "fix_setup: the server refused the greeting: 504 5.5.2 need a fully qualified name; check hello")
}

// Amazon SES replaces Message-ID, so a mail program has only References to go by.
func TestAThreadHoldsWithoutMessageIDs(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		cron := w.CronJob("ns/cron")
		cron.Run(event.JobFailed)
		w.CronJob("ns/other").Run(event.JobFailed)
		cron.Run(event.JobSucceeded)
		w.SkipDays(1)
		cron.Run(event.JobFailed)
		var roots []string
		var threads []int
		for _, m := range w.server.Mailbox(ops) {
			root, _, _ := strings.Cut(m.Header.Get("References"), " ")
			if root == "" || !slices.Contains(roots, root) {
				roots = append(roots, root)
			}
			threads = append(threads, slices.Index(roots, root))
		}
		if !slices.Equal(threads, []int{0, 1, 0, 2}) {
			w.Errorf("the mails are in the threads %v, of %q", threads, roots)
		}
	})
}

// simulateCrowd has 100 recipients. Its server takes 50 for one mail, as Amazon SES does, and then asks fault, which may be nil.
func simulateCrowd(t *testing.T, fault func(mailserver.Mail) error, scenario func(w *world, crowd []string)) {
	t.Helper()
	var crowd []string
	for i := range 100 {
		crowd = append(crowd, fmt.Sprintf("r%02d@example.com", i))
	}
	clock := &sinksim.Clock{}
	server := mailserver.Start(t, mailserver.NoTLS, clock.Now)
	server.Inject(mailserver.Faults{Content: func(m mailserver.Mail) error {
		named, err := m.Header.AddressList("To")
		if err != nil || max(len(named), len(m.Recipients)) > 50 {
			return errors.Join(err, mailserver.Reply(554, "Transaction failed: Recipient count exceeds 50."))
		}
		if fault != nil {
			return fault(m)
		}
		return nil
	}})
	sink := sinksim.Sink{Kind: email.Kind(), Block: fmt.Sprintf("%s, to: [%s]", server.Login(), strings.Join(crowd, ", "))}
	sinksim.Run(t, sink, clock, func(w *sinksim.World) { scenario(&world{w, server}, crowd) })
}

func TestAHundredRecipientsGetAMailOnceThoughHalfMustWait(t *testing.T) {
	t.Parallel()
	throttled := 0 // mails come one at a time
	simulateCrowd(t, func(m mailserver.Mail) error {
		if m.Recipients[0] != "r00@example.com" && throttled < 2 {
			throttled++
			return mailserver.Reply(454, "Throttling failure: Maximum sending rate exceeded")
		}
		return nil
	}, func(w *world, crowd []string) {
		w.CronJob("ns/cron").Run(event.JobFailed)
		w.Settle()
		for _, address := range crowd {
			w.wantSubjects(address, failure)
		}
	})
}

func TestFiftyRefusedRecipientsSilenceNoOther(t *testing.T) {
	t.Parallel()
	simulateCrowd(t, nil, func(w *world, crowd []string) {
		w.server.Inject(refuses(550, crowd[:50]...))
		w.CronJob("ns/cron").Run(event.JobFailed)
		w.wantSubjects(crowd[99], failure)
	})
}
