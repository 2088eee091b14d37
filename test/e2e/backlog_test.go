package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/watcher/event"
)

// This test takes the whole machine, so it runs before the parallel ones.
func TestTheBacklogHolds50000EventsAndStaysFlatPastItsLimit(t *testing.T) {
	const limit, verdicts = 60_000, 500
	e := envOn(t, shared)
	e.binary = loadBinary
	sink := newCountingSink(t)
	e.sinks = []string{fmt.Sprintf("{name: hook, webhook: {url: %q}}", sink.URL)}
	e.variables = []string{"GOGC=20"} // so that the collector's target follows the live heap closely
	d := e.start()
	e.many("oldest", verdicts, failed())
	e.flip("first", 50_000-2*verdicts)
	e.awaitMetric(d, "jobherald_queue_depth", 50_000)
	e.awaitSaved(func(r statusReport) bool { return r.sink("hook").Pending == 50_000 })
	e.crash(d)
	d = e.start()
	wantEqual(e, "the backlog after the restart", e.metric(d, "jobherald_queue_depth"), 50_000)

	e.flip("second", 12_000)
	heapAtLimit, savedAtLimit := e.measure(d, 2_000)
	e.flip("third", 24_000) // two fifths of the limit
	heap, saved := e.measure(d, 26_000)
	t.Logf("at the limit: heap %.0f MB, Secrets %.2f MB; past it: heap %.0f MB, Secrets %.2f MB", heapAtLimit/1e6, savedAtLimit/1e6, heap/1e6, saved/1e6)
	if heap > 1.25*heapAtLimit || saved > 1.25*savedAtLimit {
		t.Error("the backlog grew past its limit")
	}
	wantEqual(e, "the number of logged losses", len(d.Logged("event dropped")), 26_000)

	sink.up.Store(true)
	e.awaitMetric(d, "jobherald_queue_depth", 0)
	sink.mu.Lock()
	defer sink.mu.Unlock()
	wantEqual(e, "the number of distinct events delivered", len(sink.ids), limit)
	wantEqual(e, "the number of verdicts delivered", sink.verdicts, verdicts)
	e.must(d.Terminate())
	wantEqual(e, "the number of Secrets left", len(e.savedState()), 1)
}

// measure returns the heap's and the Secrets' bytes, once that many losses are saved.
func (e *env) measure(d *daemon.Daemon, dropped uint64) (heap, saved float64) {
	e.Helper()
	e.awaitMetric(d, "jobherald_dropped_total", float64(dropped))
	e.awaitSaved(func(r statusReport) bool { return r.sink("hook").Dropped == dropped })
	for _, secret := range e.savedState() {
		saved += float64(secret.Size())
	}
	return e.metric(d, "go_memstats_next_gc_bytes"), saved
}

// flip makes routine events in the cheapest way, one write each: it suspends and resumes a few Jobs.
func (e *env) flip(prefix string, events int) {
	e.Helper()
	const workers = 20
	var group errgroup.Group
	for worker := range workers {
		job := e.foreign(fmt.Sprintf("%s-%d", prefix, worker))
		group.Go(func() (err error) {
			for i := 0; i < events/workers && err == nil; i++ {
				status := [...]corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse}[i%2]
				job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: status}}
				job.ManagedFields = []metav1.ManagedFieldsEntry{{}} // spares the API server their upkeep
				job, err = e.cluster.BatchV1().Jobs(e.namespace).UpdateStatus(e.ctx, job, metav1.UpdateOptions{})
			}
			return err
		})
	}
	e.must(group.Wait())
}

// countingSink checks less than a receiver does, which at this size would take minutes.
type countingSink struct {
	*httptest.Server
	up atomic.Bool

	mu       sync.Mutex
	ids      map[string]bool
	verdicts int
}

func newCountingSink(t *testing.T) *countingSink {
	t.Helper()
	s := &countingSink{ids: map[string]bool{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var got struct {
			ID   string
			Type event.Type
		}
		if !s.up.Load() || json.NewDecoder(r.Body).Decode(&got) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.ids[got.ID] = true; got.Type.IsVerdict() {
			s.verdicts++
		}
	}))
	t.Cleanup(s.Close)
	return s
}
