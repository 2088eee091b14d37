package webhook_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/webhook"
)

func TestAShortSigningKeyIsUsedWithOneWarning(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Webhook-Signature") == "" {
			t.Error("the request is not signed")
		}
	}))
	defer server.Close()
	keyOf := func(bytes int) string { return "whsec_" + base64.StdEncoding.EncodeToString(make([]byte, bytes)) }
	for _, c := range []struct{ atLoad, rotatedTo, warningsAtLoad, warnings int }{{1, 1, 1, 1}, {23, 23, 1, 1}, {24, 24, 0, 0}, {32, 8, 0, 1}} {
		var log strings.Builder
		warnings := func() int { return strings.Count(log.String(), "signing key is short") }
		keyFile := testkit.File(t, keyOf(c.atLoad))
		path := testkit.File(t, fmt.Sprintf("sinks: [{name: it, webhook: {url: %q, secretFile: %q}}]", server.URL, keyFile))
		_, d, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{webhook.Kind()}, Log: slog.New(slog.NewTextHandler(&log, nil))})
		testkit.Must(t, err)
		atLoad := warnings()
		testkit.Must(t, os.WriteFile(keyFile, []byte(keyOf(c.rotatedTo)), 0o600))
		for range 2 {
			failures, err := d.Probe(t.Context(), testkit.Sample("a"))
			if err != nil || len(failures) > 0 {
				t.Fatal(err, failures)
			}
		}
		if atLoad != c.warningsAtLoad || warnings() != c.warnings || strings.Contains(log.String(), keyOf(c.rotatedTo)) {
			t.Errorf("%+v: %d warnings at the load, and then the log is:\n%s", c, atLoad, &log)
		}
		testkit.Must(t, d.Close())
	}
}
