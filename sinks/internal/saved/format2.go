package slack

import (
	"encoding/json"
	"html"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// format2Note holds an alert beside its thread. Its key is "cronjob/NAMESPACE/NAME/UID" or "job/NAMESPACE/NAME/UID".
type format2Note struct {
	note
	// FirstSummary is escaped.
	FirstSummary string `json:"began,omitempty"`
	// Open holds each trouble that was posted and is not over, with the UID of the run that has it, or "" once that has ended.
	Open map[event.Type]string `json:"open,omitempty"`
	// LastPosted holds the time of the event that last put each trouble in the channel.
	LastPosted map[event.Type]time.Time `json:"said,omitempty"`
}

// MigrateNotes hands the alerts in notes of format 2 to the policy, and keeps their threads.
func (s *sink) MigrateNotes(memory *extension.Memory) alert.Shard {
	old := extension.Notes{}
	for _, notes := range memory.Shards() {
		maps.Copy(old, *notes)
	}
	// Of CronJobs that had the same name, the last to be written counts.
	keys := slices.SortedFunc(maps.Keys(old), func(a, b string) int { return old[a].Until.Compare(old[b].Until) })
	alerts := alert.Shard{}
	for _, key := range keys {
		parts := strings.Split(key, "/")
		var saved format2Note
		if len(parts) != 4 || json.Unmarshal(old[key].Value, &saved) != nil || saved.Open == nil && saved.LastPosted == nil {
			continue
		}
		kind, namespace, name, uid := parts[0], parts[1], parts[2], parts[3]
		data := event.Data{Summary: html.UnescapeString(saved.FirstSummary), Job: &event.Job{Namespace: namespace, Name: name, UID: uid}}
		if kind == "cronjob" {
			data.Job, data.CronJob = nil, &event.CronJob{Namespace: namespace, Name: name, UID: uid}
		}
		newKey := "/" + namespace + "/" + name // the note does not name its cluster
		alerts[namespace+"/"+name] = saved.state(newKey, data, old[key].Until)
		memory.Set(key, nil, 0)
		saved.save(memory, newKey)
	}
	return alerts
}

func (n format2Note) state(key string, data event.Data, expiresAt time.Time) alert.State {
	state := alert.State{LastTold: n.LastPosted, ExpiresAt: expiresAt}
	for _, eventType := range slices.Sorted(maps.Keys(n.Open)) {
		at := n.LastPosted[eventType]
		if at.IsZero() {
			at = expiresAt.Add(-keepNotesFor)
		}
		t := alert.Trouble{Event: new(event.New(key, eventType, at, data)), Since: at, LeftAt: at, IsTold: true}
		if run := n.Open[eventType]; run != "" {
			t.Runs, t.LeftAt = []string{run}, time.Time{}
		}
		if state.Told == nil {
			state.Told = &alert.Told{Key: key, OpenID: key, Since: at, Was: data.Summary, Audience: n.Channel}
		}
		state.Told.NeedsRecovery = state.Told.NeedsRecovery || eventType == event.JobFailed || eventType == event.CronJobMissed
		state.Troubles = append(state.Troubles, t)
	}
	return state
}
