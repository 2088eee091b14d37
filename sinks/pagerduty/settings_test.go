package pagerduty_test

import (
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/pagerduty"
)

func TestBadSettingsAreRefused(t *testing.T) {
	testkit.WantRefused(t, pagerduty.Kind(), map[string]string{
		`{}`: "routingKey: is missing",
		`{routingKey: "https://events.pagerduty.com/integration/hidden/enqueue"}`: "without its URL",
		`{routingKey: hidden, url: events.pagerduty.com}`:                         "is no HTTP address",
		`{routingKey: hidden, links: [{text: Logs, url: "{{.Nome}}"}]}`:           "Nome",
	})
}
