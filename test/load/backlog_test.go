package load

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
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

// This test takes the whole machine, so it runs before the parallel ones.
func TestTheBacklogHolds50000EventsAndStaysFlatPastItsLimit(t *testing.T) {
	const limit, verdicts = 60_000, 500
	e := harness.NewOn(t, harness.SharedCluster(t))
	e.Binary = harness.BinaryWithoutRace(e.T)
	sink := newCountingSink(t)
	e.Sinks = []string{fmt.Sprintf("{name: hook, webhook: {url: %q}}", sink.URL)}
	e.Environment = []string{"GOGC=20"} // so that the collector's target follows the live heap closely
	d := e.Start()
	e.CreateMany("oldest", verdicts, jobs.FailedNow())
	suspendAndResume(e, "first", 50_000-2*verdicts)
	e.AwaitMetric(d, "jobherald_queue_depth", 50_000)
	e.AwaitSaved(func(r harness.Status) bool { return r.Sink("hook").Pending == 50_000 })
	e.Crash(d)
	d = e.Start()
	harness.WantEqual(e, "the backlog after the restart", e.Metric(d, "jobherald_queue_depth"), 50_000)

	suspendAndResume(e, "second", 12_000)
	heapAtLimit, savedAtLimit := measureBacklog(e, d, 2_000)
	suspendAndResume(e, "third", 24_000) // two fifths of the limit
	heap, saved := measureBacklog(e, d, 26_000)
	t.Logf("at the limit: heap %.0f MB, Secrets %.2f MB; past it: heap %.0f MB, Secrets %.2f MB", heapAtLimit/1e6, savedAtLimit/1e6, heap/1e6, saved/1e6)
	if heap > 1.25*heapAtLimit || saved > 1.25*savedAtLimit {
		t.Error("the backlog grew past its limit")
	}
	harness.WantEqual(e, "the number of logged losses", len(d.Logged("event dropped")), 26_000)

	sink.up.Store(true)
	e.AwaitMetric(d, "jobherald_queue_depth", 0)
	sink.mu.Lock()
	defer sink.mu.Unlock()
	harness.WantEqual(e, "the number of distinct events delivered", len(sink.ids), limit)
	harness.WantEqual(e, "the number of verdicts delivered", sink.verdicts, verdicts)
	e.Must(d.Terminate())
	if left := savedBytes(e); left > saved/5 { // the failures' alerts are still open
		t.Errorf("%.2f MB of Secrets are left", left/1e6)
	}
}

// measureBacklog returns the heap's and the Secrets' bytes, once that many losses are saved.
func measureBacklog(e *harness.Env, d *daemon.Daemon, dropped uint64) (heap, saved float64) {
	e.Helper()
	e.AwaitMetric(d, "jobherald_dropped_total", float64(dropped))
	e.AwaitSaved(func(r harness.Status) bool { return r.Sink("hook").Dropped == dropped })
	return e.Metric(d, "go_memstats_next_gc_bytes"), savedBytes(e)
}

func savedBytes(e *harness.Env) (total float64) {
	for _, secret := range e.SavedState() {
		total += float64(secret.Size())
	}
	return total
}

// suspendAndResume makes routine events in the cheapest way, one write each: it suspends and resumes a few Jobs.
func suspendAndResume(e *harness.Env, prefix string, events int, options ...jobs.Option) {
	e.Helper()
	const workers = 20
	var group errgroup.Group
	for worker := range workers {
		job := e.Create(jobs.Foreign(e.Namespace, fmt.Sprintf("%s-%d", prefix, worker), options...))
		group.Go(func() (err error) {
			for i := 0; i < events/workers && err == nil; i++ {
				status := [...]corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse}[i%2]
				job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: status}}
				job.ManagedFields = []metav1.ManagedFieldsEntry{{}} // spares the API server their upkeep
				job, err = e.Cluster.BatchV1().Jobs(e.Namespace).UpdateStatus(e.Context(), job, metav1.UpdateOptions{})
			}
			return err
		})
	}
	e.Must(group.Wait())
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
		s.ids[got.ID] = true
		if got.Type.IsVerdict() {
			s.verdicts++
		}
	}))
	t.Cleanup(s.Close)
	return s
}
