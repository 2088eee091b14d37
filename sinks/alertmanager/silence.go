package alertmanager

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	silencesPath = "/api/v2/silences"
	// author marks the only silences that the sink changes.
	author = "jobherald"
	// A silence lapses unless it is extended, as an alert does, so none is left behind for long. It always outlasts its alert.
	silenceLifetime = 40 * time.Minute
	extendWithin    = lifetime + 5*time.Minute
	maxComment      = 300
)

// silenceComment says why Alertmanager is to tell nobody of the alert. It is empty if Alertmanager is to tell.
func silenceComment(n alert.Notification) string {
	switch {
	case n.Action == alert.Expire: // Alertmanager would announce its end as a recovery
		return "The alert has expired, which is no recovery."
	case !isFiring(n.Action):
		return ""
	}
	var sentences []string
	for _, mark := range []struct {
		*event.Mark
		verb string
	}{{n.Acknowledged, "Acknowledged"}, {n.Silenced, "Silenced"}} {
		if mark.Mark == nil {
			continue
		}
		text := mark.verb + " by " + message.Line(mark.By, maxComment)
		if !mark.Until.IsZero() {
			text += " until " + mark.Until.UTC().Format(time.RFC3339)
		}
		if comment := message.Line(mark.Comment, maxComment); comment != "" {
			text += ": " + comment
		}
		sentences = append(sentences, text)
	}
	return strings.Join(sentences, "; ")
}

// silence is one of Alertmanager's API v2.
type silence struct {
	ID        string    `json:"id,omitempty"`
	Matchers  []matcher `json:"matchers"`
	StartsAt  time.Time `json:"startsAt"`
	EndsAt    time.Time `json:"endsAt"`
	CreatedBy string    `json:"createdBy"`
	Comment   string    `json:"comment"`
	Status    struct {
		State string `json:"state"`
	} `json:"status,omitzero"`
}

type matcher struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	IsRegex bool   `json:"isRegex"`
	IsEqual bool   `json:"isEqual"`
}

// matchersOf matches one alert alone. For one without a kind it asks for none, so as not to cover its namesakes that have one.
func matchersOf(labels map[string]string) (matchers []matcher) {
	all := map[string]string{labelKind: ""}
	maps.Copy(all, labels)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		matchers = append(matchers, matcher{Name: name, Value: all[name], IsEqual: true})
	}
	return matchers
}

// covers returns the alert for which a jobherald has made the silence. It is empty for any other silence, and for one that is over.
func (s *silence) covers() identity {
	if s.CreatedBy != author || s.Status.State == "expired" {
		return ""
	}
	labels := map[string]string{}
	for _, m := range s.Matchers {
		if m.Name != labelKind || m.Value != "" {
			labels[m.Name] = m.Value
		}
	}
	if !slices.Equal(s.Matchers, matchersOf(labels)) {
		return ""
	}
	return identityOf(labels)
}

// listSilences returns jobherald's without their matchers. Those of one alert are in the same order at every replica.
// It reads one at a time, because Alertmanager also lists all that have ended in the last days.
func (e endpoint) listSilences(ctx context.Context) (map[identity][]silence, *sinks.Error) {
	found := map[identity][]silence{}
	failure := e.call(ctx, http.MethodGet, silencesPath, nil, func(body io.Reader) error {
		decoder := json.NewDecoder(body)
		if first, _ := decoder.Token(); first != json.Delim('[') {
			return errNoList
		}
		for decoder.More() {
			var s silence
			if decoder.Decode(&s) != nil {
				return errNoList
			}
			if id := s.covers(); id != "" {
				s.Matchers = nil
				found[id] = append(found[id], s)
			}
		}
		if _, err := decoder.Token(); err != nil {
			return errNoList
		}
		return nil
	})
	for _, some := range found {
		slices.SortFunc(some, func(a, b silence) int { return cmp.Compare(a.ID, b.ID) })
	}
	return found, failure
}

// errNoList leaves out what the answer was, because servers echo credentials.
var errNoList = errors.New("the answer is no whole list of silences")

// putSilence creates one, or changes the one that has its ID. It returns the ID, which a change may replace.
func (e endpoint) putSilence(ctx context.Context, s silence) (id string, failure *sinks.Error) {
	body, _ := json.Marshal(s) // text, and times of the present
	var answer struct{ SilenceID string }
	failure = e.call(ctx, http.MethodPost, silencesPath, body, func(body io.Reader) error {
		if json.NewDecoder(body).Decode(&answer) != nil || answer.SilenceID == "" {
			return errors.New("the answer names no silence")
		}
		return nil
	})
	return answer.SilenceID, failure
}

func (e endpoint) expireSilence(ctx context.Context, id string) *sinks.Error {
	return e.call(ctx, http.MethodDelete, "/api/v2/silence/"+url.PathEscape(id), nil, nil)
}
