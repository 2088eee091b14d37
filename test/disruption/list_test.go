package disruption

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestALongListIsWholeHoweverTheServerGivesIt(t *testing.T) {
	const count = 450
	for name, c := range map[string]struct {
		apiFlags       []string
		cutsStreams    bool
		streams, pages int64
	}{
		"as a stream":                  {streams: 1},
		"by a server without streams":  {apiFlags: []string{"--feature-gates", "WatchList=false"}, streams: 1, pages: 5},
		"by a proxy that cuts streams": {cutsStreams: true, streams: 1, pages: 5},
	} {
		t.Run(name, func(t *testing.T) {
			var e *harness.Env
			if c.apiFlags == nil {
				e = newExclusiveEnv(t)
			} else {
				e = newPrivateEnv(t, c.apiFlags...)
			}
			e.CreateMany("running", count-1, jobs.StartedNow())
			last := e.Create(jobs.Foreign(e.Namespace, "the-last"), jobs.StartedNow())

			var streams, pages atomic.Int64
			e.ThroughProxy(nil).Intercept = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
				query := r.URL.Query()
				switch {
				case !strings.HasSuffix(r.URL.Path, "/jobs"):
				case query.Has("continue"):
					pages.Add(1)
				case query.Has("sendInitialEvents"):
					streams.Add(1)
					if c.cutsStreams {
						return harness.CutAfter(w, count/2*last.Size())
					}
				}
				return w
			}
			d := e.Start()
			harness.WantEqual(e, "the number of unfinished Jobs", e.Status().UnfinishedJobs, count)
			e.SetStatus(last, jobs.FailedNow())
			e.Expect(d, harness.EventsByJob{"the-last": "failed"})
			harness.WantEqual(e, "the number of streams", streams.Load(), c.streams)
			harness.WantEqual(e, "the number of pages after a first", pages.Load(), c.pages)
			harness.WantEqual(e, "the number of complaints", len(d.Logged("cannot watch")), 0)
		})
	}
}
