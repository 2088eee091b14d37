package recipes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"golang.org/x/time/rate"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/sinksim"
)

// post is a message as a reader sees it.
type post struct{ title, text string }

// service is one that has been started for a test.
type service struct {
	// variables are those that its recipe needs.
	variables map[string]string
	posts     func() []post
	// url is where a stand-in listens.
	url string
}

// tooManyRequests is the value of a Retry-After header.
type tooManyRequests string

func (tooManyRequests) Error() string { return "too many requests" }

// standIn answers 400 to a request that parse refuses, and fails the test.
func standIn(t *testing.T, parse func(r *http.Request, body []byte) (post, error)) service {
	t.Helper()
	var mu sync.Mutex
	var posts []post
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		p, err := parse(r, body)
		if retryAfter, ok := errors.AsType[tooManyRequests](err); ok {
			w.Header().Set("Retry-After", string(retryAfter))
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if err != nil || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("the service refuses %s (%v): %.1000s", r.Header.Get("Content-Type"), err, body)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		posts = append(posts, p)
	}))
	server.Config.SetKeepAlivesEnabled(false)
	t.Cleanup(server.Close)
	return service{url: server.URL, posts: func() []post {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(posts)
	}}
}

func decodeStrictly[T any](body []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	return value, err
}

// fits counts UTF-16 units, which is the stricter reading of "characters".
func fits(text string, limit int) error {
	if length := len(utf16.Encode([]rune(text))); length == 0 || length > limit {
		return fmt.Errorf("a text has %d characters, want 1 to %d", length, limit)
	}
	return nil
}

var oneCodeBlock = regexp.MustCompile("^```\n[^`]*\n```$")

func isOneCodeBlock(text string) error {
	if !oneCodeBlock.MatchString(text) {
		return errors.New("text has left its code block")
	}
	return nil
}

// startDiscord takes five posts in two seconds. A path without a version is one of version 6, whose Retry-After is in milliseconds.
func startDiscord(t *testing.T, clock *sinksim.Clock) service {
	t.Helper()
	type request struct {
		Embeds []struct {
			Title, Description string
			Color              uint32
		}
		AllowedMentions struct{ Parse []string } `json:"allowed_mentions"`
	}
	limiter := rate.NewLimiter(2.5, 5)
	s := standIn(t, func(r *http.Request, body []byte) (post, error) {
		retryAfter, isKnown := map[string]tooManyRequests{"/api/webhooks/12/token": "2000", "/api/v10/webhooks/12/token": "2"}[r.URL.Path]
		if !isKnown {
			return post{}, errors.New("no webhook is at " + r.URL.Path)
		}
		if !limiter.AllowN(clock.Now(), 1) {
			return post{}, retryAfter
		}
		m, err := decodeStrictly[request](body)
		if parse := m.AllowedMentions.Parse; err != nil || len(m.Embeds) != 1 || parse == nil || len(parse) > 0 || r.URL.RawQuery != "wait=true" {
			return post{}, cmp.Or(err, errors.New("want one embed, no allowed mentions and wait=true"))
		}
		embed := m.Embeds[0]
		return post{embed.Title, embed.Description}, errors.Join(fits(embed.Title, 256), fits(embed.Description, 4096), isOneCodeBlock(embed.Description))
	})
	s.variables = map[string]string{"DISCORD_WEBHOOK": "12/token"}
	return s
}

func startGoogleChat(t *testing.T, _ *sinksim.Clock) service {
	t.Helper()
	s := standIn(t, func(_ *http.Request, body []byte) (post, error) {
		m, err := decodeStrictly[struct{ Text string }](body)
		if len(body) > 32_000 {
			return post{}, errors.New("it is too large")
		}
		title, text, _ := strings.Cut(m.Text, "\n")
		return post{strings.Trim(title, "*"), text}, errors.Join(err, isOneCodeBlock(text))
	})
	s.variables = map[string]string{"GOOGLE_CHAT_URL": s.url + "/hook"}
	return s
}

// startNtfy runs the real server.
func startNtfy(t *testing.T, _ *sinksim.Clock) service {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	program, err := binaries.Ntfy(t.Context(), func(step string) { t.Log(step) })
	must(err)
	address := child.Address(child.FreePort())
	process, err := child.Start(nil, program, "serve", "--config", os.DevNull, "--listen-http", address, "--visitor-request-limit-burst", "1000")
	must(err)
	t.Cleanup(process.Kill)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	poll := func() (posts []post, err error) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/jobs/json?poll=1", nil)
		must(err)
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		for lines := json.NewDecoder(response.Body); lines.More() && err == nil; {
			var m struct{ Title, Message string }
			err = lines.Decode(&m)
			posts = append(posts, post{m.Title, m.Message})
		}
		return posts, err
	}
	must(process.Until(t.Context(), "ntfy", func() error { _, err := poll(); return err }))
	return service{variables: map[string]string{"NTFY_URL": withoutKeepAlive(t, address), "NTFY_TOPIC": "jobs"}, posts: func() []post {
		posts, err := poll()
		must(err)
		return posts
	}}
}

// withoutKeepAlive returns the address of a proxy that closes each connection, as the simulated clock needs.
func withoutKeepAlive(t *testing.T, address string) string {
	t.Helper()
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
	proxy.Config.SetKeepAlivesEnabled(false)
	t.Cleanup(proxy.Close)
	return proxy.URL
}
