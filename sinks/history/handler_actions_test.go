package history

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/watcher/event"
)

const writerAccess = `externalURL: "https://jobs.example.com", tokens: [{name: all, token: all, namespaces: ["*"], write: true}]`

func (s *served) post(path, body string, headers ...string) reply {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.server.URL+path, strings.NewReader(body))
	s.must(err)
	request.Header = http.Header{"Authorization": {"Bearer all"}, "Content-Type": {"application/x-www-form-urlencoded"}} // as curl -d sends it
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.server.Client().Transport.RoundTrip(request)
	s.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text), err}
}

// A handler without a cluster refuses last for that, so 409 shows that a request has passed every other check.
func TestABadActionIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	s := serve(t, writerAccess)
	storetest.WriteAs(t, s.writer, failed("billing", "invoices"), event.StateFailing)
	const alert = "alerts/alert-of-invoices/"
	for _, c := range []struct {
		route, body string
		status      int
		says        string
	}{
		{alert + "ack", ``, 409, "run this there: jobherald alert ack billing/invoices --kind CronJob -n ops"},
		{alert + "resolve", "{}\r\n", 409, "jobherald alert resolve billing/invoices"},
		{alert + "silence", `{"for": "1d", "comment": "` + strings.Repeat("é", 300) + `"}`, 409, "jobherald silence add billing/invoices --for 1d -n ops (and give your comment"},
		{"alerts/other/ack", ``, 404, "this alert has already ended"},
		{alert + "snooze", ``, 404, "no such route"},
		{alert + "ack?comment=a", ``, 400, "comment: there is no such parameter"},
		{alert + "silence", `{}`, 400, "for: say how long"},
		{alert + "silence", `{"for": "0s"}`, 400, "for: say how long"},
		{alert + "silence", `{"for": "2"}`, 400, "without a unit"},
		{alert + "silence", `{"for": 2}`, 400, "may not be a number"},
		{alert + "ack", `{"for": "2h"}`, 400, "for: only a silence"},
		{alert + "ack", `{"coment": "a"}`, 400, "unknown field"},
		{alert + "ack", `comment=a`, 400, "body: write it like"},
		{alert + "ack", `{} {}`, 400, "more follows"},
		{alert + "ack", `{"comment": "` + strings.Repeat("a", 301) + `"}`, 400, "comment: it may have 300 characters"},
		{alert + "ack", `{"comment": "` + strings.Repeat("a", 20_000) + `"}`, 400, "16384 bytes at most"},
	} {
		if got := s.post("/api/v1/"+c.route, c.body); got.status != c.status || !strings.Contains(got.body, c.says) {
			t.Errorf("%s with %.40s gives %d %s, want %d and %q", c.route, c.body, got.status, got.body, c.status, c.says)
		}
	}
	if allowed := s.get(405, "all", alert+"resolve").header.Get("Allow"); allowed != "POST" {
		t.Errorf("an action allows %q", allowed)
	}
}

func TestNoPostIsTakenFromAnotherSite(t *testing.T) {
	t.Parallel()
	s := serve(t, writerAccess)
	paths := []string{"/sign-in", "/sign-out"}
	for _, verb := range []string{"ack", "silence", "resolve"} {
		paths = append(paths, "/alerts/a/"+verb, "/api/v1/alerts/a/"+verb)
	}
	for header, isOwn := range map[[2]string]bool{
		{"Sec-Fetch-Site", "cross-site"}: false, {"Sec-Fetch-Site", "same-site"}: false, {"Origin", "https://example.net"}: false, {"Origin", "null"}: false,
		{"Sec-Fetch-Site", "same-origin"}: true, {"Origin", "https://jobs.example.com"}: true, {"Origin", s.server.URL}: true,
	} {
		for _, path := range paths {
			if got := s.post(path, "token=all", header[:]...); (got.status == http.StatusForbidden) == isOwn || !isOwn && got.header.Get("Set-Cookie") != "" {
				t.Errorf("%s with %s gives %d", path, header, got.status)
			}
		}
	}
}
