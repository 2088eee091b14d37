package saved

import (
	"encoding/json"
	"html"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// In format 2 the Slack sink kept its alerts in its notes, and decided on each event as it sent it.

// slackNoteLifetime is how long format 2 kept a note from its last change.
const slackNoteLifetime = 400 * 24 * time.Hour

// slackAlert is a note of format 2. Its key is "cronjob/NAMESPACE/NAME/UID" or "job/NAMESPACE/NAME/UID".
type slackAlert struct {
	slackThread
	// FirstSummary is escaped.
	FirstSummary string `json:"began,omitempty"`
	// Open holds each trouble that was posted and is not over, with the UID of the run that has it, or "" once that has ended.
	Open map[event.Type]string `json:"open,omitempty"`
	// LastPosted holds the time of the event that last put each trouble in the channel.
	LastPosted map[event.Type]time.Time `json:"said,omitempty"`
}

// slackThread is the part that stays in a note, under the alert's key.
type slackThread struct {
	Channel  string          `json:"channel,omitempty"`
	Thread   json.RawMessage `json:"thread,omitempty"`
	PostedID string          `json:"told,omitempty"`
}

// moveAlertsOutOfNotes turns Slack's alerts into those of format 3, and keeps their threads.
func (s *Sink) moveAlertsOutOfNotes() {
	notes := extension.Notes{}
	for _, page := range s.Notes {
		maps.Copy(notes, *page)
	}
	// Of CronJobs that had the same name, the last to be written counts.
	keys := slices.SortedFunc(maps.Keys(notes), func(a, b string) int { return notes[a].Until.Compare(notes[b].Until) })
	alerts := oldAlerts{}
	for _, key := range keys {
		note := notes[key]
		old, data, isAlert := parseSlackAlert(key, note.Value)
		if !isAlert {
			continue
		}
		name := strings.Join(strings.Split(key, "/")[1:3], "/")
		alertKey := "/" + name // the note does not name its cluster
		alerts[name] = old.state(alertKey, data, note.Until)
		delete(notes, key)
		delete(notes, alertKey)
		if old.Thread != nil || old.PostedID != "" {
			note.Value, _ = json.Marshal(old.slackThread) // text, and JSON that has been read
			notes[alertKey] = note
		}
	}
	if len(alerts) > 0 {
		s.Notes = []*extension.Notes{&notes}
		s.addOldAlerts(alerts)
	}
}

// parseSlackAlert also returns what the note tells of the alert's first event.
func parseSlackAlert(key string, value json.RawMessage) (old slackAlert, data event.Data, isAlert bool) {
	parts := strings.Split(key, "/")
	if len(parts) != 4 || json.Unmarshal(value, &old) != nil {
		return old, data, false
	}
	kind, namespace, name, uid := parts[0], parts[1], parts[2], parts[3]
	data.Summary = html.UnescapeString(old.FirstSummary)
	if kind == "cronjob" {
		data.CronJob = &event.CronJob{Namespace: namespace, Name: name, UID: uid}
	} else {
		data.Job = &event.Job{Namespace: namespace, Name: name, UID: uid}
	}
	return old, data, old.Open != nil || old.LastPosted != nil
}

func (a slackAlert) state(key string, data event.Data, expiresAt time.Time) oldAlert {
	state := oldAlert{LastTold: a.LastPosted}
	for _, eventType := range slices.Sorted(maps.Keys(a.Open)) {
		at := a.LastPosted[eventType]
		if at.IsZero() {
			at = expiresAt.Add(-slackNoteLifetime)
		}
		about := data
		if run := a.Open[eventType]; run != "" && data.CronJob != nil {
			about.Job = &event.Job{Namespace: data.CronJob.Namespace, Name: data.CronJob.Name, UID: run}
		}
		state.Troubles = append(state.Troubles, oldTrouble{Event: new(event.New(key+"_"+eventType.Short(), eventType, at, about)), IsTold: true})
		state.Told = &oldTold{Key: key, OpenID: key, Audience: a.Channel}
	}
	return state
}

// routeUndecidedEventsAgain is for what was pending for a sink for people, which had not been made a notification yet.
func (s *Sink) routeUndecidedEventsAgain() {
	if isFormat3 := len(valueOf(s.Queue.Status).Events) > 0; isFormat3 {
		return
	}
	for _, page := range s.Queue.Pages {
		for i := range *page {
			if e := &(*page)[i]; e.DeadReason == "" && e.Alert == nil {
				e.Unrouted = true
			}
		}
	}
}
