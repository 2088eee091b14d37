package alertmanager

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

const (
	// An end is dated back by this much. A replica whose clock has yet to reach it would keep the later end of the last renewal.
	backdate = time.Minute
)

// postable is one alert of Alertmanager's API v2. Its labels are its identity, so all that changes is in its annotations.
type postable struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`

	identity identity
	hasEnded bool
	// silence is the comment of the silence that is to cover it. It is empty if none is to.
	silence string
}

// identity is a digest of the labels.
type identity string

func identityOf(labels map[string]string) identity {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", labels))
	return identity(hex.EncodeToString(sum[:16]))
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

func (s *sink) postableOf(envelope extension.Envelope, now time.Time) *postable {
	m := message.Of(envelope, s.links)
	a := &postable{
		Labels: s.labelsOf(m), Annotations: map[string]string{}, StartsAt: now, EndsAt: now.Add(lifetime), silence: silenceComment(envelope.Alert),
	}
	a.identity = identityOf(a.Labels)
	if since := envelope.Alert.Since; !since.IsZero() && since.Before(now) {
		a.StartsAt = since
	}
	for i, l := range m.Links {
		name := "link_" + strings.Trim(notInAName.ReplaceAllString(strings.ToLower(l.Text), "_"), "_")
		for name == "link_" || a.Annotations[name] != "" { // a text in another script leaves nothing, or the same as another
			name += strconv.Itoa(i + 1)
		}
		a.Annotations[name] = l.URL
	}
	if len(m.Links) > 0 {
		a.GeneratorURL = m.Links[0].URL
	}
	if runbook := m.Event.Data.Runbook; runbook != "" {
		a.Annotations["runbook_url"] = runbook // the name that other rules' alerts have, and receivers' templates know
	}
	m.Links = nil
	// Alertmanager's templates put annotations into chat messages as they are.
	for name, text := range map[string]string{"summary": m.Headline(), "description": m.Text(), "cause": m.Cause, "hint": m.Hint, "command": m.Command} {
		if text != "" {
			a.Annotations[name] = message.Inert(text)
		}
	}
	if !isFiring(envelope.Alert.Action) {
		return a.ended(now)
	}
	return a
}

func (a postable) ended(now time.Time) *postable {
	a.EndsAt, a.hasEnded = now.Add(-backdate), true
	if a.EndsAt.Before(a.StartsAt) { // which Alertmanager refuses
		a.StartsAt = a.EndsAt
	}
	return &a
}
