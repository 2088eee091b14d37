package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestOnlyAHealthyLeaderSendsHeartbeats(t *testing.T) {
	e := harness.New(t)
	var mu sync.Mutex
	beats := map[string]int{}
	monitor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		beats[request.URL.Path]++
		if strings.Contains(request.URL.Path, "s3cret") {
			http.Redirect(w, request, "/login", http.StatusFound)
		}
	}))
	defer monitor.Close()
	count := func(path string) int {
		mu.Lock()
		defer mu.Unlock()
		return beats[path]
	}
	beatTo := func(in *harness.Env, path string) {
		in.ExtraConfig = "heartbeat: {interval: 1s, url: " + monitor.URL + path + "}\n"
	}
	// Another install's beats show that time has passed.
	clock := harness.NewOn(t, e.Cluster)
	beatTo(clock, "/s3cret")
	ticking := clock.Start()
	letThreeBeatsPass := func() {
		from := count("/s3cret")
		e.Until("three beats", func() error { return await.That(count("/s3cret") > from+3, "not yet") })
	}

	beatTo(e, "/leader")
	leader := e.Start()
	beatTo(e, "/follower")
	e.Start()
	e.AwaitMetricThat(leader, `jobherald_heartbeats_total{result="ok"}`, func(got float64) bool { return got >= 2 })

	e.Must(e.Account.Grant(e.Context(), cluster.StateRole, e.Account.Namespace, "update"))
	e.CreateForeign("unsaved", jobs.StartedNow())
	e.AwaitMetric(leader, "jobherald_ledger_failing", 1)
	letThreeBeatsPass()
	before := count("/leader")
	letThreeBeatsPass()
	harness.WantEqual(e, "the beats of a leader that cannot save", count("/leader"), before)

	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, e.Namespace, "jobs"))
	e.AwaitMetric(leader, "jobherald_watches_failing", 1)
	e.Must(e.Account.Grant(e.Context(), cluster.StateRole, e.Account.Namespace))
	e.AwaitMetric(leader, "jobherald_ledger_failing", 0)
	letThreeBeatsPass()
	harness.WantEqual(e, "the beats of a leader that cannot watch", count("/leader"), before)

	harness.WantEqual(e, "the follower's beats, and redirects followed", count("/follower")+count("/login"), 0)
	harness.WantEqual(e, "the beats that were taken for good", clock.Metric(ticking, `jobherald_heartbeats_total{result="ok"}`), 0)
	harness.WantEqual(e, "the warnings", len(ticking.Logged("heartbeat")), 1)
	harness.WantEqual(e, "the address in the log", strings.Contains(ticking.Stderr.String(), "s3cret"), false)
}
