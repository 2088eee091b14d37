package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestALongListIsWholeHoweverTheServerGivesIt(t *testing.T) {
	const count = 450
	for name, c := range map[string]struct {
		apiFlags       []string
		cutsStreams    bool
		streams, pages int64
	}{
		"as a stream":                  {streams: 1, pages: 1},
		"by a server without streams":  {apiFlags: []string{"--feature-gates", "WatchList=false"}, streams: 1, pages: 1 + 5},
		"by a proxy that cuts streams": {cutsStreams: true, streams: 1, pages: 1 + 5},
	} {
		t.Run(name, func(t *testing.T) {
			newEnv := newEnv
			if c.apiFlags != nil {
				newEnv = func(t *testing.T) *env { return newPrivateEnv(t, c.apiFlags...) }
			}
			e := newEnv(t)
			e.many("running", count-1, running())
			last := e.create(jobs.Foreign(e.namespace, "the-last"), running())

			var streams, pages atomic.Int64
			e.throughProxy(nil).intercept = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
				switch query := r.URL.Query(); {
				case !strings.HasSuffix(r.URL.Path, "/jobs"):
				case query.Get("limit") == "100":
					pages.Add(1)
				case query.Has("sendInitialEvents"):
					if streams.Add(1); c.cutsStreams {
						return &cutWriter{w, count / 2 * last.Size()}
					}
				}
				return w
			}
			d := e.start()
			wantEqual(e, "the number of unfinished Jobs", e.status().UnfinishedJobs, count)
			e.setStatus(last, failed())
			e.expect(d, stories{"the-last": "failed"})
			wantEqual(e, "the number of streams", streams.Load(), c.streams)
			wantEqual(e, "the number of pages", pages.Load(), c.pages)
			wantEqual(e, "the number of complaints", len(d.Logged("cannot watch")), 0)
		})
	}
}

// The API server has no cache for Events, and so streams them in another way.
func TestAStuckJobIsFoundInALongListOfEvents(t *testing.T) {
	e := newEnv(t)
	refused := e.foreign("refused")
	warn := func(name string, about corev1.ObjectReference) {
		_, err := e.cluster.CoreV1().Events(e.namespace).Create(e.ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: name}, InvolvedObject: about, Type: corev1.EventTypeWarning, Reason: "FailedCreate",
		}, metav1.CreateOptions{})
		e.must(err)
	}
	for i := range 150 {
		warn(fmt.Sprint("other-", i), corev1.ObjectReference{Kind: "ReplicaSet", Namespace: e.namespace})
	}
	warn("the-last", corev1.ObjectReference{Kind: "Job", Namespace: e.namespace, UID: refused.UID})
	var pages atomic.Int64
	e.throughProxy(nil).intercept = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if strings.HasSuffix(r.URL.Path, "/events") && r.URL.Query().Has("continue") {
			pages.Add(1)
		}
		return w
	}
	e.watch = fmt.Sprintf("{namespaces: [%s], stuckAfter: 1s}", e.namespace)
	e.expect(e.start(), stories{"refused": "stuck"})
	wantEqual(e, "the number of further pages", pages.Load(), 0)
}

// The API server closes a watch that falls behind in a burst, and a pause then would cost verdicts their causes.
func TestAWatchThatIsClosedAfterSomeChangesGoesOnAtOnce(t *testing.T) {
	e := newEnv(t)
	size := e.foreign("history", succeeded()).Size()
	var lists, watches atomic.Int64
	e.throughProxy(nil).intercept = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/jobs"):
		case r.URL.Query().Has("watch"):
			watches.Add(1)
			return &cutWriter{w, 3 * size}
		default:
			lists.Add(1)
		}
		return w
	}
	d := e.start()
	listsAtStart, want := lists.Load(), stories{}
	e.many("burst", 20, failed())
	for i := range 20 {
		want[fmt.Sprint("burst-", i)] = "started failed"
	}
	e.expect(d, want)
	wantEqual(e, "whether the watch was cut", watches.Load() > 10, true)
	wantEqual(e, "the number of lists", lists.Load(), listsAtStart)
	wantEqual(e, "the number of complaints", len(d.Logged("cannot watch")), 0)
}

// cutWriter breaks the connection after so many bytes.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(data []byte) (int, error) {
	if len(data) > w.left {
		_, _ = w.ResponseWriter.Write(data[:w.left])
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	w.left -= len(data)
	return w.ResponseWriter.Write(data)
}

func (w *cutWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
