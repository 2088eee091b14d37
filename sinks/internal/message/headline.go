package message

import "github.com/jobherald/jobherald/sinks/internal/alert"

// Headline is the one line that a pager shows. Unlike Summary, it says that the series flaps and how often, or that an end is no recovery.
func (m Message) Headline() string {
	if m.Alert.Action == alert.Expire {
		return m.Heading + ", which is no recovery: " + m.Subject + ". " + m.Summary
	}
	if m.Alert.Flapping == nil || !m.Alert.Action.Raises() && m.Alert.Action != alert.Suppress {
		return m.Summary
	}
	return m.Heading + ": " + m.digestName() + ". " + m.Summary
}
