package smoke

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/test/standin/teamsapi"
)

func TestAFailureReachesTeamsMailAndAWebhookWithABody(t *testing.T) {
	e := harness.New(t)
	teams, shaped, mail := teamsapi.Start(), teamsapi.Start(), mailserver.Start(t, mailserver.StartTLS, time.Now)
	e.Cleanup(teams.Close)
	e.Cleanup(shaped.Close)
	const card = `{"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": {"type": "AdaptiveCard",
		"version": "1.2", "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": {{json .Title}} }]}]}}]}`
	e.Sinks = append(e.Sinks,
		fmt.Sprintf("{name: office, msteams: {webhookURL: %q}}", teams.WebhookURL),
		fmt.Sprintf("{name: mail, email: {%s, to: [ops@example.com]}}", mail.Login()),
		fmt.Sprintf("{name: shaped, alerts: {}, webhook: {url: %q, body: %q}}", shaped.WebhookURL, card))
	e.WantResult(e.Exec("check", "--config", e.WriteConfig(), "--send"), 0, "sink office: ok", "sink mail: ok", "sink shaped: ok")

	d := e.Start()
	e.Create(jobs.Real(e.Namespace, "migrate", "3"))
	e.Must(d.Until(e.Context(), "the failure", func() error {
		counts := [...]int{len(teams.Cards()), len(shaped.Cards()), len(mail.Mailbox("ops@example.com"))}
		return await.That(counts == [...]int{2, 2, 2}, "they have %v, with the test", counts)
	}))
	title := "❌ Job failed: " + e.Namespace + "/migrate"
	for _, text := range []string{teams.Cards()[1].Text, shaped.Cards()[1].Text, mail.Mailbox("ops@example.com")[1].Subject} {
		if !strings.HasPrefix(text, title) {
			e.Errorf("got %q, want %q", text, title)
		}
	}
	e.WantResult(e.ExecAsAdmin("check", "--config", e.WriteConfig(), "--job", e.Namespace+"/migrate"), 0,
		"sink mail: would be sent to ops@example.com", `"subject": "`+title, "payload for office", "payload for shaped")
}
