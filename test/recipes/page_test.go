package recipes

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/jobherald/jobherald/sinks/webhook"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/sinksim"
)

func TestAWebhooksBodyLinksToThePage(t *testing.T) {
	t.Parallel()
	for body, entry := range map[string]string{`{"url": {{json .URL}}, "runbook": {{json .Runbook}}}`: "", `{"text": {{json .Text}}}`: "alerts: {}"} {
		var received child.Buffer
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&received, r.Body) }))
		t.Cleanup(server.Close)
		server.Config.SetKeepAlivesEnabled(false)
		sink := sinksim.Sink{Kind: webhook.Kind(), Block: fmt.Sprintf("url: %q, body: %q", server.URL, body), Entry: entry}
		sinksim.Run(t, sink, nil, func(w *sinksim.World) { w.WantLinksToThePage(received.String) })
	}
}
