package e2e

import (
	"encoding/pem"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/test/internal/cluster"
)

// apiProxy stands between a daemon and the API server, and notes each request as "METHOD /path".
type apiProxy struct {
	mu       sync.Mutex
	requests []string
}

// throughProxy sends the next daemons through a proxy. If drop says so, a request goes no further.
func (e *env) throughProxy(drop func(request string) bool) *apiProxy {
	e.Helper()
	target, err := url.Parse(e.account.Config.Host)
	e.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(e.account.Config))
	e.must(err)
	forward.FlushInterval, forward.ErrorLog = -1, quiet()

	p := &apiProxy{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := r.Method + " " + r.URL.Path
		p.mu.Lock()
		p.requests = append(p.requests, request)
		p.mu.Unlock()
		if drop != nil && drop(request) {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = quiet()
	server.StartTLS()
	e.Cleanup(server.Close)

	config := rest.CopyConfig(e.account.Config)
	config.Host, config.CAData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	e.kubeconfig = filepath.Join(e.TempDir(), "kubeconfig")
	e.must(cluster.WriteKubeconfig(e.kubeconfig, config, e.account.Namespace))
	return p
}

func quiet() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }

func (p *apiProxy) matching(matches func(request string) bool) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(request string) bool { return !matches(request) })
}

func isWrite(request string) bool { return !strings.HasPrefix(request, "GET ") }

func isStateWrite(request string) bool {
	return isWrite(request) && strings.Contains(request, "/secrets")
}
