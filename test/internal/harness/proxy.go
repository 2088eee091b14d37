package harness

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

// APIProxy stands between a daemon and the API server, and notes each request as "METHOD /path".
type APIProxy struct {
	mu       sync.Mutex
	requests []string
	// years is added to every time in Jobs and Events, as if the cluster's clock were that far off the daemon's.
	years int
	// Intercept may replace the writer of an answer. It is set before a daemon starts.
	Intercept func(http.ResponseWriter, *http.Request) http.ResponseWriter
}

// ThroughProxy sends the next daemons through a proxy. If drop says so, a request goes no further.
func (e *Env) ThroughProxy(drop func(request string) bool) *APIProxy {
	e.Helper()
	p := &APIProxy{}
	config, stop, err := cluster.StartProxy(e.Account.Config, func(forward http.Handler, w http.ResponseWriter, r *http.Request) {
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
		if p.Intercept != nil {
			w = p.Intercept(w, r)
		}
		forward.ServeHTTP(w, r)
	})
	e.Must(err)
	e.Cleanup(stop)
	e.Kubeconfig = filepath.Join(e.TempDir(), "kubeconfig")
	e.Must(cluster.WriteKubeconfig(e.Kubeconfig, config, e.Account.Namespace))
	return p
}

// SkewClock makes the cluster's clock seem that many years ahead of the daemon's.
func (p *APIProxy) SkewClock(years int) {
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

// Matching returns the requests so far that match.
func (p *APIProxy) Matching(matches func(request string) bool) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(request string) bool { return !matches(request) })
}

// IsWrite matches every request but a GET.
func IsWrite(request string) bool { return !strings.HasPrefix(request, "GET ") }

// IsStateWrite matches the writes of the saved state.
func IsStateWrite(request string) bool {
	return IsWrite(request) && strings.Contains(request, "/secrets")
}

// CutAfter returns a writer that breaks the connection after so many bytes.
func CutAfter(w http.ResponseWriter, size int) http.ResponseWriter { return &cutWriter{w, size} }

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
