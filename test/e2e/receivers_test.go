package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/internal/repo"
)

func TestReceiverInPythonVerifiesAndHandlesEachEventOnce(t *testing.T) {
	e := harness.New(t)
	secret, port := receiver.NewSecret(), child.FreePort()
	example := e.Spawn([]string{"WEBHOOK_SECRET=" + secret}, "python3", repo.Path("deploy", "examples", "receiver.py"),
		"--port", strconv.Itoa(port), "--database", filepath.Join(e.TempDir(), "handled.db"))
	e.AwaitOutput(example, "Listening")
	target := &url.URL{Scheme: "http", Host: child.Address(port)}

	// The first answer to each event is lost, so the daemon sends it again.
	var answered sync.Map
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if _, isRepeat := answered.LoadOrStore(response.Request.Header.Get("webhook-id"), true); !isRepeat {
			response.StatusCode = http.StatusBadGateway
		}
		return nil
	}
	lossy := httptest.NewServer(proxy)
	defer lossy.Close()
	e.Sinks = []string{fmt.Sprintf("{name: python, webhook: {url: %q, secret: [%q, %q]}}", lossy.URL, receiver.NewSecret(), secret)}
	e.Start()
	e.Delete(e.CreateForeign("once", jobs.StartedNow(), jobs.FailedNow()))
	e.AwaitOutput(example, "jobherald.job.deleted")
	harness.WantEqual(e, "starts handled", strings.Count(example.Stdout.String(), "jobherald.job.started"), 1)
	harness.WantEqual(e, "failures handled", strings.Count(example.Stdout.String(), "jobherald.job.failed Job "+e.Namespace+"/once failed"), 1)

	post := func(key string, at time.Time) int {
		body := []byte(`{"id": "by-hand", "type": "jobherald.check.test", "data": {"summary": "by hand"}}`)
		signer, err := standardwebhooks.NewWebhook(key)
		e.Must(err)
		signature, err := signer.Sign("by-hand", at, body)
		e.Must(err)
		request, err := http.NewRequestWithContext(e.Context(), http.MethodPost, target.String(), bytes.NewReader(body))
		e.Must(err)
		request.Header = http.Header{"Webhook-Id": {"by-hand"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {signature}}
		response, err := http.DefaultClient.Do(request)
		e.Must(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	harness.WantEqual(e, "another key", post(receiver.NewSecret(), time.Now()), http.StatusUnauthorized)
	harness.WantEqual(e, "an old signature", post(secret, time.Now().Add(-time.Hour)), http.StatusUnauthorized)
	harness.WantEqual(e, "a good signature", post(secret, time.Now()), http.StatusNoContent)
}

func TestReceiverInGoHandlesEachEventOnce(t *testing.T) {
	e := harness.New(t)
	program, err := daemon.Install(e.Context(), e.TempDir(), "./watcher/event/example")
	e.Must(err)
	bus := broker.New(e.TempDir())
	e.Must(bus.Start())
	e.Cleanup(bus.Stop)
	e.Sinks = []string{bus.Sink("bus")}
	e.Start()
	job := e.CreateForeign("once", jobs.StartedNow(), jobs.FailedNow())
	var messages []broker.Message
	e.Until("the start and the verdict", func() error {
		messages, err = bus.Read(e.Context())
		return await.That(len(messages) == 2, "%d messages (%v)", len(messages), err)
	})
	example := e.Spawn(nil, program, "-url", bus.URL)
	e.AwaitOutput(example, "job.failed")

	// Without its header, a repeat gets past the stream's own window.
	conn, err := nats.Connect(bus.URL)
	e.Must(err)
	defer conn.Close()
	for _, body := range [][]byte{messages[1].Body, []byte("not an event")} {
		_, err := conn.Request(messages[1].NATSSubject, body, time.Minute)
		e.Must(err)
	}
	e.Delete(job)
	e.AwaitOutput(example, "job.deleted")
	harness.WantEqual(e, "failures handled", strings.Count(example.Stdout.String(), "job.failed Job "+e.Namespace+"/once failed"), 1)
	harness.WantEqual(e, "events handled", strings.Count(example.Stdout.String(), "\n"), 3)
}
