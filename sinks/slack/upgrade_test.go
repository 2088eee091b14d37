package slack_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

// pagesOfFormat2 returns the notes that a daemon with format 2 saved for its Slack sink.
func (w *world) pagesOfFormat2() (pages [][]byte) {
	text, err := os.ReadFile("../../test/e2e/testdata/state-format-2.json")
	w.Must(err)
	var fixture struct {
		Items []struct{ Data map[string][]byte }
	}
	w.Must(json.Unmarshal(text, &fixture))
	for _, secret := range fixture.Items {
		for _, data := range secret.Data {
			unzipper, err := gzip.NewReader(bytes.NewReader(data))
			if err != nil { // it is the manifest, or the like
				continue
			}
			part, err := io.ReadAll(unzipper)
			w.Must(err)
			if rest, found := bytes.CutPrefix(part, []byte(`{"sink":"chat"`)); found {
				rest = bytes.ReplaceAll(rest, []byte("3e8e4e8c-ce02-4b6b-b3ab-3ab13b412456"), []byte("uid-report")) // as the simulated CronJob has it
				pages = append(pages, append([]byte(`{"sink":"it"`), rest...))
			}
		}
	}
	return pages
}

func TestWhatFormat2LeftOpenIsClosedAndUpdated(t *testing.T) {
	t.Parallel()
	simulate(t, setup{entry: "alerts: {remindAfter: 1m}"}, func(w *world) {
		w.Stop()
		time.Sleep(time.Until(time.Unix(1798219500, 0))) // just after the fixture was saved
		w.slack.AddMessage("1798219479.000001", "hung")
		w.slack.AddMessage("1798219479.000002", "report")
		w.slack.AddMessage("1798219480.000003", "typo")
		w.slack.AddMessage("1798219486.000005", "retries")
		of := func(name, uid string, eventType event.Type) event.Event {
			e := sinksim.About("fixture/"+name, eventType)
			e.Data.Job.UID = uid
			return e
		}
		// A follow-up and a failure that were still waiting, as that format saved them.
		inFormat2 := func(e event.Event) []byte {
			e.Data.Series, e.Data.Severity = nil, ""
			text, err := json.Marshal(e)
			w.Must(err)
			return text
		}
		moving, failure := inFormat2(of("hung", "a0e19303-a9c2-49ec-962f-e2c7a8038ceb", unstuck)), inFormat2(of("new", "1", failed))
		pending := fmt.Sprintf(`{"sink":"it","events":[{"followUp":true,"event":%s},{"event":%s}]}`, moving, failure)
		w.Lead(append(w.pagesOfFormat2(), []byte(pending)))
		w.want("hung=open report typo retries >!open failed") // it is no longer open
		w.Tell(sinksim.About("fixture/new", succeeded))
		w.settle()
		w.FailOver()

		cron := w.CronJob("fixture/report")
		cron.Failures = 1
		cron.Run(failed) // repeatAfter still holds
		cron.Run(succeeded)
		inSeries := of("retries", "5061cb2a-a5d9-40eb-9282-3e9e2475b5b5", succeeded)
		inSeries.Data.Series = &event.Series{Kind: event.SeriesHook, Name: "another-name"}
		w.Tell(inSeries)
		w.want("hung=open report=recovered typo retries=more >!open failed=succeeded >!succeeded >failed >!recovered >!more") // it is in the old series no more
		if update := w.settle()[1].Update; update == nil || !strings.Contains(update.Shown(), "Was: fixture/report-1 failed") {
			w.Errorf("the first message became:\n%+v", update)
		}
	})
}
