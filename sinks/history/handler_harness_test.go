package history

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/history/internal/storetest"
	"github.com/jobherald/jobherald/watcher/event"
)

// Each token is its own name.
const usualAccess = `tokens: [
  {name: all, token: all, namespaces: ["*"]},
  {name: billing, token: billing, namespaces: [billing]},
  {name: data, token: data, namespaces: [data-*]}]`

// served is a Handler on a real port. It hears of writes as it would of another process's.
type served struct {
	*testing.T
	dir     string
	sink    string
	writer  *store.Store
	handler *Handler
	server  *httptest.Server
}

func serve(t *testing.T, access string) *served {
	t.Helper()
	s := &served{T: t, dir: t.TempDir()}
	path := filepath.Join(s.dir, "history.db")
	s.sink = "{sqlite: " + path + "}"
	s.writer = storetest.Open(t, storetest.NewFile(t, path))
	s.start(access)
	return s
}

func (s *served) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *served) config(access string) *config.Config {
	s.Helper()
	path := filepath.Join(s.dir, "config.yaml")
	s.must(os.WriteFile(path, []byte("sinks: [{name: history, history: "+s.sink+"}]\napi: {"+access+"}"), 0o600))
	cfg, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{Kind()}})
	s.must(err)
	s.must(dispatcher.Close())
	return cfg
}

func (s *served) start(access string) {
	s.Helper()
	handler, err := NewHandler(s.config(access), HandlerOptions{ReadOnly: true})
	s.must(err)
	server := httptest.NewServer(handler)
	s.handler, s.server = handler, server
	s.Cleanup(func() {
		_ = handler.Close()
		server.Close()
	})
}

func (s *served) write(events ...event.Event) {
	s.Helper()
	storetest.Write(s.T, s.writer, events...)
}

// send takes a path, or a route under /api/v1/, and headers as names and values.
func (s *served) send(method, token, route string, headers ...string) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute) // only ends a test that has failed
	s.Cleanup(cancel)
	if !strings.HasPrefix(route, "/") {
		route = "/api/v1/" + route
	}
	request, err := http.NewRequestWithContext(ctx, method, s.server.URL+route, nil)
	if err != nil {
		return nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return s.server.Client().Do(request)
}

type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (s *served) fetch(method, token, route string, headers ...string) reply {
	response, err := s.send(method, token, route, headers...)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), err}
}

// get fails the test unless the answer has that status, and fits the OpenAPI document.
func (s *served) get(status int, token, route string, headers ...string) reply {
	s.Helper()
	return s.want(status, route, s.fetch(http.MethodGet, token, route, headers...))
}

func (s *served) want(status int, route string, got reply) reply {
	s.Helper()
	s.must(got.err)
	if got.status != status {
		s.Fatalf("%s: status %d, want %d: %s", route, got.status, status, got.body)
	}
	if status >= 400 && got.header.Get("Content-Type") != "application/problem+json" {
		s.Errorf("%s: the refusal is %s", route, got.header.Get("Content-Type"))
	}
	s.checkAgainstDocument(route, got)
	return got
}

// documented is shared by all tests, since loading the document and comparing an answer with it take longer than the request.
var documented struct {
	sync.Mutex
	document  *openapi3.T
	isChecked map[checkedAnswer]bool
}

type checkedAnswer struct {
	path, contentType, body string
	status                  int
}

func (s *served) document() *openapi3.T {
	s.Helper()
	documented.Lock()
	defer documented.Unlock()
	if documented.document == nil {
		fetched := s.fetch(http.MethodGet, "all", "openapi.json")
		s.must(fetched.err)
		document, err := openapi3.NewLoader().LoadFromData([]byte(fetched.body))
		s.must(err)
		s.must(document.Validate(s.Context()))
		// The document lets later releases add fields. This one must have none that it leaves out.
		for _, schema := range document.Components.Schemas {
			schema.Value.AdditionalProperties.Has = new(false)
		}
		documented.document, documented.isChecked = document, map[checkedAnswer]bool{}
	}
	return documented.document
}

func isFirstOf(answer checkedAnswer) bool {
	documented.Lock()
	defer documented.Unlock()
	isFirst := !documented.isChecked[answer]
	documented.isChecked[answer] = true
	return isFirst
}

func (s *served) checkAgainstDocument(route string, got reply) {
	s.Helper()
	document := s.document()
	path, _, _ := strings.Cut(route, "?")
	first, rest, _ := strings.Cut(path, "/")
	if rest != "" {
		path = map[string]string{"runs": "runs/{uid}", "series": "series/{namespace}/{name}"}[first]
	}
	item := document.Paths.Value("/api/v1/" + path)
	if item == nil || !isFirstOf(checkedAnswer{path, got.header.Get("Content-Type"), got.body, got.status}) {
		return
	}
	err := openapi3filter.ValidateResponse(s.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request: &http.Request{Method: http.MethodGet}, Route: &routers.Route{Spec: document, PathItem: item, Operation: item.Get},
		},
		Status: got.status, Header: got.header, Body: io.NopCloser(strings.NewReader(got.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
	if err != nil {
		s.Errorf("%s does not fit the OpenAPI document: %v", route, err)
	}
}

func decode[T any](s *served, r reply) (value T) {
	s.Helper()
	s.must(json.Unmarshal([]byte(r.body), &value))
	return value
}

// listed is an item of any list.
type listed struct {
	Name, Subject string
	Job           event.Job
}

type listPage struct {
	Items []listed
	Next  string
}

// names joins those of a list's items.
func (p listPage) names() string {
	var names []string
	for _, item := range p.Items {
		names = append(names, item.Name+item.Subject+item.Job.Name)
	}
	return strings.Join(names, " ")
}

// until polls, and gives up only when the test has long failed.
func (s *served) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("gave up waiting for " + what)
		}
	}
}

func (s *served) awaitOpen(count int) {
	s.Helper()
	s.until("open requests", func() bool { return s.handler.site.Load().gate.Open() == count })
}

// startWait returns once the server has the request.
func (s *served) startWait(token, uid string) <-chan reply {
	s.Helper()
	before, answer := s.handler.site.Load().gate.Open(), make(chan reply, 1)
	go func() { answer <- s.fetch(http.MethodGet, token, "runs/"+uid+"?wait=10m") }()
	s.awaitOpen(before + 1)
	return answer
}

// streamReader reads server-sent events as a browser does.
type streamReader struct {
	*served
	body   io.ReadCloser
	lines  *bufio.Scanner
	lastID string
}

// follow returns once the stream has said where it starts.
func (s *served) follow(token, query, lastID string) *streamReader {
	s.Helper()
	response, err := s.send(http.MethodGet, token, "events?"+query, "Accept", "text/event-stream", "Last-Event-ID", lastID)
	s.must(err)
	s.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "text/event-stream" {
		s.Fatalf("the stream is %s, of %s", response.Status, response.Header.Get("Content-Type"))
	}
	f := &streamReader{s, response.Body, bufio.NewScanner(response.Body), lastID}
	f.lines.Buffer(nil, 1<<20)
	f.block()
	return f
}

func (f *streamReader) block() (data []byte, ok bool) {
	for f.lines.Scan() {
		field, value, _ := strings.Cut(f.lines.Text(), ": ")
		switch {
		case f.lines.Text() == "":
			return data, true
		case field == "id":
			f.lastID = value
		case field == "data":
			data = bytes.Clone([]byte(value))
		}
	}
	return nil, false
}

// next returns the subjects of so many events, or of fewer if the stream ends.
func (f *streamReader) next(count int) (subjects []string) {
	f.Helper()
	for len(subjects) < count {
		data, ok := f.block()
		if !ok {
			f.must(f.lines.Err())
			break
		}
		if data != nil {
			subjects = append(subjects, decode[event.Event](f.served, reply{body: string(data)}).Subject)
		}
	}
	return subjects
}

func (f *streamReader) expect(want string) {
	f.Helper()
	if got := strings.Join(f.next(len(strings.Fields(want))), " "); got != want {
		f.Fatalf("the stream gave %q, want %q", got, want)
	}
}

func (f *streamReader) expectEnd() {
	f.Helper()
	if got := f.next(1); len(got) > 0 {
		f.Fatalf("the stream gave %q, and should have ended", got)
	}
}

// jobIn has its name as its UID and series too.
func jobIn(namespace, name string) storetest.Job {
	return storetest.Job{Namespace: namespace, Name: name, UID: name, Series: name}
}

func failed(namespace, name string) event.Event { return jobIn(namespace, name).Event(event.JobFailed) }
