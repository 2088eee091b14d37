// Package teamsapi stands in for a webhook of Microsoft Teams's Workflows app. It is written from Microsoft's documentation.
//
// Like the real one it answers 202 before the card is posted, so a card that breaks a limit is lost without a word to the sender.
package teamsapi

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

const (
	// The documented limit is about 28 KB, and a request of 24,453 bytes has been seen to exceed it within the workflow.
	maxBytes     = 24_000
	maxPosts     = 25
	postsPer     = 300 * time.Second
	maxPerSecond = 4
)

// Refusal is an answer other than 202.
type Refusal struct {
	Status     int
	Code       string
	RetryAfter int
}

// Server is one workflow, which posts to one channel.
type Server struct {
	*httptest.Server
	// WebhookURL ends in Signature, which is its secret.
	WebhookURL, Signature string
	// Now may be replaced before the first request.
	Now func() time.Time

	mu     sync.Mutex
	cards  []Card
	lost   []string
	refuse func(Card) *Refusal
}

// Start starts one. Close it when done.
func Start() *Server {
	s := &Server{Signature: rand.Text(), Now: time.Now}
	s.Server = httptest.NewServer(http.HandlerFunc(s.serve))
	s.WebhookURL = s.URL + "/workflows/1/triggers/manual/paths/invoke?api-version=1&sig=" + s.Signature
	return s
}

// Refuse has fault decide on each card, until it is called with nil.
func (s *Server) Refuse(fault func(Card) *Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = fault
}

// Cards are those that have reached the channel.
func (s *Server) Cards() []Card {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.cards)
}

// Lost says why each card that was accepted did not reach the channel.
func (s *Server) Lost() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lost)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	card, err := parse(body)
	s.mu.Lock()
	fault := s.refuse
	s.mu.Unlock()
	var refusal *Refusal
	switch {
	case r.URL.Query().Get("sig") != s.Signature:
		refusal = &Refusal{Status: http.StatusUnauthorized, Code: "AuthorizationFailed"}
	case r.Method != http.MethodPost, r.Header.Get("Content-Type") != "application/json":
		refusal = &Refusal{Status: http.StatusBadRequest, Code: "InvalidRequestContent"}
	case fault != nil:
		refusal = fault(card)
	}
	if refusal == nil {
		s.post(card, len(body), err)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if refusal.RetryAfter > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(refusal.RetryAfter))
	}
	w.WriteHeader(refusal.Status)
	fmt.Fprintf(w, `{"error":{"code":%q,"message":%q}}`, refusal.Code, "The request to "+r.URL.String()+" failed.")
}

func (s *Server) post(card Card, size int, invalid error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	card.At = s.Now()
	exceeds := func(posts int, per time.Duration) bool {
		return len(s.cards) >= posts && card.At.Sub(s.cards[len(s.cards)-posts].At) < per
	}
	switch {
	case invalid != nil:
		s.lost = append(s.lost, invalid.Error())
	case size > maxBytes:
		s.lost = append(s.lost, fmt.Sprintf("it has %d bytes", size))
	case exceeds(maxPosts, postsPer), exceeds(maxPerSecond, time.Second):
		s.lost = append(s.lost, "it is over the rate limit")
	default:
		s.cards = append(s.cards, card)
	}
}
