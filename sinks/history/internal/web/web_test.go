package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestNoScreenShowsAnotherNamespace(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.writeAs(storetest.Job{UID: "ours"}.Event(event.JobFailed), event.StateFailing)
	before := map[string]page{}
	for target, status := range map[string]int{
		"/": 200, "/?namespace=shop": 200, "/?q=payroll": 200, "/?cluster=far": 200, "/timeline": 200, "/timeline?namespace=shop": 200,
		"/runs/ours": 200, "/series/billing/invoices": 200, "/runs/theirs": 404, "/series/shop/payroll": 404,
	} {
		before[target] = s.get(status, "billing", target)
	}
	s.writeAs(storetest.Job{Cluster: "far", Namespace: "shop", Series: "payroll", UID: "theirs"}.Event(event.JobFailed), event.StateFailing)
	storetest.Report(t, s.store, "far", s.now.Add(-time.Hour))
	for target, want := range before {
		if got := s.send(http.MethodGet, target, nil, "Authorization", "Bearer billing"); got.Body.String() != want.source {
			t.Errorf("%s has changed with a run in another namespace: %s", target, page{source: got.Body.String()}.text())
		}
		s.get(http.StatusSeeOther, "wrong", target).lacks("payroll-", "invoices-")
	}
	s.get(200, "all", "/").says("payroll", "Cluster far was last heard from 1h ago")
}

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	s := serve(t, "/jobs")
	post := func(path, token, next string, headers ...string) (status int, location, cookie string) {
		form := url.Values{"token": {token}, "next": {next}}.Encode()
		got := s.send(http.MethodPost, path, strings.NewReader(form), append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
		return got.Code, got.Header().Get("Location"), got.Header().Get("Set-Cookie")
	}
	for next, want := range map[string]string{
		"/runs/a?cluster=b": "/jobs/runs/a?cluster=b", "": "/jobs/", "https://example.net": "/jobs/", "//example.net": "/jobs/",
		`/./\example.net`: "/jobs/", "/\t/example.net": "/jobs/", "/../other": "/jobs/", "/%2e%2e/other": "/jobs/",
	} {
		_, location, cookie := post("/sign-in", "all", next, "Origin", "https://example.org")
		if location != want || !strings.HasSuffix(cookie, "; Path=/jobs; Max-Age=2592000; HttpOnly; Secure; SameSite=Lax") {
			t.Errorf("next=%q leads to %q, want %q, with the cookie %s", next, location, want, cookie)
		}
	}
	for _, c := range []struct {
		path, token string
		status      int
	}{
		{"/sign-in", "wrong", 401},
		{"/sign-in", "", 401},
		{"/sign-in?token=all", "", 401},
		{"/sign-in", strings.Repeat("a", maxFormSize), 400},
	} {
		if status, _, cookie := post(c.path, c.token, ""); status != c.status || cookie != "" {
			t.Errorf("%s: status %d, want %d, and the cookie %q", c.path, status, c.status, cookie)
		}
	}
	for next, want := range map[string]string{"/runs/a": "%2Fruns%2Fa", "//example.net": "%2F"} {
		if _, location, cookie := post("/sign-out", "", next); !strings.Contains(cookie, "Max-Age=0") || location != "/jobs/sign-in?next="+want {
			t.Errorf("signing out sets %q, and leads to %s", cookie, location)
		}
	}
}

func TestOnlyAFreshCookieOfThisDatabaseSignsIn(t *testing.T) {
	t.Parallel()
	s, other := serve(t, "/ops/jobs"), serve(t, "")
	signIn := func(s *served) string {
		got := s.send(http.MethodPost, "/sign-in", strings.NewReader("token=all"), "Content-Type", "application/x-www-form-urlencoded")
		cookie, _, _ := strings.Cut(got.Header().Get("Set-Cookie"), ";")
		return cookie
	}
	wantStatus := func(cookie string, status int) http.Header {
		t.Helper()
		got := s.send(http.MethodGet, "/", nil, "Cookie", cookie)
		if got.Code != status {
			t.Errorf("the cookie %s gives %d, want %d", cookie, got.Code, status)
		}
		return got.Header()
	}
	own, foreign := signIn(s), signIn(other)
	cursor, err := s.store.Start(t.Context(), time.Time{})
	s.must(err)
	wantStatus(foreign+"; "+own, 200)
	for _, cookie := range []string{foreign, own[:len(own)-4], sessionCookie + "=YWxs", sessionCookie + "=", sessionCookie + "=" + string(cursor)} {
		wantStatus(cookie, 303)
	}
	removed := strings.Join(wantStatus(clearCookie+"=YWxs", 303).Values("Set-Cookie"), "\n")
	if want := "jobherald-token=; Path=/ops/jobs; Max-Age=0\njobherald-token=; Path=/ops; Max-Age=0\njobherald-token=; Path=/; Max-Age=0"; removed != want {
		t.Errorf("a token in the clear is answered with\n%s", removed)
	}
	s.now = s.now.Add(signedInFor - time.Second)
	wantStatus(own, 200)
	s.now = s.now.Add(time.Second)
	wantStatus(own, 303)

	longest, err := s.store.Seal(t.Context(), strings.Repeat("a", maxToken), s.now)
	if size := len(sessionCookie + "=" + longest); err != nil || size > 4096 {
		t.Errorf("the longest cookie has %d bytes (%v)", size, err)
	}
	s.must(s.store.Close())
	wantStatus(own, 503) // an outage signs nobody out
}

func TestEveryAnswerHasThePolicy(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	for _, target := range []string{"/", "/sign-in", "/nothing", "/assets/page.js", "/assets/nothing"} {
		policy := s.send(http.MethodGet, target, nil).Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", target, policy)
		}
	}
}

func TestABadAddressIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.write(storetest.Job{}.Event(event.JobSucceeded))
	for target, name := range map[string]string{
		"/?state=sad": "state", "/?cursor=x": "cursor", "/?q=%00": "parameter q", "/?namespace=%ff": "parameter namespace", "/runs/%00": "path",
		"/series/billing/invoices?period=1y": "period", "/series/billing/invoices?cursor=x": "cursor", "/series/billing/invoices?outcome=sad": "outcome",
		"/timeline?until=noon": "until", "/timeline?page=0": "page", "/timeline?period=7d": "period",
	} {
		s.get(400, "all", target).says("Its " + name)
	}
	s.get(200, "all", "/?state=&token=mistaken").says("invoices").lacks("mistaken")
	s.get(200, "all", "/timeline?page=9223372036854775807").says("invoices")
}

func TestEmptyScreensSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.get(200, "all", "/").says("No runs yet", "kubectl create job")
	s.get(200, "billing", "/").says("which namespaces your token covers")
	s.get(200, "all", "/timeline").says("Nothing ran")
	s.write(storetest.Job{CreatedAt: s.now.AddDate(0, 0, -8)}.Event(event.JobSucceeded))
	s.get(200, "all", "/series/billing/invoices?period=7d").says("Choose a longer period")
	s.get(200, "all", "/series/billing/invoices?period=30d").says("1 succeeded")
}

func TestADatabaseThatCannotBeReadIsNotTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	s.write(storetest.Job{UID: "u"}.Event(event.JobSucceeded))
	s.must(s.store.Close())
	for _, target := range []string{"/", "/timeline", "/runs/u", "/series/billing/invoices"} {
		s.get(503, "all", target).says("cannot be read").lacks("Live")
	}
}

func TestOnlyAClusterThatHasStoppedReportingIsToldOf(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	lastWeek := s.now.AddDate(0, 0, -6)
	s.writeAs(storetest.Job{Cluster: "quiet", CreatedAt: lastWeek}.Event(event.JobSucceeded), event.StateOK)
	s.writeAs(storetest.Job{Cluster: "dead"}.Event(event.JobSucceeded), event.StateOK)
	storetest.Report(t, s.store, "quiet", s.now.Add(-store.SilentAfter*3/4))
	storetest.Report(t, s.store, "dead", s.now.Add(-store.SilentAfter*5/4))
	s.get(200, "all", "/?cluster=quiet").says("No trouble in 1").lacks("stopped", "last-known")
	s.get(200, "all", "/series/billing/invoices?cluster=quiet").lacks("stopped", "last-known")
	s.get(200, "all", "/series/billing/invoices?cluster=dead").says("Data has stopped coming")
	both := s.get(200, "all", "/").says("Cluster dead was last heard from", "The present state is not known").lacks("Cluster quiet")
	if count := strings.Count(both.source, `class="last-known"`); count != 1 {
		t.Errorf("%d parts are marked as out of date, want the one row", count)
	}
}

func TestARunSaysWhatHasBecomeOfItsSeries(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	job := storetest.Job{UID: "u", Name: "first", Series: "invoices", Cause: &event.Cause{Reason: "Unschedulable", Pod: "first-x", Hint: "Add a node."}}
	s.write(job.Event(event.JobStarted), job.Event(event.JobStuck), job.Event(event.JobOverdue))
	s.writeAs(job.Event(event.JobStuck), event.StateStuck)
	s.get(200, "all", "/runs/u").says("Stuck billing/ invoices since", "Add a node.", "kubectl -n billing describe pod/first-x", "jobherald wait -n billing first",
		"jobherald silence add billing/invoices --for 2h -n ops")
	s.write(job.Event(event.JobFailed))
	s.writeAs(storetest.Job{CreatedAt: s.now.Add(-10 * time.Minute)}.Event(event.JobSucceeded), event.StateOK)
	s.get(200, "all", "/runs/u").says("The series has succeeded since", "--from=cronjob/invoices").lacks(`id="alert"`, "jobherald wait")
}

func TestASuccessWithACauseShowsIt(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	killed, quick := storetest.Job{UID: "u"}.Event(event.JobSucceeded), storetest.Job{Name: "quick", Series: "invoices"}.Event(event.JobSucceeded)
	killed.Data.Anomaly, killed.Data.Severity, killed.Data.Cause = "oom", event.SeverityWarning, &event.Cause{Reason: "OOMKilled", Hint: "Raise the limit."}
	quick.Data.Anomaly = event.AnomalyFast
	s.write(killed, quick)
	s.get(200, "all", "/series/billing/invoices").says("OOMKilled", "Unusually fast").lacks("Unusually oom")
	s.get(200, "all", "/runs/u").says("Raise the limit.")
}

func TestACommandIsOfferedOnlyForPlainNames(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	for i, name := range []string{"a;b", "a b", "a --server=b", "-a", "$(a)", "`a`", "a'b", "a\nb", "a*", "a/b"} {
		job := storetest.Job{UID: fmt.Sprint(i), Series: name, Name: name, Cause: &event.Cause{Pod: name, Container: "main", ExitCode: new(int32(1))}}
		s.writeAs(job.Event(event.JobFailed), event.StateFailing)
		s.get(200, "all", "/runs/"+job.UID).lacks(`class="command"`)
	}
	s.get(200, "all", "/").lacks(`class="command"`)
}

func TestAFullPageIsBoundedAndLeadsToTheRest(t *testing.T) {
	t.Parallel()
	s := serve(t, "/ops/jobherald")
	const runsPerLane = maxBars/lanesPerPage + 1
	var events []event.Event
	var statuses []event.Status
	add := func(series, run int, eventType event.Type) {
		e := storetest.Job{
			Series: fmt.Sprintf("%052d", series), UID: fmt.Sprintf("%018d%018d", series, run), CreatedAt: s.now.Add(-time.Duration(run+1) * 4 * time.Minute),
			Streak: 1,
		}.Event(eventType)
		e.Data.Summary = strings.Repeat("&", maxSentence)
		events = append(events, e)
	}
	for series := range seriesPerPage + 1 {
		for run := range runsPerLane {
			add(series, run, event.JobFailed)
		}
		statuses = append(statuses, storetest.Status(events[len(events)-1], event.StateFailing))
	}
	for run := runsPerLane; run <= maxPlotted; run++ {
		add(0, run, event.JobSucceeded)
	}
	s.write(events...)
	storetest.WriteStatuses(t, s.store, statuses...)
	for target, want := range map[string]struct{ first, second string }{
		"/":               {"These are 6 of the 51 series in trouble", "1 of 51 series"},
		"/?state=trouble": {"These are 20 of the 51 series in trouble", "20 of 51 series"},
		"/timeline":       {"are drawn together", "Series 31 to 51 of 51"},

		fmt.Sprintf("/series/billing/%052d", 0): {"Only the latest 800 runs", "776 succeeded, 25 failed"},
	} {
		first := s.get(200, "all", target).says(want.first)
		if len(first.source) > 300_000 {
			t.Errorf("%s has %d bytes", target, len(first.source))
		}
		s.get(200, "all", strings.TrimPrefix(first.next(), "/ops/jobherald")).says(want.second)
	}
}
