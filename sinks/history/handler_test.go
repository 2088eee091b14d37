package history

import (
	gocmp "cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestEachRouteShowsEachCallerOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	namespaces := map[string]string{"invoices": "billing", "ingest": "data-eu", "payroll": "hr"}
	for name, namespace := range namespaces {
		storetest.WriteAs(t, s.writer, failed(namespace, name), event.StateFailing)
	}
	routes := []string{"runs", "series", "alerts", "events", "runs/payroll", "runs/payroll?wait=1m", "series/hr/payroll", "openapi.json", "nothing"}
	for _, route := range routes {
		for _, token := range []string{"", "wrong", "al", "alll"} {
			for _, accept := range []string{"*/*", "text/event-stream"} {
				if s.get(401, token, route, "Accept", accept).header.Get("WWW-Authenticate") == "" {
					t.Errorf("%s does not say how to authenticate", route)
				}
			}
		}
	}
	s.get(401, "", "runs", "Authorization", "Basic all")
	s.get(200, "", "runs", "Authorization", "bearer  all")

	check := func(token, visible string) {
		absent := s.get(404, token, "runs/no-such-run").body
		for name, namespace := range namespaces {
			isVisible := strings.Contains(visible, name)
			for _, list := range []string{"runs", "series", "alerts", "events"} {
				for _, route := range []string{list, list + "?namespace=" + namespace, list + "?name=" + name} {
					got := s.get(200, token, route).body
					if strings.Contains(got, name) != isVisible || strings.Contains(got, `"next"`) {
						t.Errorf("%q gets from %s: %s", token, route, got)
					}
				}
			}
			for _, route := range []string{"runs/" + name, "runs/" + name + "?wait=10ms", "series/" + namespace + "/" + name} {
				if isVisible {
					s.get(200, token, route)
				} else if got := s.get(404, token, route).body; got != absent {
					t.Errorf("%q can tell %s from what does not exist: %s", token, route, got)
				}
			}
		}
	}
	check("all", "invoices ingest payroll")
	check("billing", "invoices")
	check("data", "ingest")
	s.must(s.handler.Configure(s.config("anonymous: true")))
	check("", "invoices ingest payroll")
}

func TestFiltersAndPages(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	now := time.Now().Truncate(time.Second)
	day := func(n int) time.Time { return now.Add(time.Duration(n-4) * 12 * time.Hour) }
	s.write(
		storetest.Job{Cluster: "eu", Namespace: "a", Series: "backup", Name: "one", CreatedAt: day(1), Labels: map[string]string{"team": "x"}}.Event(event.JobSucceeded),
		storetest.Job{Cluster: "eu", Namespace: "a", Series: "backup", Name: "two", CreatedAt: day(2), Streak: 1}.Event(event.JobFailed),
		storetest.Job{Cluster: "us", Namespace: "b", Series: "report", Name: "three", CreatedAt: day(3)}.Event(event.JobStarted),
	)
	storetest.WriteStatuses(t, s.writer, storetest.Status(storetest.Job{Cluster: "us", Namespace: "b", Series: "report"}.Event(event.JobStarted), event.StateRunning))
	for route, want := range map[string]string{
		"runs":                                  "three two one",
		"runs?namespace=&limit=":                "three two one",
		"runs?cluster=us":                       "three",
		"runs?namespace=a":                      "two one",
		"runs?series=backup":                    "two one",
		"runs?kind=cronjob&namespace=a":         "two one",
		"runs?kind=Job":                         "",
		"runs?name=two":                         "two",
		"runs?outcome=failed,Unfinished":        "three two",
		"runs?outcome=failed&outcome=succeeded": "two one",
		"runs?selector=team%3Dx":                "one",
		"runs?since=30h":                        "three two",
		"runs?since=1h":                         "three",
		"runs?cause=backofflimitexceeded":       "two",
		"runs?until=2001-01-01":                 "",
		"runs?name=%27%20OR%201%3D1--":          "",

		"runs?until=" + day(2).In(time.FixedZone("", 7200)).Format(time.RFC3339): "one",

		"events":                             "b/three a/two a/one",
		"events?type=job.failed,job.started": "b/three a/two",
		"events?type=" + string(event.JobFailed) + "&series=backup": "a/two",
		"series":               "report backup",
		"series?state=running": "report",
		"series?search=A/BACK": "backup",
		"series?cluster=us":    "report",
	} {
		if got := decode[listPage](s, s.get(200, "all", route)).names(); got != want {
			t.Errorf("%s gives %q, want %q", route, got, want)
		}
	}
	for _, list := range []string{"runs", "events", "series"} {
		var all listPage
		for page := (listPage{}); ; {
			page = decode[listPage](s, s.get(200, "all", list+"?limit=1&cursor="+url.QueryEscape(page.Next)))
			all.Items = append(all.Items, page.Items...)
			if page.Next == "" || len(page.Items) != 1 {
				break
			}
		}
		if want := decode[listPage](s, s.get(200, "all", list)).names(); all.names() != want || len(all.Items) < 2 {
			t.Errorf("%s, page by page, gives %q, want %q", list, all.names(), want)
		}
	}
}

func TestARunAndASeriesHaveTheirFields(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	job := storetest.Job{Cluster: "eu", Namespace: "a", Series: "backup", Name: "one", UID: "u", Kind: "CronJob", Schedule: "0 2 * * *", Took: time.Minute}
	started, succeeded := job.Event(event.JobStarted), job.Event(event.JobSucceeded)
	succeeded.Data.Result = "rows=7 <b>\x00\x1b"
	s.write(started, succeeded)
	status := storetest.Status(succeeded, event.StateOK)
	status.NextRunAt, status.Queued = time.Date(2030, 1, 1, 2, 0, 0, 0, time.UTC), 3
	storetest.WriteStatuses(t, s.writer, status)
	dead := storetest.Record(succeeded, "chat", extension.Dead)
	dead.Attempts, dead.Reason = 3, "refused"
	s.must(s.writer.WriteDeliveries(t.Context(), []extension.Record{dead}))

	type delivery struct {
		EventID, Sink, State, Reason string
		Attempts                     int
		At                           time.Time
	}
	type run struct {
		event.Data
		Events     []event.Event
		Deliveries []delivery
	}
	want := run{succeeded.Data, []event.Event{started, succeeded}, []delivery{{succeeded.ID, "chat", "dead", "refused", 3, succeeded.Time}}}
	if diff := cmp.Diff(want, decode[run](s, s.get(200, "all", "runs/u"))); diff != "" {
		t.Errorf("the run (-want +got):\n%s", diff)
	}

	series := decode[struct {
		State, Kind                                            string
		Queued                                                 int
		LastRun                                                event.Run
		LastSuccessAt, NextRunAt                               time.Time
		SuccessRate, MedianDurationSeconds, P95DurationSeconds float64
	}](s, s.get(200, "all", "series/a/backup"))
	if series.State != "ok" || series.Kind != "CronJob" || !series.LastSuccessAt.Equal(succeeded.Time) || series.NextRunAt.Hour() != 2 ||
		series.Queued != 3 || series.LastRun != *status.LastRun ||
		series.SuccessRate != 1 || series.MedianDurationSeconds != 60 || series.P95DurationSeconds != 60 {
		t.Errorf("the series is %+v", series)
	}
	s.get(404, "all", "series/a/backup?cluster=us")
}

func TestAlertsAreListedAndDoubtIsTold(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	overdue := storetest.Status(storetest.Job{Series: "backup"}.Event(event.JobOverdue), event.StateOverdue)
	overdue.Alert.Acknowledged = &event.Mark{By: "ada", At: overdue.Since, Comment: "on it"}
	failing := storetest.Status(storetest.Job{Name: "backup", Kind: event.SeriesJob}.Event(event.JobFailed), event.StateFailing)
	storetest.WriteStatuses(t, s.writer, overdue, failing, storetest.Status(storetest.Job{}.Event(event.JobSucceeded), event.StateOK))
	for route, want := range map[string][]event.Alert{
		"alerts": {*failing.Alert, *overdue.Alert}, "alerts?state=trouble": {*failing.Alert, *overdue.Alert},
		"alerts?state=overdue": {*overdue.Alert}, "alerts?kind=Job&search=back": {*failing.Alert}, "alerts?name=invoices": {},
	} {
		if diff := cmp.Diff(want, decode[struct{ Items []event.Alert }](s, s.get(200, "all", route)).Items); diff != "" {
			t.Errorf("%s (-want +got):\n%s", route, diff)
		}
	}
	for route, want := range map[string]event.Status{"series/billing/backup": failing, "series/billing/backup?kind=CronJob": overdue} {
		if diff := cmp.Diff(want.Alert, decode[event.Status](s, s.get(200, "all", route)).Alert); diff != "" {
			t.Errorf("%s (-want +got):\n%s", route, diff)
		}
	}
	s.get(404, "all", "series/billing/backup?kind=Hook")

	for lag, want := range map[extension.Lag]string{{}: "[]", {IsBehind: true}: "[{prod Behind}]", {HasDeadLetters: true}: "[{prod DeadLetters}]"} {
		s.must(s.writer.Report(t.Context(), storetest.Leader("prod", storetest.Instance), lag, time.Now()))
		for route, want := range map[string]string{"alerts": want, "series": want, "series/billing/invoices": want, "alerts?cluster=other": "[]"} {
			got := decode[struct {
				Notices []struct{ Cluster, Reason string }
			}](s, s.get(200, "billing", route))
			if fmt.Sprint(got.Notices) != want {
				t.Errorf("with %+v, %s has the notices %v, want %s", lag, route, got.Notices, want)
			}
		}
	}

	s.must(s.writer.Report(t.Context(), storetest.Leader("prod", storetest.Instance), extension.Lag{}, time.Now().Add(-30*time.Second)))
	for maxAge, isBehind := range map[string]bool{"20s": true, "10m": false} {
		for _, token := range []string{"billing", "data"} { // the second has no series yet
			got := s.get(200, token, "alerts?cluster=prod&maxAge="+maxAge).body
			if strings.Contains(got, `"Behind"`) != isBehind || token == "data" && strings.Contains(got, "prod") {
				t.Errorf("30s after the last report, %s gets for maxAge=%s: %s", token, maxAge, got)
			}
		}
	}
	s.must(s.writer.Report(t.Context(), storetest.Leader("down", storetest.Instance), extension.Lag{}, time.Now().Add(-time.Hour)))
	for _, token := range []string{"billing", "data"} { // neither has a series there
		if got := s.get(200, token, "alerts?cluster=down&maxAge=10m").body; !strings.Contains(got, `"Behind"`) {
			t.Errorf("of a silent cluster, %s gets %s", token, got)
		}
	}
	s.get(400, "billing", "alerts?maxAge=soon")
}

// The manual leaves these to the document, and keeps only the fields of an event.
func TestTheDocumentDescribesEachParameterFieldAndState(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	for path, item := range s.document().Paths.Map() {
		for _, parameter := range gocmp.Or(item.Get, item.Post).Parameters {
			if parameter.Value.Description == "" {
				t.Errorf("%s does not describe its parameter %s", path, parameter.Value.Name)
			}
		}
	}
	schemas := s.document().Components.Schemas
	for _, name := range []string{"RunList", "RunDetail", "Delivery", "SeriesList", "SeriesStatus", "SeriesDetail", "AlertList", "OpenAlert", "Notice", "EventList"} {
		for field, schema := range schemas[name].Value.Properties {
			isOfEvent := name == "RunDetail" && schemas["Data"].Value.Properties[field] != nil
			if schema.Value.Description == "" && !isOfEvent {
				t.Errorf("%s does not describe its field %s", name, field)
			}
		}
	}
	for _, state := range event.States() {
		if !strings.Contains(schemas["SeriesStatus"].Value.Properties["state"].Value.Description, "- "+string(state)+": ") {
			t.Errorf("the state %s is not described", state)
		}
	}
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	for route, name := range map[string]string{
		"runs?limit=0": "limit", "runs?limit=1001": "limit", "series?limit=many": "limit",
		"runs?cursor=x": "cursor", "events?cursor=x": "cursor", "series?cursor=x": "cursor",
		"runs?outcome=broken": "outcome", "events?type=job.faild": "type", "series?state=sad": "state",
		"alerts?state=ok": "state", "series/a/b?kind=a.b": "kind", "runs?kind=workflow": "kind",
		"runs?selector=a%3D%3D%3Db": "selector", "runs?since=yesterday": "since", "events?until=5": "until", "runs?since=1h&until=2h": "until",
		"runs?namespace=*": "namespace", "series/*/a": "namespace", "series?cluster=A_B": "cluster",
		"runs?namepace=a": "namepace", "runs?token=all": "token", "runs?name=a&name=b": "name",
		"runs?name=%00": "name", "series?search=%ff": "search", "runs/%00": "path", "runs?name=%zz": "query",
		"runs/u?wait=60": "wait", "runs/u?wait=-1s": "wait", "runs/u?wait=11m": "wait",
	} {
		problem := decode[struct {
			Detail string
			Errors []struct{ Location string }
		}](s, s.get(400, "all", route))
		if !strings.HasPrefix(problem.Detail, name+": ") || len(problem.Errors) != 1 || problem.Errors[0].Location != name {
			t.Errorf("%s gives %+v, which should name %s", route, problem, name)
		}
	}
	s.get(200, "all", "runs?limit=1000")
	s.get(400, "all", "events", "Accept", "text/event-stream", "Last-Event-ID", "7")
	s.get(414, "all", "runs?name="+strings.Repeat("a", maxURLBytes))
	s.get(404, "all", "nothing")
	s.want(405, "runs", s.fetch(http.MethodPost, "all", "runs"))
}

func TestAnonymousOverLoopbackChecksTheHost(t *testing.T) {
	t.Parallel()
	s := serve(t, `anonymous: true, externalURL: "https://jobs.example.com"`)
	for host, status := range map[string]int{
		"localhost:8081": 200, "LOCALHOST": 200, "127.0.0.1": 200, "[::1]:8081": 200, "jobs.example.com": 200,
		"other.example.com": 403, "localhost.example.com:8081": 403, "127.0.0.1.example.com": 403,
	} {
		s.get(status, "", "runs", "Host", host)
	}
	s.get(403, "", "/", "Host", "other.example.com")
	s.must(s.handler.Configure(s.config(usualAccess)))
	s.get(200, "all", "runs", "Host", "other.example.com")
}

func TestRequestsComeWithOrWithoutThePrefix(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	for _, prefix := range []string{"/ops/jobs", "/api"} {
		s.must(s.handler.Configure(s.config(usualAccess + `, externalURL: "https://example.com` + prefix + `/"`)))
		s.get(200, "all", "/api/v1/runs")
		s.get(401, "", prefix+"/api/v1/runs")
		document := decode[struct{ Servers []struct{ URL string } }](s, s.get(200, "all", prefix+"/api/v1/openapi.json"))
		if document.Servers[0].URL != prefix {
			t.Errorf("the document's server is %+v, want %s", document.Servers, prefix)
		}
	}
}

func TestADatabaseThatCannotBeReadGives503(t *testing.T) {
	t.Parallel()
	s := serve(t, usualAccess)
	s.write(failed("billing", "invoices"))
	working, stream := s.sink, s.follow("all", "", "")
	damaged := filepath.Join(s.dir, "damaged.db")
	s.must(os.WriteFile(damaged, []byte(strings.Repeat("no database ", 100)), 0o600))
	for _, s.sink = range []string{"{sqlite: " + damaged + "}", `{postgres: "postgres://jobs:hunter22@/history?host=` + s.dir + `"}`} {
		s.must(s.handler.Configure(s.config(usualAccess)))
		for _, route := range []string{"runs", "runs/u", "runs/u?wait=10m", "series", "series/data-a/b", "events"} {
			for _, token := range []string{"all", "data"} {
				got := s.get(503, token, route, "Accept", "text/event-stream, */*")
				if strings.Contains(got.body, "hunter22") || strings.Contains(got.body, s.dir) || got.header.Get("Retry-After") == "" {
					t.Errorf("%s gives %s, with %v", route, got.body, got.header)
				}
			}
		}
		s.get(401, "", "runs")
	}
	stream.expectEnd() // it was of another database
	s.sink = working
	s.must(s.handler.Configure(s.config(usualAccess)))
	s.get(200, "all", "runs/invoices")
}
