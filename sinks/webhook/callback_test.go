package webhook_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/webhook"
	"github.com/jobherald/jobherald/watcher/event"
)

func forCallback(name, url string) event.Notice {
	return event.Notice{Event: testkit.Sample(name), Hints: event.Hints{Callback: url}}
}

// These URLs are only judged. Nothing is sent.
func TestWhichCallbacksAreAllowed(t *testing.T) {
	sink := testkit.Load(t, webhook.Kind(), `{callbacks: [
		{namespaces: ["bill*"], prefix: "http://api.test:8000/jobs/"}, {namespaces: [billing], prefix: "https://api.test/hooks"},
		{namespaces: [other], prefix: "http://other.test/"}]}`)
	for url, want := range map[string]string{
		"http://api.test:8000/jobs/42":              "",
		"HTTP://API.test:8000/jobs/a%20b/?to=..%2f": "",
		"https://api.test:443/hooks":                "",
		"https://api.test/hooks/1":                  "",

		"":                                      "there is none",
		"http://other.test/":                    "no prefix",
		"https://api.test/hooks-admin":          "no prefix",
		"https://api.test:8000/jobs/42":         "no prefix",
		"http://api.test/jobs/42":               "no prefix",
		"http://api.test.evil.test:8000/jobs/1": "no prefix",
		"http://api.test:8000/Jobs/1":           "no prefix",
		"http://api.test:8000/?hidden=/jobs/":   "no prefix",
		"http://api.test:8000@evil.test/jobs/":  "user or password",
		"http://me:hidden@api.test:8000/jobs/1": "user or password",
		"http://me:1/hidden@api.test/jobs/1":    "no prefix",
		"http://api.test:8000/jobs/../admin":    "segment",
		"http://api.test:8000/jobs/..":          "segment",
		"http://api.test:8000/jobs/./1":         "segment",
		"http://api.test:8000/jobs/..;/admin":   "segment",
		"http://api.test:8000/jobs/..%20/admin": "segment",
		"http://api.test:8000/jobs//admin":      "segment",
		"http://api.test:8000/jobs/%2e%2E/a":    "encoded",
		"http://api.test:8000/jobs/a%2Fb":       "encoded",
		"http://api.test:8000/jobs/a%5cb":       "encoded",
		"http://api.test:8000/jobs/%252e":       "encoded",
		"http://api.test:8000/jobs/..%3F":       "encoded",
		"http://api.test:8000/jobs/..%23":       "encoded",
		"http://api.test:8000/jobs/%c0%af":      "encoded",
		"http://api.test:8000/jobs/%0d%0a":      "encoded",
		`http://api.test:8000/jobs/..\admin`:    "outside ASCII",
		"http://api.test:8000/jobs/1#hidden":    "outside ASCII",
		"https://api.test/hoo\u212as":           "outside ASCII",
		"http://api.test:8000/jobs/\r\nhidden":  "no HTTP address",
		"//api.test:8000/jobs/1":                "no HTTP address",
		"ftp://api.test:8000/jobs/1":            "no HTTP address",
		"http://api.test:73536/jobs/1":          "no valid port",

		"http://api.test:8000/jobs/" + strings.Repeat("a", 9000): "longer than",
	} {
		got := sink.Explain(forCallback("job", url))[0]
		if (got.WhyNot == "") != (want == "") || !strings.Contains(got.WhyNot, want) || strings.Contains(got.WhyNot+got.Where, "hidden") {
			t.Errorf("%.80q: got %+v, want %q and no secret", url, got, want)
		}
	}
}

func TestBadCallbackSettings(t *testing.T) {
	testkit.WantRefused(t, webhook.Kind(), map[string]string{
		`{callbacks: [{prefix: "http://a/"}]}`:                                 "needs namespaces",
		`{callbacks: [{namespaces: [a]}]}`:                                     "is no HTTP address",
		`{callbacks: [{namespaces: ["[a"], prefix: "http://a/"}]}`:             "can match no namespace",
		`{callbacks: [{namespaces: [a], prefix: "http://a/?key=hidden"}]}`:     "has a query",
		`{callbacks: [{namespaces: [a], prefix: "http://me:hidden@a/"}]}`:      "user or password",
		`{callbacks: [{namespaces: [a], prefix: "http://*.svc/"}]}`:            "wildcard",
		`{url: "http://a", callbacks: [{namespaces: a, prefix: "http://a/"}]}`: "url is set too",
	})
}

// launcher answers with the status that ends the path, and records each request.
type launcher struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
	log      strings.Builder
}

func (l *launcher) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(line)
}

func newLauncher(t *testing.T) *launcher {
	t.Helper()
	l := &launcher{}
	l.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.requests = append(l.requests, r.RequestURI)
		w.Header().Set("Location", "/admin/200")
		w.WriteHeader(map[string]int{"200": 200, "307": 307, "404": 404, "410": 410}[r.URL.Path[len(r.URL.Path)-3:]])
	}))
	t.Cleanup(l.Close)
	return l
}

func (l *launcher) config(prefixes ...string) string {
	var text strings.Builder
	for i, prefix := range prefixes {
		fmt.Fprintf(&text, "- {name: s%d, webhook: {callbacks: [{namespaces: [billing], prefix: %q}]}}\n", i, l.URL+prefix)
	}
	return "sinks:\n" + text.String()
}

func TestCallbacksAreCheckedAgainWhenTheyAreSent(t *testing.T) {
	l := newLauncher(t)
	path := testkit.File(t, l.config("/", "/other/"))
	_, d, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{webhook.Kind()}, Log: slog.New(slog.NewTextHandler(l, nil))})
	testkit.Must(t, err)
	for _, target := range []string{"/jobs/200?key=hidden", "/jobs/404?key=hidden", "/jobs/410", "/jobs/307", "/revoked/200", "/jobs/../200?key=hidden"} {
		d.Accept(forCallback("same-name", l.URL+target))
	}
	testkit.Must(t, os.WriteFile(path, []byte(l.config("/jobs/", "/other/")), 0o600))
	_, err = d.Reload(t.Context())
	testkit.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { d.Run(t.Context()) })
	t.Cleanup(running.Wait)

	status := testkit.Status(t, d)[0]
	for deadline := time.Now().Add(time.Minute); status.Pending != 1 || status.LastError == ""; status = testkit.Status(t, d)[0] {
		time.Sleep(5 * time.Millisecond)
		if time.Now().After(deadline) {
			t.Fatalf("the sink stays at %+v", status)
		}
	}
	reasons := fmt.Sprint(status.DeadLetters, status.LastError)
	for _, want := range []string{"HTTP 404", "HTTP 410", "/revoked/200 is under no prefix", "redirects are not followed"} {
		if len(status.DeadLetters) != 3 || !strings.Contains(reasons, want) {
			t.Errorf("want three dead letters, and %q in %s", want, reasons)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	want := []string{"/jobs/200?key=hidden", "/jobs/307", "/jobs/404?key=hidden", "/jobs/410"}
	if got := slices.Compact(slices.Sorted(slices.Values(l.requests))); !slices.Equal(got, want) {
		t.Errorf("the requests were %q, want %q", got, want)
	}
	// Each sink refuses the dot segment, and the second leaves the rest to the first.
	if log := l.log.String(); strings.Count(log, "destination refused") != 2 || strings.Contains(log+reasons, "hidden") {
		t.Errorf("want two refusals and no query in the log:\n%s", log)
	}
}
