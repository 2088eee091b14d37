package email_test

import (
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/mailserver"
)

func TestBothPartsOfMailsAndDigestsLinkToThePage(t *testing.T) {
	t.Parallel()
	for overview, partOf := range map[string]func(mailserver.Mail) string{
		"Overview: https://tools.example.com/batch/":              func(m mailserver.Mail) string { return m.Text },
		`<a href="https://tools.example.com/batch/">Overview</a>`: func(m mailserver.Mail) string { return m.HTML },
	} {
		simulate(t, sinksim.Sink{}, func(w *world) {
			received := func() (text string) {
				for _, m := range w.server.Mailbox(ops) {
					text += partOf(m)
				}
				return text
			}
			w.WantLinksToThePage(received)
			if !strings.Contains(received(), overview) {
				w.Errorf("no digest has %s", overview)
			}
		})
	}
}
