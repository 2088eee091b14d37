package alertmanager

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	server "github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAPauseHoldsBackOnlyTheReplicaThatAsked(t *testing.T) {
	simulate(t, func(w *world) {
		busy, down := w.first.answer(http.StatusTooManyRequests, "600"), w.second.answer(http.StatusServiceUnavailable, "")
		w.Tell(sinksim.About("ns/a", event.JobFailed))
		time.Sleep(time.Second)
		busy()
		down()
		w.Tell(sinksim.About("ns/b", event.JobFailed))
		time.Sleep(10 * time.Second)
		w.wantFiring(w.second, "a b")
		time.Sleep(2 * time.Minute)
		w.wantFiring(w.first, "")
		time.Sleep(time.Minute)
		w.wantFiring(w.first, "a b")
	})
}

func TestAReplicasPauseIsShownAndRedeliverLiftsIt(t *testing.T) {
	simulate(t, func(w *world) {
		busy := w.first.answer(http.StatusTooManyRequests, "600")
		w.Tell(sinksim.About("ns/a", event.JobFailed))
		w.Settle()
		busy()
		if w.Status().PausedUntil.IsZero() { // the command asks only for a sink that shows one
			w.Error("the status shows no pause")
		}
		w.Redeliver("it")
		w.wantFiring(w.first, "a")
	})
}

func TestAnAlertIsADeadLetterOnlyIfEveryReplicaRejectsIt(t *testing.T) {
	simulate(t, func(w *world) {
		w.first.answer(http.StatusBadRequest, "")
		down := w.second.answer(http.StatusServiceUnavailable, "")
		w.Tell(sinksim.About("ns/a", event.JobFailed))
		time.Sleep(5 * time.Second)
		down()
		w.Settle()
		w.wantFiring(w.second, "a")

		w.second.answer(http.StatusBadRequest, "")
		w.Tell(sinksim.About("ns/b", event.JobFailed))
		if dead := w.Status().DeadLetters; len(dead) != 1 || !strings.Contains(dead[0].Reason, "replica 2 of 2: HTTP 400") {
			w.Errorf("the dead letters are %+v", dead)
		}
	})
}

// A request that hangs would stop the simulated clock. Here it outlasts the test.
func TestAReplicaThatHangsDelaysNoOther(t *testing.T) {
	t.Parallel()
	var hanging, good gateway
	over := make(chan struct{})
	slow, quick := start(t), start(t)
	hang := hanging.inject(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-over:
			w.WriteHeader(http.StatusGatewayTimeout)
		case <-r.Context().Done():
		}
	})()
	// Its first answer is a failure, which it must get over while the other still hangs.
	good.inject(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == alertsPath {
			good.inject(nil)()
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	})()
	watcher := leadWith(t, fmt.Sprintf("urls: [%q, %q], timeout: 1h", hanging.serve(t, slow.URL), good.serve(t, quick.URL)))
	awaitCount := func(s *server.Server, want int) {
		t.Helper()
		err := await.Until(t.Context(), "the alerts", func() error {
			alerts, err := s.Firing(t.Context())
			return await.That(len(alerts) == want, "%d fire, want %d: %v", len(alerts), want, err)
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for i, name := range []string{"ns/a", "ns/b", "ns/c"} {
		watcher.Accept(event.Notice{Event: sinksim.About(name, event.JobFailed)})
		awaitCount(quick, i+1)
	}
	watcher.Accept(event.Notice{Event: sinksim.About("ns/a", event.JobSucceeded)})
	awaitCount(quick, 2)
	hang()
	close(over)
	awaitCount(slow, 2)
}

// The file holds an alert that was delivered, and one that waited because both replicas were down.
func pagesOfFormat3(t *testing.T) (pages [][]byte) {
	t.Helper()
	saved, err := os.ReadFile("testdata/backlog-format-3.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(saved)) {
		pages = append(pages, []byte(line))
	}
	return pages
}

func TestWhatFormat3SavedReachesEveryReplica(t *testing.T) {
	simulate(t, func(w *world) {
		w.Stop()
		w.Lead(pagesOfFormat3(w.T))
		w.Settle()
		w.wantFiring(w.first, "delivered waiting")
		w.wantFiring(w.second, "delivered waiting")
	})
}
