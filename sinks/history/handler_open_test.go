package history

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAWaitEndsWithTheVerdict(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	s.get(404, "data", "runs/ingest?wait=10ms")
	// Neither the Job nor its namespace is known yet.
	answer, outsider := s.startWait("data", "ingest"), s.startWait("billing", "ingest")
	job := jobIn("data-eu", "ingest")
	s.write(job.Event(event.JobStarted))
	if got := decode[listed](s, s.get(200, "data", "runs/ingest?wait=150ms")); got.Job.Outcome != event.OutcomeUnfinished {
		t.Errorf("at the timeout it is %+v", got)
	}
	s.write(job.Event(event.JobFailed))
	for _, got := range []reply{s.want(200, "runs/ingest", <-answer), s.get(200, "data", "runs/ingest?wait=10m")} {
		if run := decode[listed](s, got); run.Job.Outcome != event.OutcomeFailed {
			t.Errorf("the wait gave %+v", run)
		}
	}
	// Had the verdict ended the wait of a caller that may not see it, this would be a 404.
	stream := s.follow("all", "", "")
	s.must(s.handler.Close())
	s.want(503, "runs/ingest", <-outsider)
	stream.expectEnd()
}

func TestAStreamHasOnlyWhatIsNewAndTheCallersOwn(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	s.write(failed("billing", "old"))
	all, billing, data := s.follow("all", "", ""), s.follow("billing", "", ""), s.follow("data", "", "")
	filtered, replay := s.follow("all", "namespace=hr&type=job.failed", ""), s.follow("billing", "since=2001-01-01", "")
	s.write(jobIn("hr", "a").Event(event.JobStarted), failed("data-eu", "b"), failed("billing", "c"))
	s.write(failed("hr", "d"), failed("data-us", "e"), failed("billing", "f"))
	all.expect("hr/a data-eu/b billing/c hr/d data-us/e billing/f")
	billing.expect("billing/c billing/f")
	data.expect("data-eu/b data-us/e")
	filtered.expect("hr/d")
	replay.expect("billing/old")
	// These events are an hour old, as if the reader had been away for that long.
	s.follow("billing", "since=5m", replay.lastID).expect("billing/c billing/f")
	replay.expect("billing/c billing/f")
}

func TestAReplayThatIsCutOffBeforeItsFirstEventResumesWithNoGap(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	s.write(failed("billing", "old"))
	first := s.follow("billing", "since=5m", "")
	if first.lastID == "" {
		t.Fatal("the stream did not say where it starts")
	}
	// This event is an hour old, as if the reader had been away for that long.
	s.write(failed("billing", "missed"))
	s.follow("billing", "since=5m", first.lastID).expect("billing/missed")
}

func TestStreamsThatShareAQueryKeepTheirOwnEvents(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	want := map[*streamReader]string{}
	for range 5 {
		want[s.follow("all", "", "")] = "hr/a billing/b hr/c billing/d"
		want[s.follow("billing", "", "")] = "billing/b billing/d"
		want[s.follow("all", "name=c", "")] = "hr/c"
		want[s.follow("all", "selector=team", "")] = "billing/d"
		want[s.follow("all", "selector=!team", "")] = "hr/a billing/b hr/c"
	}
	labelled := jobIn("billing", "d")
	labelled.Labels = map[string]string{"team": "x"}
	s.write(failed("hr", "a"), failed("billing", "b"))
	want[s.follow("all", "", "")] = "hr/c billing/d"
	s.write(failed("hr", "c"), labelled.Event(event.JobFailed))
	for stream, subjects := range want {
		stream.expect(subjects)
	}
}

func TestAFlushLongAfterAWriteIsNoStall(t *testing.T) {
	t.Parallel()
	s := &served{T: t, server: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		out := &impatientWriter{w}
		fmt.Fprint(out, "late")
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(-time.Hour))
		_ = http.NewResponseController(out).Flush()
	}))}
	defer s.server.Close()
	if got := s.fetch(http.MethodGet, "", "/"); got.body != "late" {
		t.Errorf("got %+v", got)
	}
}

func TestAStreamResumesWithNoGapAndNoRepeat(t *testing.T) {
	t.Parallel()
	const clusters, each = 3, 20
	s := serve(t, usualAccess)
	stream := s.follow("data", "", "")
	var writers sync.WaitGroup
	defer writers.Wait()
	for cluster := range clusters {
		writers.Go(func() {
			for i := range each {
				// Each namespace is new to the token's pattern.
				job := jobIn(fmt.Sprintf("data-%d-%d", cluster, i), fmt.Sprintf("job-%d-%d", cluster, i))
				job.Cluster = fmt.Sprint("cluster-", cluster)
				if err := s.writer.Write(t.Context(), []event.Event{job.Event(event.JobFailed)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	var got []string
	for _, count := range []int{0, 1, 9, clusters*each - 10} {
		got = append(got, stream.next(count)...)
		s.must(s.handler.Close())
		s.start(usualAccess)
		stream = s.follow("data", "", stream.lastID)
	}
	s.write(failed("data-eu", "last"))
	stream.expect("data-eu/last")
	// A replay is longer than one batch.
	s.follow("all", "since=2001-01-01", "").expect(strings.Join(got, " ") + " data-eu/last")
	if distinct := slices.Compact(slices.Sorted(slices.Values(got))); len(distinct) != clusters*each {
		t.Errorf("got %d distinct events: %q", len(distinct), got)
	}
}

func TestARevokedTokenLosesItsWaitsAndStreams(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "token")
	inFile := "tokens: [{name: all, token: all, namespaces: ['*']}, {name: file, namespaces: [billing], tokenFile: " + file + "}"
	writeToken := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	writeToken("first\r\n")
	s := serve(t, inFile+", {name: gone, token: gone, namespaces: [billing]}, {name: narrowed, token: narrowed, namespaces: [billing, hr]}]")
	first, gone, narrowed := s.follow("first", "", ""), s.follow("gone", "", ""), s.follow("narrowed", "", "")
	wait := s.startWait("gone", "never")

	s.must(s.handler.Configure(s.config(inFile + ", {name: narrowed, token: narrowed, namespaces: [billing]}]")))
	s.get(401, "gone", "runs")
	s.write(failed("hr", "a"), failed("billing", "b"))
	gone.expectEnd()
	narrowed.expect("billing/b")
	first.expect("billing/b")

	writeToken("second")
	first.expectEnd()
	s.want(401, "runs/never", <-wait)
	second := s.follow("second", "", "")
	s.must(os.Remove(file))
	second.expectEnd()
}

func TestOpenRequestsAreLimitedForEachCallerAndInAll(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	var release func()
	keepOpen := func(token string, count int) {
		caller, err := s.handler.site.Load().gate.Authenticate(t.Context(), token)
		s.must(err)
		for range count {
			_, release, err = caller.KeepOpen(t.Context())
			s.must(err)
		}
	}
	keepOpen("billing", auth.MaxOpenPerCaller)
	s.get(429, "billing", "runs/u?wait=10m")
	s.get(429, "billing", "events", "Accept", "text/event-stream")
	s.get(200, "billing", "runs")
	s.get(404, "all", "runs/u?wait=1ms")
	keepOpen("data", auth.MaxOpen-auth.MaxOpenPerCaller)
	s.get(429, "all", "runs/u?wait=10m")
	release()
	s.follow("all", "", "").body.Close()
	s.awaitOpen(auth.MaxOpen - 1)
}

// It is not parallel, because it changes stallTimeout.
func TestAReaderThatStallsIsCutOff(t *testing.T) {
	usual := stallTimeout
	t.Cleanup(func() { stallTimeout = usual })
	stallTimeout = time.Second
	s := serve(t, usualAccess)
	// With the usual buffers, the kernel would take megabytes on the reader's behalf.
	s.server = httptest.NewUnstartedServer(s.handler)
	s.server.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10) }
	s.server.Start()
	t.Cleanup(s.server.Close)

	stalled, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.server.Listener.Addr().String())
	s.must(err)
	defer stalled.Close()
	fmt.Fprint(stalled, "GET /api/v1/events?since=2001-01-01 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer all\r\nAccept: text/event-stream\r\n\r\n")
	s.awaitOpen(1)
	reading := s.follow("all", "", "")
	for i := range 8 {
		large := failed("billing", fmt.Sprint("job-", i))
		large.Data.Message = strings.Repeat("x", 100<<10)
		s.write(large)
		reading.expect(large.Subject)
	}
	s.awaitOpen(1)
	// The reader that keeps up has been idle for longer than the timeout, or soon will have.
	s.write(failed("billing", "later"))
	reading.expect("billing/later")
}
