package config

import "time"

// Alerts says when a sink for people is told of trouble.
type Alerts struct {
	// AfterFailures is how many runs of a series must fail in a row.
	AfterFailures int `yaml:"afterFailures"`
	// RepeatAfter is how long trouble of that kind is then not told again.
	RepeatAfter time.Duration `yaml:"repeatAfter"`
	// RemindAfter is how long an open alert may go unmentioned. Zero means for ever.
	RemindAfter time.Duration `yaml:"remindAfter"`
}

// DefaultAlerts is what a sink for people has if the file says nothing.
func DefaultAlerts() Alerts { return Alerts{AfterFailures: 1, RepeatAfter: time.Hour} }

func (a Alerts) validate(s *section) {
	if a.AfterFailures < 1 {
		s.errorf("afterFailures", "must be 1 or more")
	}
	if a.RemindAfter != 0 && a.RemindAfter < time.Second {
		s.errorf("remindAfter", "must be 1s or more, or 0s for no reminders")
	}
}
