package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

// The API server has no cache for Events, and so streams them in another way.
func TestAStuckJobIsFoundInALongListOfEvents(t *testing.T) {
	e := harness.New(t)
	refused := e.CreateForeign("refused")
	warn := func(name string, about corev1.ObjectReference) {
		_, err := e.Cluster.CoreV1().Events(e.Namespace).Create(e.Context(), &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: name}, InvolvedObject: about, Type: corev1.EventTypeWarning, Reason: "FailedCreate",
		}, metav1.CreateOptions{})
		e.Must(err)
	}
	for i := range 150 {
		warn(fmt.Sprint("other-", i), corev1.ObjectReference{Kind: "ReplicaSet", Namespace: e.Namespace})
	}
	warn("the-last", corev1.ObjectReference{Kind: "Job", Namespace: e.Namespace, UID: refused.UID})
	var pages atomic.Int64
	e.ThroughProxy(nil).Intercept = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if strings.HasSuffix(r.URL.Path, "/events") && r.URL.Query().Has("continue") {
			pages.Add(1)
		}
		return w
	}
	e.Watch = fmt.Sprintf("{namespaces: [%s], stuckAfter: 1s}", e.Namespace)
	e.Expect(e.Start(), harness.EventsByJob{"refused": "stuck"})
	harness.WantEqual(e, "whether the list came in pages", pages.Load() > 0, !cluster.StreamsLists())
}

// The API server closes a watch that falls behind in a burst, and a pause then would cost verdicts their causes.
func TestAWatchThatIsClosedAfterSomeChangesGoesOnAtOnce(t *testing.T) {
	e := harness.New(t)
	size := e.CreateForeign("history", jobs.SucceededNow()).Size()
	var lists, watches atomic.Int64
	e.ThroughProxy(nil).Intercept = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/jobs"):
		case r.URL.Query().Has("watch"):
			watches.Add(1)
			return harness.CutAfter(w, 3*size)
		default:
			lists.Add(1)
		}
		return w
	}
	d := e.Start()
	listsAtStart, want := lists.Load(), harness.EventsByJob{}
	e.CreateMany("burst", 20, jobs.FailedNow())
	for i := range 20 {
		want[fmt.Sprint("burst-", i)] = "started failed"
	}
	e.Expect(d, want)
	harness.WantEqual(e, "whether the watch was cut", watches.Load() > 10, true)
	harness.WantEqual(e, "the number of lists", lists.Load(), listsAtStart)
	harness.WantEqual(e, "the number of complaints", len(d.Logged("cannot watch")), 0)
}
