package slack

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// A story's last event may never come, as when its CronJob is deleted. A yearly one still fits in this.
const keepStoriesFor = 400 * 24 * time.Hour

// story is what has been posted about one Job, or about a CronJob and all its runs.
// It is part of the saved state's format.
type story struct {
	// Channel is where it was routed, which after a fallback is not where Thread is.
	Channel string `json:"channel,omitempty"`
	// Thread is zero if it began in a digest or by an incoming webhook.
	Thread thread `json:"thread,omitzero"`
	// Began is the summary in the thread's first message.
	Began string `json:"began,omitempty"`
	// Open holds each trouble that was posted and is not over, with the UID of the run that has it, or "" once that has ended.
	Open map[event.Type]string `json:"open,omitempty"`
	// Said holds the time of the event that last put each trouble in the channel.
	Said map[event.Type]time.Time `json:"said,omitempty"`
	// Told is the ID of an event that has been posted, and has yet to update the first message.
	Told string `json:"told,omitempty"`
}

// thread is a posted message.
type thread struct {
	Channel   string `json:"channel"` // its name, or what else it was posted to
	ChannelID string `json:"channelID"`
	Timestamp string `json:"ts"`
}

// storyName is also the lane's, so a CronJob's runs are handled in order.
func storyName(e event.Event) string {
	if cronJob := e.Data.CronJob; cronJob != nil {
		return "cronjob/" + cronJob.Namespace + "/" + cronJob.Name + "/" + cronJob.UID
	}
	return "job/" + e.Subject + "/" + runOf(e)
}

func runOf(e event.Event) string {
	if e.Data.Job == nil {
		return ""
	}
	return e.Data.Job.UID
}

func newStory(channel string) story {
	return story{Channel: channel, Open: map[event.Type]string{}, Said: map[event.Type]time.Time{}}
}

func recall(memory *ability.Memory, e event.Event) story {
	s := newStory("")
	var saved story
	// One that cannot be read is begun again, which at worst costs a message.
	if json.Unmarshal(memory.Get(storyName(e)), &saved) == nil {
		maps.Copy(s.Open, saved.Open)
		maps.Copy(s.Said, saved.Said)
		s.Channel, s.Thread, s.Began, s.Told = saved.Channel, saved.Thread, saved.Began, saved.Told
	}
	return s
}

func (s story) clone() story {
	s.Open, s.Said = maps.Clone(s.Open), maps.Clone(s.Said)
	return s
}

func (s story) save(memory *ability.Memory, e event.Event, repeatAfter time.Duration) {
	keep := keepStoriesFor
	if len(s.Open) == 0 {
		s.Thread, s.Began, keep = thread{}, "", repeatAfter
	}
	value, err := json.Marshal(s)
	if err != nil || len(s.Open)+len(s.Said) == 0 {
		value = nil
	}
	if !slices.Equal(value, memory.Get(storyName(e))) {
		memory.Set(storyName(e), value, keep)
	}
}

func (s story) hasThread() bool { return s.Thread != thread{} }

// streakTypes are the troubles that a CronJob recovers from.
var streakTypes = []event.Type{event.JobFailed, event.JobLost, event.CronJobMissed}

func isTrouble(t event.Type) bool {
	return slices.Contains(streakTypes, t) || t == event.JobStuck || t == event.JobOverdue || t == event.JobRetrying
}

func isGoodNews(t event.Type) bool {
	return t == event.JobUnstuck || t == event.JobSucceeded || t == event.CronJobRecovered
}

func (s story) isFailing() bool {
	return slices.ContainsFunc(streakTypes, func(t event.Type) bool { _, open := s.Open[t]; return open })
}

// advance closes the troubles that e ends, and reports whether e bears on any.
func (s story) advance(e event.Event) (bears bool) {
	for trouble, run := range s.Open {
		ofThisRun := run != "" && run == runOf(e)
		ends := false
		switch e.Type {
		case event.CronJobRecovered:
			ends = true
		case event.JobSucceeded: // a streak is left to cronjob.recovered, which follows
			ends = ofThisRun || run == "" && trouble != event.JobFailed && trouble != event.CronJobMissed
		case event.JobUnstuck:
			ends = ofThisRun && trouble == event.JobStuck
		}
		bears = bears || ends || ofThisRun
		switch {
		case ends:
			delete(s.Open, trouble)
			// A run that is slow or retries and then succeeds needs nobody, so the next one may stay quiet.
			if trouble != event.JobOverdue && trouble != event.JobRetrying {
				delete(s.Said, trouble)
			}
		case ofThisRun && e.Type.IsVerdict():
			s.Open[trouble] = ""
		case ofThisRun && e.Type == event.JobSuspended && trouble == event.JobStuck:
			delete(s.Said, trouble)
		}
	}
	return bears
}
