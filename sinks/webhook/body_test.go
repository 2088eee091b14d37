package webhook_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/webhook"
	"github.com/jobherald/jobherald/watcher/event"
)

// The endpoint takes only a body whose signature it can verify.
func TestABodyIsEscapedForItsContentType(t *testing.T) {
	const inert = `a\",\"b\":\"\\ ‹users/all› ＠here [x] (y)\n&`
	for _, c := range []struct{ contentType, body, want string }{
		{"", `{"a": {{json .Message}}}`, `{"a": "` + inert + `"}`},
		{"", `{"a": "<b>{{.Message}}</b>"}`, `{"a": "<b>` + inert + `</b>"}`},
		{"application/vnd.a+json; charset=utf-8", `[{{json .Job.Labels}}, {{.Job.Failed}}, {{json .Cause}}]`, `[{"a":"` + inert + `"}, 0, null]`},
		{"", `["{{head 4 .Summary}}", {{.Summary | tail 4 | json}}, "{{.Alert.Action}}"]`, `["Job…", "…led", "inform"]`},
		{"", `["{{.Cause.Reason}}", {{json .Job.Owner.Name}}, {{json .Name}}]`, `["", "", "job"]`},
		{"text/plain", `> {{.Message}}`, "> a\",\"b\":\"\\ ‹users/all› ＠here [x] (y)\n&"},
		{"application/x-www-form-urlencoded", `a={{tail 3 .Message}}&b={{.Name}}`, "a=%E2%80%A6%0A%26&b=job"},
	} {
		e, sample := startEndpoint(t), testkit.Sample("job")
		sample.Data.Message = "a\",\"b\":\"\\ <\x1b[0musers/all> @here [x](y)\r\n&"
		sample.Data.Job.Labels = map[string]string{"a": sample.Data.Message}
		sink := e.sink(t, fmt.Sprintf("contentType: %q, body: %q", c.contentType, c.body))
		sink.WantDelivered(sample)
		wantType := c.contentType
		if wantType == "" {
			wantType = "application/json"
		}
		if got := e.received(); len(got) != 1 || got[0] != c.want || e.request.Header.Get("Content-Type") != wantType {
			t.Errorf("%s gave %s, want %s as %s", c.body, got, c.want, wantType)
		}
		if preview := sink.Explain(event.Notice{Event: sample})[0].Payload; strings.HasSuffix(wantType, "json") && string(preview) != c.want {
			t.Errorf("the preview is %s, want %s", preview, c.want)
		}
	}
}

func TestAValueWithoutQuotesAddsNothingToTheJSON(t *testing.T) {
	e := startEndpoint(t)
	sink := e.sink(t, `body: '{"ids": [{{.Job.Labels.id}}]}'`)
	for _, value := range []string{"1, 2", "{}", "[]", `"a"`} {
		sample := testkit.Sample("job")
		sample.Data.Job.Labels = map[string]string{"id": value}
		sink.WantFailure(sample, sinks.Rejected, "the body template failed: what it prints is not JSON")
	}
	if got := e.received(); len(got) > 0 {
		t.Errorf("it sent %q", got)
	}
}

func TestATestEventGoesThroughABodyThatNeedsAJob(t *testing.T) {
	startEndpoint(t).sink(t, `body: '"{{.Job.Name}} {{.CronJob.Name}} {{.Series.Name}}"'`).WantDelivered(event.New("id", event.CheckTest, time.Now(), event.Data{}))
}

func TestBadBodies(t *testing.T) {
	const url = `{url: "http://127.0.0.1/hidden", `
	testkit.WantRefused(t, webhook.Kind(), map[string]string{
		url + `body: '{"a": {{json .Synopsis}}}'}`:                        "can't evaluate field Synopsis",
		url + `body: '{"a": {{jsn .Summary}}}'}`:                          `function "jsn" not defined`,
		url + `body: '{{range .Name}}{{end}}'}`:                           "line 1:8: range can't iterate",
		url + `body: '{"a": {{.Summary}}}'}`:                              "is not JSON",
		url + `body: '{"a": "{{json .Summary}}"}'}`:                       "is not JSON",
		url + `body: '<a>{{.Name}}</a>', contentType: text/xml}`:          "can be escaped only for",
		url + `body: '{}', contentType: json}`:                            "must be a media type",
		url + `body: '{}', headers: {content-type: text/plain}}`:          "give Content-Type as contentType",
		`{body: '{}', callbacks: [{namespaces: a, prefix: "http://a/"}]}`: "callbacks get the event as it is",
	})
}
