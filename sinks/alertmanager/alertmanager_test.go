package alertmanager_test

import (
	"testing"

	"github.com/jobherald/jobherald/sinks/alertmanager"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
)

func TestBadSettingsAreRefused(t *testing.T) {
	testkit.WantRefused(t, alertmanager.Kind(), map[string]string{
		`{}`: "urls: is missing",
		`{urls: ["user:hidden@alertmanager:9093"]}`:              "is no HTTP address",
		`{urls: "http://a", labels: {my-team: data}}`:            "is no label name",
		`{urls: "http://a", labels: {a: "{{.Team}}"}}`:           "Team",
		`{urls: "http://a", labels: {a: "{{.Job.Labels.a-b}}"}}`: "write {{index",
		`{urls: "http://a", labels: {series: all}}`:              "tells one alert from another",
		`{urls: "http://a", labels: {series_kind: a}}`:           "tells one alert from another",
		`{urls: "http://a", renewEvery: 1h}`:                     "must be from 1s to 3m",
	})
}
