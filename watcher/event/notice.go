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

// Routing lists which of those annotations are set.
func (h Hints) Routing() (annotations []string) {
	for _, hint := range [...]struct{ annotation, value string }{
		{AnnotationCallback, h.Callback}, {AnnotationSlackChannel, h.SlackChannel}, {AnnotationSlackMention, h.SlackMention}, {AnnotationEmail, h.Email},
	} {
		if hint.value != "" {
			annotations = append(annotations, hint.annotation)
		}
	}
	return annotations
}

// WhyUnhonoured says that no sink follows one of those annotations, and what would allow it.
func WhyUnhonoured(annotation string) string {
	setting := map[string]string{
		AnnotationCallback:     "a webhook sink with a prefix under callbacks",
		AnnotationSlackChannel: "a slack sink with a team whose allowChannels has it",
		AnnotationSlackMention: "a slack sink with a team whose allowMentions has each ID",
		AnnotationEmail:        "an email sink with a team whose allowDomains has each address's domain",
	}[annotation]
	return "no sink honours " + annotation + " in full; that takes " + setting + ", for this namespace"
}
