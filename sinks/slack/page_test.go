package slack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/watcher/event"
)

func TestMessagesRepliesAndDigestsLinkToThePage(t *testing.T) {
	t.Parallel()
	// With the page's, these are more than one block holds.
	tenLinks := "links: [" + strings.Repeat(`{text: Logs, url: "https://logs.example.com"},`, 10) + "]"
	simulate(t, setup{block: tenLinks}, func(w *world) {
		shown := func() (text string) {
			for _, m := range w.settle() {
				text += fmt.Sprint(m.Blocks)
				for _, block := range m.Blocks {
					text += fmt.Sprint(block.Text)
				}
			}
			return text
		}
		w.WantLinksToThePage(shown)
		backup := w.CronJob("ops/backup")
		backup.Run(event.JobFailed)
		backup.Run(event.JobFailed)
		for _, link := range []string{"batch/|Overview>", "batch/runs/uid-backup-2|Details>"} {
			if !strings.Contains(shown(), link) {
				w.Errorf("there is no link %s", link)
			}
		}
	})
}
