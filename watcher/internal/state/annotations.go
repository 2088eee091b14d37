package state

// Annotations are the jobherald/ annotations, as written. A nil *Annotations has none, as most Jobs do.
type Annotations struct {
	Ignore           string `json:"ignore,omitempty"`
	StuckAfter       string `json:"stuckAfter,omitempty"`
	ExpectedDuration string `json:"expectedDuration,omitempty"`
	MainContainer    string `json:"mainContainer,omitempty"`
	Progress         string `json:"progress,omitempty"`
	Callback         string `json:"callback,omitempty"`
	SlackChannel     string `json:"slackChannel,omitempty"`
	SlackMention     string `json:"slackMention,omitempty"`
	MuteUntil        string `json:"muteUntil,omitempty"`
	Series           string `json:"series,omitempty"`
	SuccessWithin    string `json:"successWithin,omitempty"`
	StartWithin      string `json:"startWithin,omitempty"`
	MinDuration      string `json:"minDuration,omitempty"`
	AfterFailures    string `json:"afterFailures,omitempty"`
	Result           string `json:"result,omitempty"`
	Email            string `json:"email,omitempty"`
	Runbook          string `json:"runbook,omitempty"`
	// Unknown is a key with the prefix that is none of these. It is only warned of, and so is not stored.
	Unknown string `json:"-"`
}
