package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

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
		"by a server without streams":  {apiFlags: []string{"--feature-gates", "WatchList=false"}, streams: 1, pages: 5},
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
		})
	}
}

// cutWriter breaks the connection after so many bytes.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(data []byte) (int, error) {
	if w.left -= len(data); w.left < 0 {
		panic(http.ErrAbortHandler)
	}
	return w.ResponseWriter.Write(data)
}

func (w *cutWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
