package message

// Headline is the one line that a pager shows. Unlike Summary, it says that the series flaps, and how often.
func (m Message) Headline() string {
	if m.Alert.Flapping == nil || !m.Alert.Action.Raises() {
		return m.Summary
	}
	return m.Heading + ": " + m.digestName() + ". " + m.Summary
}
