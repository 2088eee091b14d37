// Package alertmanager tests the sink against a real Alertmanager.
package alertmanager

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jobherald/jobherald/sinks/alertmanager"
	"github.com/jobherald/jobherald/sinks/sinktest"
	server "github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestMain(m *testing.M) { harness.Main(m) }

func start(t *testing.T) *server.Server {
	t.Helper()
	return startWith(t, func(*server.Server) {})
}

func startWith(t *testing.T, configure func(*server.Server)) *server.Server {
	t.Helper()
	s := server.New(t.TempDir())
	configure(s)
	t.Cleanup(s.Stop)
	if err := s.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

// gateway stands before an Alertmanager, as an Ingress with a login would, and notes the summaries that it takes.
type gateway struct {
	mu        sync.Mutex
	fault     http.HandlerFunc
	summaries []string
}

func (g *gateway) inject(fault http.HandlerFunc) func() func() {
	set := func(fault http.HandlerFunc) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.fault = fault
	}
	return func() func() { set(fault); return func() { set(nil) } }
}

func (g *gateway) currentFault() http.HandlerFunc {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fault
}

// serve returns the address of a gateway that asks for no login.
func (g *gateway) serve(t *testing.T, target string) string {
	t.Helper()
	front := httptest.NewServer(g.handler(target, ""))
	t.Cleanup(front.Close)
	return front.URL
}

func (g *gateway) handler(target, password string) http.HandlerFunc {
	address, _ := url.Parse(target)
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fault := g.currentFault()
		if _, given, _ := r.BasicAuth(); given != password {
			fault = refuse
		}
		if fault != nil {
			fault(w, r)
			return
		}
		answer := httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(body))
		httputil.NewSingleHostReverseProxy(address).ServeHTTP(answer, r)
		var alerts []server.Alert
		if answer.Code == http.StatusOK && json.Unmarshal(body, &alerts) == nil {
			g.note(alerts)
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
}

func refuse(w http.ResponseWriter, r *http.Request) {
	http.Error(w, fmt.Sprint(r.Header), http.StatusUnauthorized)
}

// note leaves out renewals, and the end of an alert whose severity has risen.
func (g *gateway) note(alerts []server.Alert) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, a := range alerts {
		if !slices.Contains(g.summaries, a.Annotations["summary"]) {
			g.summaries = append(g.summaries, a.Annotations["summary"])
		}
	}
}

func (g *gateway) received() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.summaries)
}

func TestConformance(t *testing.T) {
	behind := start(t)
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		t.Helper()
		g, password := &gateway{}, rand.Text()
		front := httptest.NewServer(g.handler(behind.URL, password))
		t.Cleanup(front.Close)
		return sinktest.Target{
			Kind: alertmanager.Kind(), OnlyTrouble: true, Secrets: []string{password}, Received: g.received,
			Settings:        fmt.Sprintf("{urls: %q, timeout: 3s}", strings.Replace(front.URL, "://", "://user:"+password+"@", 1)),
			Outage:          g.inject(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
			Hang:            g.inject(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
			WrongCredential: g.inject(refuse),
		}
	})
}

// awaitFiring takes "series severity" for each alert, sorted, and returns the alerts.
func awaitFiring(e *harness.Env, s *server.Server, want ...string) (alerts []server.Alert) {
	e.Helper()
	e.Until("the alerts", func() (err error) {
		alerts, err = s.Firing(e.Context())
		if err != nil {
			return err
		}
		var got []string
		for _, a := range alerts {
			got = append(got, a.Labels["series"]+" "+a.Labels["severity"])
		}
		return await.That(slices.Equal(slices.Sorted(slices.Values(got)), want), "these fire: %q", got)
	})
	return alerts
}

func TestAnAlertOutlastsRestartsOfBothSidesAndThenEnds(t *testing.T) {
	e := harness.New(t)
	first, second := start(t), start(t)
	e.Sinks = append(e.Sinks, fmt.Sprintf(`{name: prometheus, alertmanager: {urls: [%q, %q], labels: {env: prod}, renewEvery: 1s,
		links: [{text: Run book, url: "https://wiki.test/{{.Name}}"}]}}`, first.URL, second.URL+"/"))
	d := e.Start()
	failed := e.Create(jobs.Real(e.Namespace, "migrate", "3"))
	awaitFiring(e, second, "migrate error")
	a := awaitFiring(e, first, "migrate error")[0]
	harness.WantEqual(e, "the labels", fmt.Sprint(a.Labels), "map[alertname:JobInTrouble cluster:test env:prod namespace:"+e.Namespace+" series:migrate series_kind:Job severity:error]")
	harness.WantEqual(e, "the cause", a.Annotations["cause"], "Error, exit code 3")
	harness.WantEqual(e, "the links", a.Annotations["link_run_book"]+" "+a.GeneratorURL, "https://wiki.test/migrate https://wiki.test/migrate")

	second.Stop()
	e.CreateForeign("export", jobs.FailedNow())
	awaitFiring(e, first, "export error", "migrate error")
	e.AwaitLog(d, "an Alertmanager does not take alerts")
	e.WantResult(e.Exec("check", "--config", e.WriteConfig(), "--send"), 1, "replica 2 of 2")

	e.Must(d.Terminate())
	e.Must(second.Start(t.Context()))
	e.Start()
	awaitFiring(e, second, "export error", "migrate error")

	e.Delete(failed)
	e.Create(jobs.Real(e.Namespace, "migrate", "0"))
	e.WantResult(e.Exec("check", "--config", e.WriteConfig(), "--send"), 0, "prometheus: ok")
	awaitFiring(e, first, "export error")
	awaitFiring(e, second, "export error")
}

func TestAWarningThatBecomesAnErrorIsStillOneAlert(t *testing.T) {
	e := harness.New(t)
	s := start(t)
	e.AddWatchSettings("expectedDuration: 1s")
	e.Sinks = append(e.Sinks, fmt.Sprintf("{name: prometheus, alertmanager: {urls: %q}}", s.URL))
	e.Start()
	slow := e.CreateForeign("slow", jobs.StartedNow())
	awaitFiring(e, s, "slow warning")
	e.SetStatus(slow, jobs.FailedNow())
	awaitFiring(e, s, "slow error")
}

func TestTheRedeliverCommandLiftsThePauseOfOneReplica(t *testing.T) {
	e := harness.New(t)
	var g gateway
	busy, other := start(t), start(t)
	end := g.inject(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})()
	e.Sinks = append(e.Sinks, fmt.Sprintf("{name: prometheus, alertmanager: {urls: [%q, %q]}}", g.serve(t, busy.URL), other.URL))
	e.Start()
	e.CreateForeign("export", jobs.FailedNow())
	awaitFiring(e, other, "export error")
	e.AwaitSaved(func(s harness.Status) bool { return !s.Sink("prometheus").PausedUntil.IsZero() })
	e.WantResult(e.ExecAsAdmin("status", "--check"), 1, "sink prometheus: paused by Retry-After", "replica 1 of 2: HTTP 429")
	end()
	e.WantResult(e.ExecAsAdmin("redeliver"), 0, "prometheus: pause ended")
	awaitFiring(e, busy, "export error")
}
