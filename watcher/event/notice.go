package event

import "time"

// Notice is an event on its way from the watcher to the sinks, with the hints that must stay out of it.
type Notice struct {
	Event
	Hints Hints
	// Alert is the alert of the event's series as the event has left it. It is nil unless the event bears on it.
	Alert *AlertDetail
	// Silenced is set if a silence covers the event.
	Silenced *Mark
}

// Hints say where a Job wants its events to go. They travel beside an event, and are no part of it.
// They come from annotations, so anyone who can create a Job has written them: a sink checks one before it acts on it.
//
// They are saved with the event, so the JSON names are part of the saved state's format.
type Hints struct {
	Callback     string    `json:"callback,omitempty"`
	SlackChannel string    `json:"slackChannel,omitempty"`
	SlackMention string    `json:"slackMention,omitempty"`
	MuteUntil    time.Time `json:"muteUntil,omitzero"`
	// AfterFailures takes the place of a sink's afterFailures, unless it is zero.
	AfterFailures int `json:"afterFailures,omitempty"`
}
