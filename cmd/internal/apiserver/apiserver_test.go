package apiserver

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/history"
)

func TestOnlyTheRequestMustArriveInTime(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	usual := requestTimeout
	t.Cleanup(func() { requestTimeout = usual })
	requestTimeout = 2 * time.Second

	path := filepath.Join(t.TempDir(), "config.yaml")
	text := fmt.Sprintf("sinks: [{name: history, history: {sqlite: %q}}]\napi: {listen: \"127.0.0.1:0\", anonymous: true}", path+".db")
	must(os.WriteFile(path, []byte(text), 0o600))
	cfg, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{history.Kind()}})
	must(err)
	must(dispatcher.Close())
	server, err := Start(t.Context(), cfg, history.HandlerOptions{Log: slog.New(slog.DiscardHandler)})
	must(err)
	defer server.Close()

	for request, want := range map[string]string{
		"POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nhalf":      "HTTP/1.1 405 ",
		"GET /api/v1/runs/u?wait=3s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n": "HTTP/1.1 404 ",
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.http.Addr)
		must(err)
		must(conn.SetDeadline(time.Now().Add(time.Minute))) // only ends a test that has failed
		fmt.Fprint(conn, request)
		answer, err := io.ReadAll(conn)
		if err != nil || !strings.HasPrefix(string(answer), want) {
			t.Errorf("%q gives %q (%v), want %s", request, answer, err, want)
		}
		must(conn.Close())
	}
}
