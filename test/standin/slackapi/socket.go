package slackapi

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	maxConnections = 10
	maxAnswerBytes = 20 << 10
	// maxAnswers is how often a response_url works.
	maxAnswers = 5
	pingEvery  = 5 * time.Second
)

// ErrNoConnection is what a person is shown for a click while the app has no connection. Slack does not keep the click.
var ErrNoConnection = errors.New("the app did not respond")

// socketMode is guarded by the server's lock, which also has writers to a connection take turns.
type socketMode struct {
	tickets     map[string]bool
	connections []*websocket.Conn
	clicks      map[string]*Click // by the ID of their envelope
	delivered   int
	// openRefusal is the code with which apps.connections.open fails, or empty.
	openRefusal string
}

// LoginWithButtons is Login with the app token.
func (s *Server) LoginWithButtons() string { return s.Login() + ", appToken: " + s.AppToken }

// RefuseConnections has apps.connections.open fail with this code, or work again for "".
func (s *Server) RefuseConnections(code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openRefusal = code
}

// openConnection takes its token only in the header.
func (s *Server) openConnection(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	code := s.openRefusal
	switch strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") {
	case s.AppToken:
	case s.Token:
		code = "not_allowed_token_type"
	case "":
		code = "not_authed"
	default:
		code = "invalid_auth"
	}
	if code != "" {
		fmt.Fprintf(w, `{"ok":false,"error":%q}`, code)
		return
	}
	ticket := rand.Text()
	s.tickets[ticket] = true
	fmt.Fprintf(w, `{"ok":true,"url":"ws://%s/link/%s"}`, r.Host, ticket)
}

// serveSocket takes each ticket once.
func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn := s.connect(w, r)
	if conn == nil {
		return
	}
	closed := make(chan struct{})
	defer func() {
		close(closed)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.connections = slices.DeleteFunc(s.connections, func(other *websocket.Conn) bool { return other == conn })
		_ = conn.Close()
	}()
	go func() {
		for conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(pingEvery)) == nil {
			select {
			case <-closed:
				return
			case <-time.After(pingEvery):
			}
		}
	}()
	for {
		_, text, err := conn.ReadMessage()
		if err != nil {
			return
		}
		s.takeAcknowledgement(text)
	}
}

func (s *Server) connect(w http.ResponseWriter, r *http.Request) *websocket.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	ticket := r.PathValue("ticket")
	if !s.tickets[ticket] || len(s.connections) == maxConnections {
		s.invalid = append(s.invalid, "a connection with a spent ticket, or one too many")
		w.WriteHeader(http.StatusForbidden)
		return nil
	}
	delete(s.tickets, ticket)
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return nil
	}
	s.connections = append(s.connections, conn)
	// A write that fails also ends the reads.
	_ = conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, `{"type":"hello","num_connections":%d,"connection_info":{"app_id":"A0001"}}`, len(s.connections)))
	return conn
}

func (s *Server) takeAcknowledgement(text []byte) {
	var answer struct {
		EnvelopeID string `json:"envelope_id"`
	}
	err := json.Unmarshal(text, &answer)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.clicks[answer.EnvelopeID]; err == nil && c != nil && len(text) < maxAnswerBytes {
		c.acknowledged++
	} else {
		s.invalid = append(s.invalid, fmt.Sprintf("an answer to no envelope: %.100s", text))
	}
}

// Connections counts the app's.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.connections)
}

// Refresh asks for new connections, as Slack does every few hours, and gives the present ones no more clicks.
func (s *Server) Refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.connections {
		_ = conn.WriteMessage(websocket.TextMessage, []byte(`{"type":"disconnect","reason":"refresh_requested"}`))
	}
	s.connections = nil
}

// Click is one use of a button or a menu. Its fields may be changed before it is delivered.
type Click struct {
	// Channel is the name of the one in which it was made.
	Channel string

	id, user, at string
	message      Message
	element      element
	choice       option
	deliveries   int
	acknowledged int
	answers      []string
}

// NewClick is on the button with this label, or on the menu's option. m is the message as the user has it on the screen.
func (s *Server) NewClick(m Message, user, label string) (*Click, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &Click{Channel: m.Channel, id: rand.Text(), user: user, at: fmt.Sprintf("%d.%06d", time.Now().Unix(), len(s.clicks)), message: m}
	for _, a := range m.Attachments {
		_, elements, _ := a.parts()
		for _, e := range elements {
			i := slices.IndexFunc(e.Options, func(o option) bool { return e.label().Text+" "+o.Text.Text == label })
			if i >= 0 {
				c.choice = e.Options[i]
			}
			if i >= 0 || e.Type == "button" && e.label().Text == label {
				c.element, s.clicks[c.id] = e, c
				return c, nil
			}
		}
	}
	return nil, fmt.Errorf("the message has no %q, only %q", label, m.Controls())
}

// Deliver gives the click's envelope to the app's connections by turns. Called again, it repeats the envelope.
func (s *Server) Deliver(c *Click) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.connections) == 0 {
		return ErrNoConnection
	}
	action := fmt.Sprintf(`"type":%q,"block_id":%q,"action_id":%q,"action_ts":%q`, c.element.Type, c.element.blockID, c.element.ActionID, c.at)
	if c.choice.Value != "" {
		chosen, _ := json.Marshal(c.choice)
		action += `,"selected_option":` + string(chosen)
	}
	envelope := fmt.Sprintf(`{"type":"interactive","envelope_id":%q,"accepts_response_payload":false,"retry_attempt":%d,"payload":{
		"type":"block_actions","api_app_id":"A0001","team":{"id":"T0001"},"user":{"id":"U%X","username":%q,"name":%[4]q},"channel":{"id":%q},
		"container":{"type":"message_attachment","message_ts":%q,"attachment_id":1,"channel_id":%[5]q,"is_ephemeral":false,"is_app_unfurl":false},
		"response_url":"%[7]s/actions/%[1]s","actions":[{%[8]s}]}}`,
		c.id, c.deliveries, c.user, c.user, s.channel(c.Channel).id, c.message.Timestamp, s.URL, action)
	c.deliveries, s.delivered = c.deliveries+1, s.delivered+1
	return s.connections[s.delivered%len(s.connections)].WriteMessage(websocket.TextMessage, []byte(envelope))
}

// takeAnswer is a response_url. An answer that others would see, or that would replace the alert's message, breaks the rules.
func (s *Server) takeAnswer(w http.ResponseWriter, r *http.Request) {
	var answer struct {
		Text     string
		Type     string `json:"response_type"`
		Replaces *bool  `json:"replace_original"`
	}
	err := json.NewDecoder(r.Body).Decode(&answer)
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.clicks[r.PathValue("click")]
	problem := Text{Type: "plain_text", Text: answer.Text}.problem(4000)
	if err != nil || c == nil || len(c.answers) == maxAnswers || answer.Type != "ephemeral" || !isOff(answer.Replaces) {
		problem = fmt.Sprintf("a malformed answer, or one too many: %+v", answer)
	}
	if problem != "" {
		s.invalid = append(s.invalid, problem)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.answers = append(c.answers, answer.Text)
}

// Answer returns what the click's author was last told. It fails until each of its envelopes has been acknowledged and answered.
func (s *Server) Answer(c *Click) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.deliveries == 0 || c.acknowledged != c.deliveries || len(c.answers) != c.deliveries {
		return "", fmt.Errorf("of %d envelopes, %d are acknowledged, and the answers are %q", c.deliveries, c.acknowledged, c.answers)
	}
	return c.answers[len(c.answers)-1], nil
}

// Told returns all that the click's author was told, whether or not its envelopes were acknowledged.
func (s *Server) Told(c *Click) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(c.answers)
}
