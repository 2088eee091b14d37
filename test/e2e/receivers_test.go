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
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/internal/repo"
)

func TestReceiverInPythonVerifiesAndHandlesEachEventOnce(t *testing.T) {
	e := newEnv(t)
	secret, port := receiver.NewSecret(), child.FreePort()
	example := e.spawn([]string{"WEBHOOK_SECRET=" + secret}, "python3", repo.Path("deploy", "examples", "receiver.py"),
		"--port", strconv.Itoa(port), "--database", filepath.Join(e.TempDir(), "handled.db"))
	e.awaitOutput(example, "Listening")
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
	e.sinks = []string{fmt.Sprintf("{name: python, webhook: {url: %q, secret: [%q, %q]}}", lossy.URL, receiver.NewSecret(), secret)}
	e.start()
	e.delete(e.foreign("once", running(), failed()))
	e.awaitOutput(example, "jobherald.job.deleted")
	wantEqual(e, "starts handled", strings.Count(example.Stdout.String(), "jobherald.job.started"), 1)
	wantEqual(e, "failures handled", strings.Count(example.Stdout.String(), "jobherald.job.failed Job "+e.namespace+"/once failed"), 1)

	post := func(key string, at time.Time) int {
		body := []byte(`{"id": "by-hand", "type": "jobherald.check.test", "data": {"summary": "by hand"}}`)
		signer, err := standardwebhooks.NewWebhook(key)
		e.must(err)
		signature, err := signer.Sign("by-hand", at, body)
		e.must(err)
		request, err := http.NewRequestWithContext(e.ctx, http.MethodPost, target.String(), bytes.NewReader(body))
		e.must(err)
		request.Header = http.Header{"Webhook-Id": {"by-hand"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {signature}}
		response, err := http.DefaultClient.Do(request)
		e.must(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	wantEqual(e, "another key", post(receiver.NewSecret(), time.Now()), http.StatusUnauthorized)
	wantEqual(e, "an old signature", post(secret, time.Now().Add(-time.Hour)), http.StatusUnauthorized)
	wantEqual(e, "a good signature", post(secret, time.Now()), http.StatusNoContent)
}

func TestReceiverInGoHandlesEachEventOnce(t *testing.T) {
	e := newEnv(t)
	program, err := daemon.Install(e.ctx, e.TempDir(), "./watcher/event/example")
	e.must(err)
	bus := broker.New(e.TempDir())
	e.must(bus.Start())
	e.Cleanup(bus.Stop)
	e.sinks = []string{bus.Sink("bus")}
	e.start()
	job := e.foreign("once", running(), failed())
	var messages []broker.Message
	e.until("the start and the verdict", func() error {
		messages, err = bus.Read(e.ctx)
		return await.That(len(messages) == 2, "%d messages (%v)", len(messages), err)
	})
	example := e.spawn(nil, program, "-url", bus.URL)
	e.awaitOutput(example, "job.failed")

	// Without its header, a repeat gets past the stream's own window.
	conn, err := nats.Connect(bus.URL)
	e.must(err)
	defer conn.Close()
	for _, body := range [][]byte{messages[1].Body, []byte("not an event")} {
		_, err := conn.Request(messages[1].NATSSubject, body, time.Minute)
		e.must(err)
	}
	e.delete(job)
	e.awaitOutput(example, "job.deleted")
	wantEqual(e, "failures handled", strings.Count(example.Stdout.String(), "job.failed Job "+e.namespace+"/once failed"), 1)
	wantEqual(e, "events handled", strings.Count(example.Stdout.String(), "\n"), 3)
}
