package alertmanager

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks/alertmanager"
	server "github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/sinksim"
)

// replica is a real Alertmanager for a dispatcher on the simulated clock. Its front moves each alert's times to the real one.
type replica struct {
	gateway
	*server.Server
	front string
	// behind is how far its clock lags that of the dispatcher.
	behind time.Duration
	ends   []time.Time
	// silenceFault is for the silence API alone.
	silenceFault gateway
}

const alertsPath, silencePaths = "/api/v2/alerts", "/api/v2/silence"

// silenceOffset moves the simulated clock, which begins in 2000, to the real one. A silence's end must come back as it was posted.
var silenceOffset = time.Since(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).Truncate(time.Second)

var silenceEnd = regexp.MustCompile(`"endsAt": ?"([^"]*)"`)

func moveEnds(body []byte, by time.Duration) []byte {
	return silenceEnd.ReplaceAllFunc(body, func(field []byte) []byte {
		at, _ := time.Parse(time.RFC3339, string(silenceEnd.FindSubmatch(field)[1]))
		return fmt.Appendf(nil, `"endsAt":%q`, at.Add(by).Format(time.RFC3339))
	})
}

func (r *replica) serveSilences(w http.ResponseWriter, request *http.Request) {
	for _, fault := range []http.HandlerFunc{r.currentFault(), r.silenceFault.currentFault()} {
		if fault != nil && request.UserAgent() == "jobherald" {
			fault(w, request)
			return
		}
	}
	body, _ := io.ReadAll(request.Body)
	body = moveEnds(body, silenceOffset)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	request.Header.Del("Accept-Encoding")
	address, _ := url.Parse(r.URL)
	answer := httptest.NewRecorder()
	httputil.NewSingleHostReverseProxy(address).ServeHTTP(answer, request)
	w.WriteHeader(answer.Code)
	_, _ = w.Write(moveEnds(answer.Body.Bytes(), -silenceOffset))
}

type postedAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

func frontOf(t *testing.T, s *server.Server, clock *sinksim.Clock) *replica {
	t.Helper()
	r := &replica{Server: s}
	address, _ := url.Parse(r.URL)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.URL.Path, silencePaths) {
			r.serveSilences(w, request)
			return
		}
		if request.Method == http.MethodPost {
			var alerts []postedAlert
			if err := json.NewDecoder(request.Body).Decode(&alerts); err != nil {
				t.Error(err)
			}
			if fault := r.currentFault(); fault != nil {
				fault(w, request)
				return
			}
			r.shift(alerts, clock.Now())
			body, _ := json.Marshal(alerts)
			request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		httputil.NewSingleHostReverseProxy(address).ServeHTTP(w, request)
	}))
	front.Config.SetKeepAlivesEnabled(false)
	front.Config.ReadHeaderTimeout = 5 * time.Second // a request that is cut short while it dials leaves a connection, which stops the clock
	front.Start()
	t.Cleanup(front.Close)
	r.front = front.URL
	return r
}

func (r *replica) shift(alerts []postedAlert, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	by := time.Since(now) + r.behind - time.Second // the simulated clock is shown a little late
	for i, a := range alerts {
		if a.EndsAt.Before(now.Add(time.Second)) {
			r.ends = append(r.ends, now)
		}
		alerts[i].StartsAt, alerts[i].EndsAt = a.StartsAt.Add(by), a.EndsAt.Add(by)
	}
}

// endsTaken returns when it took each end.
func (r *replica) endsTaken() []time.Time {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ends)
}

// answer has the front refuse each post, until the result is called.
func (r *replica) answer(status int, retryAfter string) (end func()) {
	return r.inject(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	})()
}

type world struct {
	*sinksim.World
	first, second *replica
}

func (w *world) sink(more string) sinksim.Sink {
	return sinksim.Sink{Kind: alertmanager.Kind(), Block: fmt.Sprintf("urls: [%q, %q], %s", w.first.front, w.second.front, more)}
}

// simulate plays a scenario with two replicas. It begins a second after a renewal.
func simulate(t *testing.T, scenario func(*world)) {
	t.Helper()
	t.Parallel()
	clock := &sinksim.Clock{}
	w := &world{first: frontOf(t, start(t), clock), second: frontOf(t, start(t), clock)}
	sinksim.Run(t, w.sink(""), clock, func(simulated *sinksim.World) {
		w.World = simulated
		time.Sleep(time.Second)
		scenario(w)
	})
}

// wantFiring takes the series, sorted and with spaces between them.
func (w *world) wantFiring(r *replica, want string) {
	w.Helper()
	synctest.Wait()
	alerts, err := (&server.Server{URL: r.front}).Firing(w.Context())
	w.Must(err)
	var series []string
	for _, a := range alerts {
		series = append(series, a.Labels["series"])
	}
	if got := strings.Join(slices.Sorted(slices.Values(series)), " "); got != want {
		w.Errorf("at %s these fire: %q, want %q", time.Now().Format(time.TimeOnly), got, want)
	}
}
