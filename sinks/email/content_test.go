package email_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/watcher/event"
)

func (w *world) postsTo(address string) (posts []sinksim.Post) {
	for _, m := range w.server.Mailbox(address) {
		posts = append(posts, sinksim.Post{At: m.At, Text: m.HTML})
	}
	return posts
}

func TestBothPartsSayWhatFailedAndWhy(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Block: logsLink}, func(w *world) {
		e := sinksim.FailsWith("ns/job", "OOMKilled", 137)
		e.Data.Cause.LogTail = "loaded <rows>\n.\nout of memory"
		preview := w.Explain(event.Notice{Event: e})[0]
		w.Tell(e)
		w.Settle()
		m := w.server.Mailbox(dev)[0]
		for _, want := range []string{
			"Job failed: ns/job", "Look into OOMKilled.", "OOMKilled, exit code 137", e.Data.Cause.LogTail, "kubectl -n ns describe job/job",
			"jobherald alert ack ns/job", "https://logs.example.com/search?namespace=ns&job=job",
		} {
			if !strings.Contains(m.Text, want) || !strings.Contains(m.HTML, html.EscapeString(want)) {
				w.Errorf("want %q in both:\n%s\n%s", want, m.Text, m.HTML)
			}
		}
		if preview.Where != ops+", "+dev || !strings.Contains(string(preview.Payload), m.Subject) {
			w.Errorf("the preview is %s to %s", preview.Payload, preview.Where)
		}
	})
}

func TestEachAlertIsOneThreadThroughRetriesAndFailovers(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{Entry: "alerts: {remindAfter: 10m}"}, func(w *world) {
		var refused sync.Map
		end := w.server.Inject(mailserver.Faults{Content: func(m mailserver.Mail) error {
			refused.Store(m.Header.Get("Message-Id"), true)
			return mailserver.Reply(451, "try again")
		}})
		cron := w.CronJob("ns/cron")
		cron.Run(event.JobFailed)
		w.FailOver()
		end()
		time.Sleep(11 * time.Minute)
		w.FailOver()
		cron.Run(event.JobSucceeded)
		w.SkipDays(1)
		cron.Run(event.JobFailed)
		w.wantSubjects(ops, failure, recovery, recovery, "❌ Job failed: ns/cron-3 (prod)")

		mails, ids := w.server.Mailbox(ops), map[string]bool{}
		first := mails[0].Header.Get("Message-Id")
		for i, m := range mails {
			ids[m.Header.Get("Message-Id")] = true
			if want := []string{"", first, first, ""}[i]; m.Header.Get("In-Reply-To") != want || !strings.HasSuffix(m.Header.Get("References"), want) {
				w.Errorf("mail %d has %q, want it to follow %q", i, m.Header, want)
			}
		}
		refused.Delete(first)
		for other := range refused.Range {
			w.Errorf("an attempt had the ID %s, and the mail %s", other, first)
		}
		if len(ids) != len(mails) {
			w.Errorf("the IDs are %v", ids)
		}
	})
}

func TestAnAcknowledgementIsAReplyInTheAlertsThread(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		cron := w.CronJob("ns/cron")
		cron.Run(event.JobFailed)
		w.Watcher.Acknowledge("ns/cron", "ana", "<b>mine</b>")
		w.Settle()
		cron.Run(event.JobSucceeded)
		w.wantSubjects(ops, failure, "Re: "+failure, "Re: "+failure)
		mails := w.server.Mailbox(ops)
		ack := mails[1]
		if ack.Header.Get("In-Reply-To") != mails[0].Header.Get("Message-Id") || !strings.Contains(ack.HTML, "ana has acknowledged the alert for ns/cron: &lt;b&gt;mine") {
			w.Errorf("the mail has %q and %s", ack.Header, ack.HTML)
		}
	})
}

func TestAStormIsNamedWithinAMinute(t *testing.T) {
	t.Parallel()
	for _, storm := range sinksim.Storms() {
		simulate(t, sinksim.Sink{Block: logsLink}, func(w *world) {
			w.WantAllNamed(storm, func() []sinksim.Post { return w.postsTo(ops) })
			mails := w.server.Mailbox(ops)
			for i, m := range mails {
				if i >= 30 && m.At.Sub(mails[i-30].At) < time.Minute || len(m.HTML) > 100_000 {
					w.Errorf("mail %d is the 31st in a minute, or too long for Gmail with %d bytes", i, len(m.HTML))
				}
			}
			_, name, _ := strings.Cut(sinksim.StormJob(199), "/")
			w.NamedIn(w.postsTo(ops), fmt.Sprintf(`job=%s">Logs</a>`, name))
		})
	}
}

func TestAwkwardTextAddsNoHeaderLinkOrMarkup(t *testing.T) {
	t.Parallel()
	headers := strings.Fields("Auto-Submitted Content-Type Date From In-Reply-To Message-Id Mime-Version References Subject To")
	elements := strings.Fields("html head meta body h2 h3 p pre table tbody tr th td ul li a")
	simulate(t, sinksim.Sink{Block: sinksim.AwkwardLinks}, func(w *world) {
		w.TellAwkward(2, 40)
		mails := w.server.Mailbox(ops)
		for _, m := range mails {
			for name := range m.Header {
				if !slices.Contains(headers, name) || len(m.Header[name]) > 1 {
					w.Errorf("a mail has the header %s: %.200q", name, m.Header[name])
				}
			}
			if len(m.Recipients) != 2 || strings.ContainsAny(m.Subject, "\r\n") || event.PlainText(m.Subject+m.Text) != m.Subject+m.Text {
				w.Errorf("a mail is for %q, or has a control character: %q", m.Recipients, m.Subject)
			}
			page, err := html.Parse(strings.NewReader(m.HTML))
			w.Must(err)
			for node := range page.Descendants() {
				isOurLink := len(node.Attr) == 1 && strings.HasPrefix(node.Attr[0].Val, "https://a.test/")
				if node.Type == html.CommentNode || node.Type == html.ElementNode && (!slices.Contains(elements, node.Data) || node.Data == "a" && !isOurLink) {
					w.Errorf("a mail has <%s %.200s>", node.Data, node.Attr)
				}
			}
		}
		if len(mails) <= 40 {
			w.Errorf("only %d mails", len(mails))
		}
	})
}
