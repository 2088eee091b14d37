package alertmanager

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	server "github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

// listener is a receiver of Alertmanager's. It notes "series status" for each notification.
type listener struct {
	url   string
	mu    sync.Mutex
	heard []string
}

func listen(t *testing.T) *listener {
	t.Helper()
	l := &listener{}
	s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct {
			Status      string
			GroupLabels struct{ Series string }
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.heard = append(l.heard, body.GroupLabels.Series+" "+body.Status)
	}))
	t.Cleanup(s.Close)
	l.url = s.URL
	return l
}

func until(t *testing.T, what string, check func() error) {
	t.Helper()
	if err := await.Until(t.Context(), what, check); err != nil {
		t.Fatal(err)
	}
}

// await returns all that has been heard by then.
func (l *listener) await(t *testing.T, last string) (heard string) {
	t.Helper()
	until(t, last, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		heard = strings.Join(l.heard, ", ")
		return await.That(slices.Contains(l.heard, last), "it has heard %s", heard)
	})
	return heard
}

// awaitGone returns all that is heard once Alertmanager has had its turn to notify of each alert that has ended.
func awaitGone(t *testing.T, l *listener, s *server.Server) string {
	t.Helper()
	witness := leadWith(t, fmt.Sprintf("urls: %q", s.URL))
	var heard string
	for _, name := range []string{"witness-1", "witness-2"} { // each takes one group_interval
		witness.Accept(event.Notice{Event: sinksim.About("ns/"+name, event.JobFailed)})
		l.await(t, name+" firing")
		witness.Accept(event.Notice{Event: sinksim.About("ns/"+name, event.JobSucceeded)})
		heard = l.await(t, name+" resolved")
	}
	return heard
}

func awaitSilences(t *testing.T, s *server.Server, want int) (silences []server.Silence) {
	t.Helper()
	until(t, "the silences", func() (err error) {
		silences, err = s.Silences(t.Context())
		return await.That(err == nil && len(silences) == want, "there are %+v, want %d: %v", silences, want, err)
	})
	return silences
}

func TestReceiversHearOfTheRecoveryOfAnAcknowledgedAlert(t *testing.T) {
	t.Parallel()
	l := listen(t)
	s := startWith(t, func(s *server.Server) { s.Webhook = l.url })
	watcher := leadWith(t, fmt.Sprintf("urls: %q", s.URL))
	watcher.Accept(event.Notice{Event: sinksim.About("ns/a", event.JobFailed)})
	l.await(t, "a firing")
	watcher.Acknowledge("ns/a", "ana", "")
	awaitSilences(t, s, 1)
	if heard := awaitGone(t, l, s); strings.Contains(heard, "a resolved") {
		t.Errorf("they heard %s", heard)
	}
	watcher.Accept(event.Notice{Event: sinksim.About("ns/a", event.JobSucceeded)})
	l.await(t, "a resolved")
}

func TestReceiversHearOfNoRecoveryWhenAnAlertExpires(t *testing.T) {
	t.Parallel()
	l, clock := listen(t), &sinksim.Clock{}
	r := frontOf(t, startWith(t, func(s *server.Server) { s.Webhook = l.url }), clock)
	w := &world{first: r, second: r}
	block := sinksim.Sink{Kind: w.sink("").Kind, Block: fmt.Sprintf("urls: %q, renewEvery: 3m", r.front)}
	told, isHeard := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(isHeard)
		<-told
		_ = await.Until(t.Context(), "the alert", func() error { // what was heard is checked below
			l.mu.Lock()
			defer l.mu.Unlock()
			return await.That(len(l.heard) > 0, "nothing is heard")
		})
	}()
	sinksim.Run(t, block, clock, func(simulated *sinksim.World) {
		w.World = simulated
		w.run(event.JobFailed)
		close(told)
		<-isHeard
		w.Stop() // so that days pass without renewals
		pages := w.Saved()
		w.SkipDays(3)
		w.Lead(pages)
		time.Sleep(4 * time.Minute)
		w.wantFiring(r, "")
		w.wantSilences("The alert has expired, which is no recovery.")
	})
	if heard := awaitGone(t, l, r.Server); !strings.HasPrefix(heard, "a firing, witness") || strings.Contains(heard, "a resolved") {
		t.Errorf("they heard %s", heard)
	}
}

func TestAnAlertThatOpensAfterAnExpiryIsHeard(t *testing.T) {
	simulate(t, func(w *world) {
		w.run(event.JobFailed)
		w.Stop()
		pages := w.Saved()
		w.SkipDays(3)
		w.Lead(pages)
		w.Settle()
		w.wantSilences("The alert has expired, which is no recovery.")
		w.run(event.JobFailed)
		w.wantHeard("a Job error")
	})
}

func TestARestartedAlertmanagerGetsTheSilenceBeforeTheAlert(t *testing.T) {
	t.Parallel()
	l := listen(t)
	s := startWith(t, func(s *server.Server) { s.Webhook = l.url })
	watcher := leadWith(t, fmt.Sprintf("urls: %q, renewEvery: 1s", s.URL))
	watcher.Accept(event.Notice{Event: sinksim.About("ns/a", event.JobFailed)})
	l.await(t, "a firing")
	watcher.Acknowledge("ns/a", "ana", "")
	before := awaitSilences(t, s, 1)
	s.Stop() // it is killed, and so saves nothing
	if err := s.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	if after := awaitSilences(t, s, 1); after[0].ID == before[0].ID {
		t.Fatal("Alertmanager has kept the silence")
	}
	if heard := awaitGone(t, l, s); strings.Count(heard, "a firing") != 1 {
		t.Errorf("they heard %s", heard)
	}
}

func TestReplicasInAClusterComeToShareOneSilence(t *testing.T) {
	t.Parallel()
	peer := child.Address(child.FreePort())
	first := startWith(t, func(s *server.Server) { s.Gossip, s.Peer = peer, peer })
	second := startWith(t, func(s *server.Server) { s.Gossip, s.Peer = child.Address(child.FreePort()), peer })
	watcher := leadWith(t, fmt.Sprintf("urls: [%q, %q], renewEvery: 1s", first.URL, second.URL))
	watcher.Accept(event.Notice{Event: sinksim.About("ns/a", event.JobFailed)})
	watcher.Acknowledge("ns/a", "ana", "")
	until(t, "one silence", func() error {
		one, _ := first.Silences(t.Context())
		other, _ := second.Silences(t.Context())
		return await.That(len(one) == 1 && len(other) == 1 && one[0].ID == other[0].ID, "they have %+v and %+v", one, other)
	})
	watcher.Accept(event.Notice{Event: sinksim.About("ns/a", event.JobSucceeded)})
	awaitSilences(t, first, 0)
	awaitSilences(t, second, 0)
}

func TestASilenceAPIThatHangsStopsNoAlert(t *testing.T) {
	t.Parallel()
	l := listen(t)
	s := startWith(t, func(s *server.Server) { s.Webhook = l.url })
	alerts := new(gateway).handler(s.URL, "")
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == alertsPath {
			alerts(w, r)
		} else {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(front.Close)
	watcher := leadWith(t, fmt.Sprintf("urls: %q, timeout: 1h", front.URL))
	watcher.Accept(event.Notice{Event: sinksim.About("ns/a", event.JobFailed)})
	l.await(t, "a firing")
}
