// Package slackapi stands in for Slack, the one part that tests cannot run for real.
// It refuses what Slack documents that it refuses, and is written without slack-go.
package slackapi

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Channel is the only one that the app has been invited to.
const Channel = "#alerts"

// Server has chat.postMessage and one incoming webhook.
type Server struct {
	*httptest.Server
	Token, APIURL, WebhookURL string

	mu       sync.Mutex
	limit    *rate.Limiter
	fault    func(Message) *Refusal
	messages []Message
	invalid  []string
}

// Refusal is an error in both of Slack's forms: "ok": false from the Web API, and a status from a webhook.
type Refusal struct {
	Code          string
	WebhookStatus int
	// APIStatus is 200 if it is zero.
	APIStatus  int
	RetryAfter int
}

// Start listens on the loopback interface.
func Start() *Server {
	// Slack allows one message a second in a channel, and short bursts of a size that it does not state.
	s := &Server{Token: "xoxb-" + rand.Text(), limit: rate.NewLimiter(1, 5)}
	webhookPath := "/services/T000/B000/" + rand.Text()
	routes := http.NewServeMux()
	routes.HandleFunc("POST /api/chat.postMessage", s.postMessage)
	routes.HandleFunc("POST "+webhookPath, s.webhook)
	routes.HandleFunc("POST /services/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no_service", http.StatusNotFound) })
	s.Server = httptest.NewServer(routes)
	s.APIURL, s.WebhookURL = s.URL+"/api/", s.URL+webhookPath
	return s
}

// Refuse has fault judge each valid message, and it may block. With nil, all are posted.
func (s *Server) Refuse(fault func(Message) *Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Messages returns what has been posted, in order.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// Invalid returns why messages broke Slack's rules, or would have pinged or unfurled.
func (s *Server) Invalid() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.invalid)
}

func (s *Server) postMessage(w http.ResponseWriter, r *http.Request) {
	m := Message{
		Text: r.PostFormValue("text"), Parse: r.PostFormValue("parse"), LinkNames: r.PostFormValue("link_names") != "",
		UnfurlLinks: new(r.PostFormValue("unfurl_links") != "false"), UnfurlMedia: new(r.PostFormValue("unfurl_media") != "false"),
	}
	var refusal *Refusal
	switch token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostFormValue("token")); {
	case token != s.Token:
		refusal = &Refusal{Code: "invalid_auth"}
	case r.PostFormValue("channel") != Channel:
		refusal = &Refusal{Code: "channel_not_found"}
	case json.Unmarshal([]byte(cmp.Or(r.PostFormValue("blocks"), "[]")), &m.Blocks) != nil:
		refusal = &Refusal{Code: "invalid_blocks_format"}
	default:
		refusal = s.post(m)
	}
	w.Header().Set("Content-Type", "application/json")
	if refusal == nil {
		fmt.Fprintf(w, `{"ok":true,"channel":"C0123ABCD","ts":"%.6f"}`, float64(time.Now().UnixMicro())/1e6)
		return
	}
	refusal.writeHeader(w, cmp.Or(refusal.APIStatus, http.StatusOK))
	fmt.Fprintf(w, `{"ok":false,"error":%q}`, refusal.Code)
}

func (s *Server) webhook(w http.ResponseWriter, r *http.Request) {
	var m Message
	refusal := &Refusal{Code: "invalid_payload", WebhookStatus: http.StatusBadRequest}
	if json.NewDecoder(r.Body).Decode(&m) == nil {
		refusal = s.post(m)
	}
	if refusal == nil {
		fmt.Fprint(w, "ok")
		return
	}
	refusal.writeHeader(w, refusal.WebhookStatus)
	fmt.Fprint(w, refusal.Code)
}

func (r *Refusal) writeHeader(w http.ResponseWriter, status int) {
	if r.RetryAfter > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(r.RetryAfter))
	}
	w.WriteHeader(status)
}

func (s *Server) post(m Message) *Refusal {
	problem := m.problem()
	s.mu.Lock()
	fault := s.fault
	if problem != "" {
		s.invalid = append(s.invalid, problem)
	}
	s.mu.Unlock()
	switch {
	case problem != "":
		return &Refusal{Code: "invalid_blocks", WebhookStatus: http.StatusBadRequest}
	case !s.limit.Allow():
		return &Refusal{Code: "ratelimited", WebhookStatus: http.StatusTooManyRequests, APIStatus: http.StatusTooManyRequests, RetryAfter: 1}
	case fault != nil:
		if refusal := fault(m); refusal != nil {
			return refusal
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = append(s.messages, m)
	return nil
}
