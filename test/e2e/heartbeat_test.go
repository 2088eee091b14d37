package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
)

func TestOnlyAHealthyLeaderSendsHeartbeats(t *testing.T) {
	e := newEnv(t)
	var mu sync.Mutex
	beats := map[string]int{}
	monitor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if beats[request.URL.Path]++; strings.Contains(request.URL.Path, "s3cret") {
			http.Redirect(w, request, "/login", http.StatusFound)
		}
	}))
	defer monitor.Close()
	count := func(path string) int {
		mu.Lock()
		defer mu.Unlock()
		return beats[path]
	}
	beatTo := func(in *env, path string) {
		in.more = "heartbeat: {interval: 1s, url: " + monitor.URL + path + "}\n"
	}
	// Another install's beats show that time has passed.
	clock := envOn(t, shared)
	beatTo(clock, "/s3cret")
	ticking := clock.start()
	letThreeBeatsPass := func() {
		from := count("/s3cret")
		e.until("three beats", func() error { return await.That(count("/s3cret") > from+3, "not yet") })
	}

	beatTo(e, "/leader")
	leader := e.start()
	beatTo(e, "/follower")
	e.start()
	e.awaitMetricThat(leader, `jobherald_heartbeats_total{result="ok"}`, func(got float64) bool { return got >= 2 })

	e.must(e.account.Grant(e.ctx, cluster.StateRole, e.account.Namespace, "update"))
	e.foreign("unsaved", running())
	e.awaitMetric(leader, "jobherald_ledger_failing", 1)
	letThreeBeatsPass()
	before := count("/leader")
	letThreeBeatsPass()
	wantEqual(e, "the beats of a leader that cannot save", count("/leader"), before)

	e.must(e.account.Grant(e.ctx, cluster.WatchRole, e.namespace, "jobs"))
	e.awaitMetric(leader, "jobherald_watches_failing", 1)
	e.must(e.account.Grant(e.ctx, cluster.StateRole, e.account.Namespace))
	e.awaitMetric(leader, "jobherald_ledger_failing", 0)
	letThreeBeatsPass()
	wantEqual(e, "the beats of a leader that cannot watch", count("/leader"), before)

	wantEqual(e, "the follower's beats, and redirects followed", count("/follower")+count("/login"), 0)
	wantEqual(e, "the beats that were taken for good", clock.metric(ticking, `jobherald_heartbeats_total{result="ok"}`), 0)
	wantEqual(e, "the warnings", len(ticking.Logged("heartbeat")), 1)
	wantEqual(e, "the address in the log", strings.Contains(ticking.Stderr.String(), "s3cret"), false)
}
