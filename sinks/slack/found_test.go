package slack_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/test/sinksim"
)

func TestAlertsThatWereFoundOpenAreOneDigestBesideTheNews(t *testing.T) {
	t.Parallel()
	simulate(t, setup{}, func(w *world) {
		var backlog []string
		for _, subject := range []string{"data/found-1", "data/news", "data/found-2"} {
			e, err := json.Marshal(sinksim.FailsWith(subject, "Error", 1))
			w.Must(err)
			n, err := json.Marshal(alert.Notification{Action: alert.Open, ID: subject, Key: subject, At: time.Now(), Found: subject != "data/news"})
			w.Must(err)
			backlog = append(backlog, `{"alert":`+string(n)+`,"event":`+string(e)+`}`)
		}
		w.Stop()
		w.Lead([][]byte{[]byte(`{"sink":"it","events":[` + strings.Join(backlog, ",") + `]}`)})
		messages := w.settle()
		digest, news := w.namedIn(messages, "data/found-2").Shown(), w.namedIn(messages, "data/news").Shown()
		if len(messages) != 2 || !strings.Contains(digest, "2 alerts were already open") || !strings.Contains(digest, "data/found-1") || digest == news {
			t.Errorf("got %d messages, with the digest %q", len(messages), digest)
		}
	})
}
