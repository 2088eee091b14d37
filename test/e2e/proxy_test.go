package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jobherald/jobherald/test/internal/cluster"
)

// apiProxy stands between a daemon and the API server, and notes each request as "METHOD /path".
type apiProxy struct {
	mu       sync.Mutex
	requests []string
	// years is added to every time in Jobs and Events, as if the cluster's clock were that far off the daemon's.
	years int
	// intercept may replace the writer of an answer. It is set before a daemon starts.
	intercept func(http.ResponseWriter, *http.Request) http.ResponseWriter
}

// throughProxy sends the next daemons through a proxy. If drop says so, a request goes no further.
func (e *env) throughProxy(drop func(request string) bool) *apiProxy {
	e.Helper()
	p := &apiProxy{}
	config, stop, err := cluster.StartProxy(e.account.Config, func(forward http.Handler, w http.ResponseWriter, r *http.Request) {
		request := r.Method + " " + r.URL.Path
		p.mu.Lock()
		p.requests = append(p.requests, request)
		years := p.years
		p.mu.Unlock()
		if drop != nil && drop(request) {
			panic(http.ErrAbortHandler)
		}
		if years != 0 && (strings.HasSuffix(request, "/jobs") || strings.HasSuffix(request, "/events")) {
			r.Header.Set("Accept", "application/json")
			r.Header.Del("Accept-Encoding")
			w = &skewedWriter{ResponseWriter: w, years: years}
		}
		if p.intercept != nil {
			w = p.intercept(w, r)
		}
		forward.ServeHTTP(w, r)
	})
	e.must(err)
	e.Cleanup(stop)
	e.kubeconfig = filepath.Join(e.TempDir(), "kubeconfig")
	e.must(cluster.WriteKubeconfig(e.kubeconfig, config, e.account.Namespace))
	return p
}

func (p *apiProxy) skewClock(years int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.years = years
}

// skewedWriter passes on whole lines, which is how the API server ends each object and list.
type skewedWriter struct {
	http.ResponseWriter
	years   int
	pending []byte
}

var timestampStart = regexp.MustCompile(`"\d{4}-\d\d-\d\dT`)

func (w *skewedWriter) Write(data []byte) (int, error) {
	w.pending = append(w.pending, data...)
	whole := bytes.LastIndexByte(w.pending, '\n') + 1
	_, err := w.ResponseWriter.Write(timestampStart.ReplaceAllFunc(w.pending[:whole], func(match []byte) []byte {
		year, _ := strconv.Atoi(string(match[1:5]))
		return fmt.Appendf(nil, `"%d%s`, year+w.years, match[5:])
	}))
	w.pending = w.pending[whole:]
	return len(data), err
}

func (w *skewedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (p *apiProxy) matching(matches func(request string) bool) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(request string) bool { return !matches(request) })
}

func isWrite(request string) bool { return !strings.HasPrefix(request, "GET ") }

func isStateWrite(request string) bool {
	return isWrite(request) && strings.Contains(request, "/secrets")
}
