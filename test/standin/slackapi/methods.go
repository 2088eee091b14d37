package slackapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/time/rate"
)

// method serves one of the Web API's. What do leaves in the message goes into the answer.
func (s *Server) method(do func(*Message) *Refusal) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		m := Message{
			Text: r.PostFormValue("text"), Parse: r.PostFormValue("parse"), LinkNames: r.PostFormValue("link_names") != "",
			UnfurlLinks: new(r.PostFormValue("unfurl_links") != "false"), UnfurlMedia: new(r.PostFormValue("unfurl_media") != "false"),
			Channel: r.PostFormValue("channel"), Timestamp: r.PostFormValue("ts"),
			Thread: r.PostFormValue("thread_ts"), Broadcast: r.PostFormValue("reply_broadcast") == "true",
		}
		var refusal *Refusal
		token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostFormValue("token"))
		switch {
		case token != s.Token:
			refusal = &Refusal{Code: "invalid_auth"}
		case json.Unmarshal([]byte(cmp.Or(r.PostFormValue("blocks"), "null")), &m.Blocks) != nil:
			refusal = &Refusal{Code: "invalid_blocks_format"}
		case json.Unmarshal([]byte(cmp.Or(r.PostFormValue("attachments"), "null")), &m.Attachments) != nil:
			refusal = &Refusal{Code: "invalid_attachments"}
		default:
			refusal = s.take(&m, do)
		}
		w.Header().Set("Content-Type", "application/json")
		if refusal == nil {
			thread := ""
			if m.Thread != "" {
				thread = fmt.Sprintf(`,"thread_ts":%q`, m.Thread)
			}
			fmt.Fprintf(w, `{"ok":true,"channel":%q,"ts":%q,"message":{"type":"message","ts":%[2]q%s}}`, m.Channel, m.Timestamp, thread)
			return
		}
		refusal.writeHeader(w, cmp.Or(refusal.APIStatus, http.StatusOK))
		fmt.Fprintf(w, `{"ok":false,"error":%q}`, refusal.Code)
	}
}

func (s *Server) webhook(w http.ResponseWriter, r *http.Request) {
	m := Message{Channel: Channel}
	refusal := &Refusal{Code: "invalid_payload", WebhookStatus: http.StatusBadRequest}
	if json.NewDecoder(r.Body).Decode(&m) == nil {
		refusal = s.take(&m, s.post)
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

// take vets the message, and runs do under the lock.
func (s *Server) take(m *Message, do func(*Message) *Refusal) *Refusal {
	problem := m.problem()
	m.shown = m.blocksShown()
	s.mu.Lock()
	fault := s.fault
	if problem != "" {
		s.invalid = append(s.invalid, problem)
	}
	s.mu.Unlock()
	if problem != "" {
		return &Refusal{Code: "invalid_blocks", WebhookStatus: http.StatusBadRequest}
	}
	if fault != nil {
		if refusal := fault(*m); refusal != nil {
			return refusal
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return do(m)
}

func (s *Server) post(m *Message) *Refusal {
	c := s.channel(m.Channel)
	switch {
	case c == nil:
		return &Refusal{Code: "channel_not_found"}
	case !c.isMember:
		return &Refusal{Code: "not_in_channel"}
	case m.Thread != "" && s.find(c, m.Thread) == nil:
		// Slack's docs are silent on this. Users report that it answers ok, and posts the reply in the channel.
		m.Thread, m.Broadcast = "", false
	}
	if refusal := s.limit(c.limit, s.allPosts); refusal != nil {
		return refusal
	}
	s.posted++
	m.Channel, m.At = c.name, s.Now()
	m.Timestamp = fmt.Sprintf("%d.%06d", m.At.Unix(), s.posted)
	s.messages = append(s.messages, *m)
	m.Channel = c.id
	return nil
}

func (s *Server) update(m *Message) *Refusal {
	c := s.channel(m.Channel)
	if c == nil || c.id != m.Channel { // a name will not do here
		return &Refusal{Code: "channel_not_found"}
	}
	original := s.find(c, m.Timestamp)
	if original == nil {
		return &Refusal{Code: "message_not_found"}
	}
	refusal := s.limit(s.updates)
	if refusal == nil && m.Attachments != nil {
		original.Attachments = m.Attachments
	}
	if refusal == nil && !m.changesOnlyAttachments() {
		original.Update = m
	}
	return refusal
}

func (s *Server) limit(limiters ...*rate.Limiter) *Refusal {
	if slices.ContainsFunc(limiters, func(l *rate.Limiter) bool { return !l.AllowN(s.Now(), 1) }) {
		s.limited++
		return &Refusal{Code: "ratelimited", WebhookStatus: http.StatusTooManyRequests, APIStatus: http.StatusTooManyRequests, RetryAfter: 1}
	}
	return nil
}

func (s *Server) channel(nameOrID string) *channel {
	for _, c := range s.channels {
		if nameOrID == c.name || nameOrID == c.id {
			return c
		}
	}
	return nil
}

// find returns a message that is no reply.
func (s *Server) find(c *channel, timestamp string) *Message {
	for i, m := range s.messages {
		if m.Channel == c.name && m.Timestamp == timestamp && m.Thread == "" {
			return &s.messages[i]
		}
	}
	return nil
}
