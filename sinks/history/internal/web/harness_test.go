package web

import (
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/actions"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/watcher/event"
)

// served is the page on a real store, at a time that stands still. Its tokens are "all" and "billing".
type served struct {
	*testing.T
	store   *store.Store
	now     time.Time
	handler http.Handler
}

func serve(t *testing.T, prefix string) *served {
	t.Helper()
	s := &served{T: t, store: storetest.SQLite(t), now: time.Now().UTC().Truncate(time.Minute)}
	log := slog.New(slog.DiscardHandler)
	gate := auth.New(auth.Options{Store: s.store, Log: log})
	tokens := []config.Token{{Name: "all", Namespaces: config.Patterns{"*"}}, {Name: "billing", Namespaces: config.Patterns{"billing"}}}
	for i := range tokens {
		s.must(tokens[i].Token.UnmarshalText([]byte(tokens[i].Name)))
	}
	gate.Configure(&config.API{Tokens: tokens})
	opts := Options{Store: s.store, Gate: gate, Actions: &actions.Service{Store: s.store, Cluster: "prod", Log: log}, Prefix: prefix, Log: log}
	s.handler = newSite(opts, func() time.Time { return s.now })
	return s
}

func (s *served) write(events ...event.Event) {
	s.Helper()
	storetest.Write(s.T, s.store, events...)
}

func (s *served) writeAs(e event.Event, state event.State) {
	s.Helper()
	storetest.WriteAs(s.T, s.store, e, state)
}

func (s *served) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// send takes headers as names and values.
func (s *served) send(method, target string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(s.Context(), method, target, body)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	recorder := httptest.NewRecorder()
	s.handler.ServeHTTP(recorder, request)
	return recorder
}

type page struct {
	*testing.T
	target, source string
}

func (s *served) get(status int, token, target string) page {
	s.Helper()
	got := s.send(http.MethodGet, target, nil, "Authorization", "Bearer "+token)
	if got.Code != status {
		s.Fatalf("%s has the status %d, want %d", target, got.Code, status)
	}
	return page{s.T, target, got.Body.String()}
}

var tags = regexp.MustCompile(`<[^>]*>`)

func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(p.source, " "))), " ")
}

func (p page) says(parts ...string) page {
	p.Helper()
	text := p.text()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.Errorf("%s does not say %q: %.1500s", p.target, part, text)
		}
	}
	return p
}

func (p page) lacks(parts ...string) page {
	p.Helper()
	for _, part := range parts {
		if strings.Contains(p.source, part) {
			p.Errorf("%s has %q", p.target, part)
		}
	}
	return p
}

// next returns the address of the next page, or "".
func (p page) next() string {
	found := regexp.MustCompile(`rel="next" href="([^"#]*)`).FindStringSubmatch(p.source)
	if found == nil {
		return ""
	}
	return html.UnescapeString(found[1])
}
