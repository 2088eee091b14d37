package historyreport_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/historyreport"
)

// The test of the command has a real history. This one has the answers that it cannot bring about at will.
func TestRecallTrustsNoHistoryThatMayLackTheLatestRun(t *testing.T) {
	run := func(cluster, uid, outcome string) string {
		return fmt.Sprintf(`{"cluster":%q,"job":{"namespace":"ns","name":"a","uid":%q,"outcome":%q}}`, cluster, uid, outcome)
	}
	notice := func(cluster, reason string) string {
		return fmt.Sprintf(`{"cluster":%q,"reason":%q,"message":%[2]q}`, cluster, reason)
	}
	old := run("prod", "old", "succeeded")
	for name, c := range map[string]struct{ notices, runs, want string }{
		"in step":                   {"", old, "job.succeeded"},
		"another cluster is silent": {notice("test", "Silent"), old, "job.succeeded"},
		"series are shared":         {notice("prod", "SharedSeries"), old, "job.succeeded"},
		"silent":                    {notice("prod", "Silent"), old, "Silent, job.failed"},
		"an install is silent":      {notice("prod", "InstallSilent"), old, "InstallSilent, job.failed"},
		"dead letters":              {notice("prod", "DeadLetters"), old, "DeadLetters, job.failed"},
		"behind, and without a run": {notice("prod", "Behind"), "", "Behind, job.failed"},
		"no cluster is named":       {notice("", "Behind"), old, "Behind, job.failed"},
		"unfinished":                {"", run("prod", "new", "unfinished") + "," + old, "yet to record its end, job.failed"},
		"two clusters":              {"", old + "," + run("test", "other", "failed"), "say which with --cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var hasCaughtUp atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if hasCaughtUp.Load() {
					fmt.Fprintf(w, `{"items":[%s]}`, run("prod", "new", "failed"))
				} else {
					fmt.Fprintf(w, `{"items":[%s],"notices":[%s]}`, c.runs, c.notices)
				}
			}))
			defer server.Close()
			var got string
			query := historyreport.Query{Server: server.URL, Filters: url.Values{}}
			verdict, err := query.Recall(t.Context(), historyreport.Gone{Kind: "Job", Namespace: "ns", Name: "a", At: time.Now()}, func(why string) {
				got = why + ", "
				hasCaughtUp.Store(true)
			})
			if verdict != nil {
				got += verdict.Type.Short()
			} else {
				got += fmt.Sprint(err)
			}
			if !strings.HasSuffix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
