package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestAConfigThatIsCutShortLosesNothingEvenThroughAFailover(t *testing.T) {
	e := harness.New(t)
	second := e.NewReceiver()
	whole := []string{e.Hook.Sink("hook"), second.Sink("second")}
	e.Sinks = whole
	m := mountConfig(e)
	leader, follower := m.start(), m.start()

	e.Must(os.WriteFile(m.path(), []byte("cluster: test\nsinks:\n"), 0o600))
	e.AwaitMetric(leader, failedReloads, 1)

	e.Sinks = whole[:1]
	m.swap()
	e.AwaitLog(leader, "the sink has left the config")
	e.AwaitLog(follower, "the sink has left the config")
	e.CreateForeign("before", jobs.FailedNow())
	e.AwaitMetric(leader, `jobherald_removed_sink_events{sink="second"}`, 2)
	e.Must(leader.Terminate())
	e.CreateForeign("after", jobs.FailedNow())
	e.AwaitMetric(follower, `jobherald_removed_sink_events{sink="second"}`, 4)

	e.Sinks = whole
	m.swap()
	want := harness.EventsByJob{"before": "started failed", "after": "started failed"}
	e.AwaitEvents(second, want)
	e.WantEvents(second.Events(), want)
}

func TestALongRetryAfterIsShownAndLifted(t *testing.T) {
	e := harness.New(t)
	target, err := url.Parse(e.Hook.URL)
	e.Must(err)
	var limited atomic.Bool
	limited.Store(true)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !limited.Load() {
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "86400")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	e.Cleanup(gate.Close)
	urlFile := e.WriteFile(gate.URL)
	e.Sinks = []string{fmt.Sprintf("{name: hook, webhook: {urlFile: %q, secret: %q}}", urlFile, e.Hook.Secret)}
	d := e.Start()
	e.WantResult(e.ExecAsAdmin("status", "--check"), 0, "ok")
	isPaused := func(r harness.Status) bool { return !r.Sink("hook").PausedUntil.IsZero() }

	e.CreateForeign("first", jobs.FailedNow())
	e.AwaitSaved(isPaused)
	e.WantResult(e.ExecAsAdmin("status", "--check"), 1, "sink hook: paused by Retry-After", "HTTP 429")
	limited.Store(false)
	e.WantResult(e.ExecAsAdmin("redeliver"), 0, "hook: pause ended")
	e.Expect(d, harness.EventsByJob{"first": "started failed"})

	limited.Store(true)
	e.CreateForeign("second", jobs.FailedNow())
	e.AwaitSaved(isPaused)
	e.Must(os.WriteFile(urlFile, []byte(e.Hook.URL), 0o600))
	e.Expect(d, harness.EventsByJob{"first": "started failed", "second": "started failed"})

	e.Must(d.Terminate())
	e.WantResult(e.ExecAsAdmin("status", "--check"), 1, "no replica leads")
}
