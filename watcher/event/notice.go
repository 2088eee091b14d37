package event

import (
	"fmt"
	"slices"
	"time"
)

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
	Email        string    `json:"email,omitempty"`
	MuteUntil    time.Time `json:"muteUntil,omitzero"`
	// AfterFailures takes the place of a sink's afterFailures, unless it is zero.
	AfterFailures int `json:"afterFailures,omitempty"`
}

// The annotations by which a Job asks to have its events or alerts sent somewhere.
const (
	AnnotationCallback     = "jobherald/callback"
	AnnotationSlackChannel = "jobherald/slack-channel"
	AnnotationSlackMention = "jobherald/slack-mention"
	AnnotationEmail        = "jobherald/email"
)

// Routing is one of those annotations, as a Job has it.
type Routing struct{ Annotation, Value string }

// Routing lists those that are set.
func (h Hints) Routing() []Routing {
	all := []Routing{{AnnotationCallback, h.Callback}, {AnnotationSlackChannel, h.SlackChannel}, {AnnotationSlackMention, h.SlackMention}, {AnnotationEmail, h.Email}}
	return slices.DeleteFunc(all, func(r Routing) bool { return r.Value == "" })
}

// WhyUnhonoured says that no sink follows it, and what it would take. It leaves out a callback's URL, which may hold a secret.
func (r Routing) WhyUnhonoured() string {
	what := fmt.Sprintf("no sink honours %s %.200q", r.Annotation, r.Value)
	switch r.Annotation {
	case AnnotationCallback:
		return "no sink honours " + r.Annotation + ". Its URL must be under a prefix that a webhook sink's callbacks allow for this namespace"
	case AnnotationSlackChannel:
		return what + ". The channel must be in allowChannels of this namespace's entry in a slack sink's teams"
	case AnnotationSlackMention:
		return what + " in full. Each must be an ID such as U0123ABCD, and be in allowMentions of this namespace's entry in a slack sink's teams"
	}
	return what + " in full. It takes up to 10 addresses, whose domains must be in allowDomains of this namespace's entry in an email sink's teams"
}
