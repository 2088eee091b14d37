package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// probePrefix marks Jobs that one replica expects, and that another may report as well.
	probePrefix = "probe"
	// silence ends the wait for events. It outlasts the longest backoff.
	silence = 45 * time.Second
)

// inbox is a receiver that does as little as it can, since it shares the cores with what is measured.
type inbox struct {
	*httptest.Server
	// sink is its entry in the config file, and watch the settings of that key.
	sink, watch string
	// judged, if set, are the only types of event that count.
	judged []event.Type

	mu       sync.Mutex
	admit    func(context.Context) bool
	expected map[string][]event.Type
	arrived  map[string][]arrival
	awaited  int
	latest   time.Time
	others   tally
}

type arrival struct {
	Type    event.Type
	Subject string
	Data    struct {
		Cause  *struct{}
		Series struct{ UsualDurationSeconds float64 }
	}
	at time.Time
}

func startInbox() *inbox {
	in := &inbox{expected: map[string][]event.Type{}, arrived: map[string][]arrival{}}
	in.Server = httptest.NewServer(in)
	in.sink = in.sinkWith("name: hook")
	return in
}

// newInbox returns one for the daemon, whose events the report counts.
func (b *bench) newInbox() *inbox {
	in := startInbox()
	b.cleanups = append(b.cleanups, func() {
		in.Close()
		b.report.delivery.add(in.tally()) // for a run that is cut short too
	})
	return in
}

// sinkWith returns an entry for the config file that has these keys.
func (in *inbox) sinkWith(keys string) string {
	// The timeout outlasts the time for which slow holds its requests.
	return fmt.Sprintf("{%s, webhook: {url: %q, secret: %q, timeout: 30m}}", keys, in.URL, receiver.NewSecret())
}

func (in *inbox) judges(t event.Type) bool { return in.judged == nil || slices.Contains(in.judged, t) }

// admitBy has admit, which may block, decide whether each request is taken.
func (in *inbox) admitBy(admit func(context.Context) bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.admit = admit
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	in.mu.Lock()
	admit := in.admit
	in.mu.Unlock()
	if isRefused := admit != nil && !admit(request.Context()); isRefused || err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	in.take(body)
}

func (in *inbox) take(body []byte) {
	a := arrival{at: time.Now()}
	err := json.Unmarshal(body, &a)
	name := a.Subject
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case err == nil && !in.judges(a.Type):
	case a.Type == event.CronJobRecovered: // whenever a shared CronJob's success happens to follow a failure
	case err != nil || !slices.Contains(in.expected[name], a.Type):
		if !strings.HasPrefix(name, namespace+"/"+probePrefix) {
			in.others.uncalledFor++
		}
	case slices.ContainsFunc(in.arrived[name], func(earlier arrival) bool { return earlier.Type == a.Type }):
		in.others.repeated++
	default:
		in.arrived[name], in.latest = append(in.arrived[name], a), a.at
		in.awaited--
	}
}

// expect must come before the Job's events do.
func (in *inbox) expect(w work, types ...event.Type) {
	in.mu.Lock()
	defer in.mu.Unlock()
	types = slices.DeleteFunc(types, func(t event.Type) bool { return !in.judges(t) })
	in.expected[w.subject()] = types
	in.awaited += len(types)
}

// await returns when all that is expected has come, or nothing has for long.
func (in *inbox) await(ctx context.Context) error {
	for began := time.Now(); ; {
		in.mu.Lock()
		awaited, latest := in.awaited, in.latest
		in.mu.Unlock()
		if awaited == 0 {
			return nil
		}
		if min(time.Since(began), time.Since(latest)) > silence {
			return fmt.Errorf("%d events have not come, after %s of silence", awaited, silence)
		}
		if !clock.Sleep(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// arrivalOf returns the Job's event of that type. It needs an await that succeeded.
func (in *inbox) arrivalOf(w work, t event.Type) arrival {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.arrived[w.subject()][slices.IndexFunc(in.arrived[w.subject()], func(a arrival) bool { return a.Type == t })]
}

func (in *inbox) failedAt(w work) time.Time { return in.arrivalOf(w, event.JobFailed).at }

func (in *inbox) lastArrival() time.Time {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.latest
}

type tally struct{ expected, missing, disordered, uncalledFor, repeated, failures, causeless int }

func (in *inbox) tally() tally {
	in.mu.Lock()
	defer in.mu.Unlock()
	t := in.others
	for name, types := range in.expected {
		arrived := in.arrived[name]
		t.expected += len(types)
		t.missing += len(types) - len(arrived)
		if !slices.IsSortedFunc(arrived, func(a, b arrival) int { return slices.Index(types, a.Type) - slices.Index(types, b.Type) }) {
			t.disordered++
		}
		for _, a := range arrived {
			if a.Type == event.JobFailed {
				t.failures++
				if a.Data.Cause == nil {
					t.causeless++
				}
			}
		}
	}
	return t
}

func (t *tally) add(more tally) {
	*t = tally{
		t.expected + more.expected, t.missing + more.missing, t.disordered + more.disordered, t.uncalledFor + more.uncalledFor,
		t.repeated + more.repeated, t.failures + more.failures, t.causeless + more.causeless,
	}
}

func (t *tally) check() error {
	if t.missing+t.disordered+t.uncalledFor > 0 {
		return fmt.Errorf("%d events are missing, %d are uncalled for, and %d Jobs had theirs out of order", t.missing, t.uncalledFor, t.disordered)
	}
	return nil
}
