// Package slackapi stands in for Slack, the one part that tests cannot run for real.
// It refuses what Slack documents that it refuses, and is written without slack-go.
package slackapi

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Channel is where the incoming webhook posts. The app is a member of it from the start.
const Channel = "#alerts"

// Server has chat.postMessage, chat.update, one incoming webhook, and Socket Mode.
type Server struct {
	*httptest.Server
	Token, AppToken, APIURL, WebhookURL string
	// Now is the clock of the rate limits. Set it before the first request.
	Now func() time.Time

	mu                sync.Mutex
	channels          []*channel
	allPosts, updates *rate.Limiter
	fault             func(Message) *Refusal
	messages          []Message
	posted            int
	invalid           []string
	limited           int
	socketMode
}

type channel struct {
	name, id string
	isMember bool
	limit    *rate.Limiter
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
	// Slack allows several hundred posts and 50 updates a minute, and short bursts of a size that it does not state.
	s := &Server{Token: "xoxb-" + rand.Text(), Now: time.Now, allPosts: rate.NewLimiter(5, 25), updates: rate.NewLimiter(50.0/60, 5)}
	s.AppToken, s.socketMode = "xapp-"+rand.Text(), socketMode{tickets: map[string]bool{}, clicks: map[string]*Click{}}
	s.AddChannel(Channel, true)
	webhookPath := "/services/T000/B000/" + rand.Text()
	routes := http.NewServeMux()
	routes.HandleFunc("POST /api/chat.postMessage", s.method(s.post))
	routes.HandleFunc("POST /api/chat.update", s.method(s.update))
	routes.HandleFunc("POST /api/apps.connections.open", s.openConnection)
	routes.HandleFunc("GET /link/{ticket}", s.serveSocket)
	routes.HandleFunc("POST /actions/{click}", s.takeAnswer)
	routes.HandleFunc("POST "+webhookPath, s.webhook)
	routes.HandleFunc("POST /services/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no_service", http.StatusNotFound) })
	s.Server = httptest.NewServer(routes)
	s.APIURL, s.WebhookURL = s.URL+"/api/", s.URL+webhookPath
	return s
}

// Login is the settings of a sink that posts to Channel with the token.
func (s *Server) Login() string {
	return fmt.Sprintf("token: %s, channel: %q, apiURL: %q", s.Token, Channel, s.APIURL)
}

// AddChannel makes a public channel, which takes one message a second.
func (s *Server) AddChannel(name string, isMember bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.channels = append(s.channels, &channel{name, fmt.Sprintf("C%08d", len(s.channels)), isMember, rate.NewLimiter(1, 5)})
}

// Invite makes the app a member of a channel.
func (s *Server) Invite(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.channel(name).isMember = true
}

// AddMessage puts a message in Channel that was posted before the test began.
func (s *Server) AddMessage(timestamp, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = append(s.messages, Message{Channel: Channel, Timestamp: timestamp, Text: text})
}

// Delete removes a message, as a person can.
func (s *Server) Delete(timestamp string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = slices.DeleteFunc(s.messages, func(m Message) bool { return m.Timestamp == timestamp })
}

// Limited counts the requests that met a rate limit.
func (s *Server) Limited() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limited
}

// Refuse has fault judge each valid message, and it may block. With nil, all are posted.
func (s *Server) Refuse(fault func(Message) *Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Down is a fault for [Server.Refuse]: an outage of Slack.
func Down(Message) *Refusal {
	return &Refusal{Code: "service_unavailable", APIStatus: http.StatusServiceUnavailable, WebhookStatus: http.StatusServiceUnavailable}
}

// Messages returns what has been posted, in order.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// Invalid returns why messages broke Slack's rules, or would have pinged everyone or unfurled.
func (s *Server) Invalid() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.invalid)
}
