package history

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/api"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
)

const (
	maxURLBytes = 4096
	// A reader that does not take writeChunk bytes within stallTimeout is cut off.
	writeChunk = 32 << 10
)

var stallTimeout = 10 * time.Second

// site is the API and the page under one config, behind the checks that they share.
type site struct {
	*database
	external    *url.URL
	isAnonymous bool
	// sameOrigin guards the API too, because a proxy may add a token to whatever a browser sends.
	sameOrigin *http.CrossOriginProtection
	api, page  http.Handler
}

func sameOriginAs(external *url.URL) *http.CrossOriginProtection {
	guard := http.NewCrossOriginProtection()
	if external.Host != "" {
		_ = guard.AddTrustedOrigin(external.Scheme + "://" + external.Host) // for a proxy that rewrites Host; the config has checked the URL
	}
	return guard
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &impatientWriter{w}
	defer out.extendDeadline() // for what the server writes after the handler
	switch {
	case len(r.RequestURI) > maxURLBytes:
		api.Refuse(out, http.StatusRequestURITooLong, fmt.Sprintf("the path and the query may have %d bytes at most", maxURLBytes))
	case s.isAnonymous && auth.IsRebound(r, s.external.Hostname()):
		api.Refuse(out, http.StatusForbidden, "over loopback, the Host header must be localhost, an IP address, or the host of api.externalURL")
	case s.sameOrigin.Check(r) != nil:
		api.Refuse(out, http.StatusForbidden, "a browser has sent this from another site; if a proxy changes the Host header, set api.externalURL")
	case s.external.Path != "" && r.URL.Path == s.external.Path:
		http.Redirect(out, r, (&url.URL{Path: s.external.Path + "/", RawQuery: r.URL.RawQuery}).String(), http.StatusFound)
	case s.hasPrefix(r.URL.Path):
		http.StripPrefix(s.external.Path, http.HandlerFunc(s.route)).ServeHTTP(out, r)
	default:
		s.route(out, r)
	}
}

// hasPrefix is false behind a proxy that strips the prefix, and for a caller that comes directly.
func (s *site) hasPrefix(path string) bool {
	return s.external.Path != "" && strings.HasPrefix(path, s.external.Path+"/") && !strings.HasPrefix(path, "/api/v1/")
}

func (s *site) route(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/api/") {
		s.api.ServeHTTP(w, r)
	} else {
		s.page.ServeHTTP(w, r)
	}
}

// impatientWriter bounds each write. The server's WriteTimeout bounds a whole request, and so would end waits and streams.
type impatientWriter struct{ http.ResponseWriter }

func (w *impatientWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		w.extendDeadline()
		count, err := w.ResponseWriter.Write(chunk)
		written += count
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *impatientWriter) extendDeadline() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout)) // the write reports a closed connection
}

// FlushError is what an [http.ResponseController] calls. The last write may have been long ago.
func (w *impatientWriter) FlushError() error {
	w.extendDeadline()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Unwrap serves the controller's other methods.
func (w *impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
