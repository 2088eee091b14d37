package webhook_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/sinktest"
	"github.com/jobherald/jobherald/sinks/webhook"
)

func newSecret() string { return "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())) }

// fault answers a request in the endpoint's place, and reports whether it did.
type fault func(w http.ResponseWriter, r *http.Request, body []byte) bool

// endpoint takes the requests that are signed with its secret.
type endpoint struct {
	*httptest.Server
	secret string

	mu      sync.Mutex
	fault   fault
	bodies  []string
	request *http.Request
}

func newEndpoint(t *testing.T) *endpoint {
	t.Helper()
	e := &endpoint{secret: newSecret()}
	e.Server = httptest.NewUnstartedServer(e)
	e.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	t.Cleanup(e.Close)
	return e
}

func startEndpoint(t *testing.T) *endpoint {
	t.Helper()
	e := newEndpoint(t)
	e.Start()
	return e
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	e.mu.Lock()
	fault := e.fault
	e.mu.Unlock()
	if fault != nil && fault(w, r, body) {
		return
	}
	if verifier, _ := standardwebhooks.NewWebhook(e.secret); verifier.Verify(body, r.Header) != nil {
		http.Error(w, fmt.Sprint(r.Header, r.URL), http.StatusUnauthorized)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.bodies, e.request = append(e.bodies, string(body)), r
}

func (e *endpoint) inject(f fault) (end func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fault = f
	return func() { e.inject(nil) }
}

func (e *endpoint) answer(status int, header http.Header) {
	e.inject(func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
		if r.URL.Path == "/" { // where a redirect leads, all is well
			maps.Copy(w.Header(), header)
			w.WriteHeader(status)
		}
		return true
	})
}

func (e *endpoint) received() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.bodies)
}

func (e *endpoint) sink(t *testing.T, more string) testkit.Sink {
	t.Helper()
	return testkit.Load(t, webhook.Kind(), fmt.Sprintf("{url: %q, secret: %q, %s}", e.URL, e.secret, more))
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		t.Helper()
		e, token := startEndpoint(t), rand.Text()
		secretFile := testkit.File(t, e.secret)
		return sinktest.Target{
			Kind:     webhook.Kind(),
			Settings: fmt.Sprintf("{url: %q, secretFile: %q, headers: {Authorization: Bearer %s}, timeout: 3s}", e.URL+"/"+token, secretFile, token),
			Secrets:  []string{token, e.secret},
			Received: e.received,
			Outage: func() func() {
				return e.inject(func(http.ResponseWriter, *http.Request, []byte) bool { panic(http.ErrAbortHandler) })
			},
			Hang: func() func() {
				return e.inject(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool { <-r.Context().Done(); return true })
			},
			WrongCredential: func() func() {
				testkit.Must(t, os.WriteFile(secretFile, []byte(newSecret()), 0o600))
				return func() { testkit.Must(t, os.WriteFile(secretFile, []byte(e.secret), 0o600)) }
			},
			Refuse: func() func() {
				return e.inject(func(w http.ResponseWriter, r *http.Request, body []byte) bool {
					refused := bytes.Contains(body, []byte(sinktest.RefusedJob))
					if refused {
						http.Error(w, fmt.Sprint(r.Header, r.URL), http.StatusBadRequest)
					}
					return refused
				})
			},
		}
	})
}

func TestStatusCodes(t *testing.T) {
	e := startEndpoint(t)
	sink := e.sink(t, "")
	for class, statuses := range map[sinks.Class][]int{
		sinks.TryLater: {408, 425, 429, 500, 502, 503, 504},
		sinks.FixSetup: {301, 302, 303, 307, 308, 401, 403, 404, 405, 410, 415},
		sinks.Rejected: {400, 409, 413, 422},
	} {
		for _, status := range statuses {
			e.answer(status, http.Header{"Location": {"/elsewhere"}})
			sink.WantFailure(testkit.Sample("a"), class, fmt.Sprint("HTTP ", status))
		}
	}
	for _, status := range []int{200, 201, 202, 204} {
		e.answer(status, nil)
		sink.WantDelivered(testkit.Sample("a"))
	}
}

func TestRetryAfter(t *testing.T) {
	e := startEndpoint(t)
	sink := e.sink(t, "")
	for value, want := range map[string]time.Duration{
		"7200": 2 * time.Hour, time.Now().Add(3 * time.Hour).UTC().Format(http.TimeFormat): 3 * time.Hour, "-5": 0, "soon": 0,
	} {
		e.answer(http.StatusTooManyRequests, http.Header{"Retry-After": {value}})
		if got := sink.Send(testkit.Sample("a")).RetryAfter; got.Round(time.Hour) != want {
			t.Errorf("Retry-After: %s gave %s, want %s", value, got, want)
		}
	}
}

func TestWhileRotatingEitherKeyVerifies(t *testing.T) {
	e, other := startEndpoint(t), newSecret()
	for _, secrets := range []string{
		fmt.Sprintf("secret: [%q, %q]", e.secret, other),
		fmt.Sprintf("secret: [%q, %q]", other, e.secret),
		fmt.Sprintf("secretFile: %q", testkit.File(t, other+"\r\n"+e.secret+"\r\n")),
	} {
		testkit.Load(t, webhook.Kind(), fmt.Sprintf("{url: %q, %s}", e.URL, secrets)).WantDelivered(testkit.Sample("a"))
	}
}

func TestHeaders(t *testing.T) {
	e, sample := startEndpoint(t), testkit.Sample("a")
	e.sink(t, fmt.Sprintf("headers: {x-team: billing, Host: tracker.example.com}, headersFile: {Authorization: %q}",
		testkit.File(t, "Bearer abc\n"))).WantDelivered(sample)
	header := e.request.Header
	got := []string{header.Get("X-Team"), e.request.Host, header.Get("Authorization"), header.Get("Content-Type"), header.Get("webhook-id")}
	if want := []string{"billing", "tracker.example.com", "Bearer abc", "application/cloudevents+json", sample.ID}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMutualTLSWithFilesThatChange(t *testing.T) {
	server, client, stranger := testkit.NewIdentity(t), testkit.NewIdentity(t), testkit.NewIdentity(t)
	e := newEndpoint(t)
	e.TLS = server.Serving(client)
	e.StartTLS()

	e.sink(t, client.Settings(server)).WantDelivered(testkit.Sample("a"))
	if e.sink(t, stranger.Settings(server)).Send(testkit.Sample("a")) == nil {
		t.Error("a stranger's certificate was let in")
	}
	sink := e.sink(t, client.Settings(stranger))
	sink.WantFailure(testkit.Sample("a"), sinks.FixSetup, "check tls.caFile")
	testkit.Must(t, os.Rename(server.CertFile, stranger.CertFile))
	sink.WantDelivered(testkit.Sample("a"))
}

func TestASecretThatALibrarysErrorQuotesIsMasked(t *testing.T) {
	e := startEndpoint(t)
	e.inject(func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(conn, "%s\r\n", r.Header.Get("Authorization")) // no HTTP, so net/http quotes it
			conn.Close()
		}
		return true
	})
	e.sink(t, "headers: {Authorization: Bearer hidden-token}").WantFailure(testkit.Sample("a"), sinks.TryLater, `"<secret>"`)
}

func TestBadSettings(t *testing.T) {
	testkit.WantRefused(t, webhook.Kind(), map[string]string{
		`{}`:                                                  "webhook.url: is missing",
		`https://example.com/hidden`:                          `must hold "key: value" settings`,
		`{url: example.com/hidden}`:                           "is no HTTP address",
		`{url: "http://a", secret: hidden}`:                   `must be "whsec_" and then base64`,
		`{url: "http://a", secret: whsec_!}`:                  `must be "whsec_" and then base64`,
		`{url: "http://a", timeout: 0s}`:                      "must be more than 0s",
		`{url: "http://a", headers: {Webhook-ID: a}}`:         "sets Webhook-Id itself",
		`{url: "http://a", headers: {A: "hidden\nB: c"}}`:     "line break",
		`{url: "http://a", headers: {A: "${NOT_SET}"}}`:       "NOT_SET is not set",
		`{url: "http://a", headers: {A: }}`:                   "A has no value",
		`{url: "http://a", headers: {Authorization:hidden}}`:  "put a space after its colon",
		`{url: "http://a", tls: {certFile: /a}}`:              "certFile and keyFile go together",
		`{url: "http://a", tls: {caFile: /no/such/file.pem}}`: "/no/such/file.pem",
	})
}
