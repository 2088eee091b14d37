package annotations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/config"
)

func TestAfterFailures(t *testing.T) {
	for value, want := range map[string]int{"3": 3, " 1 ": 1, "0": 0, "-2": 0, "two": 0, "2.5": 0, "99999999999999999999": 0} { //nolint:gocritic // the spaces are the case
		effective := Merge(Read(map[string]string{"jobherald/after-failures": value}), nil)
		bad := effective.Check(nil, &config.Watch{})
		isRefused := len(bad) == 1 && strings.Contains(bad[0].Problem, "must be a whole number")
		if got := effective.Hints().AfterFailures; got != want || isRefused != (want == 0) {
			t.Errorf("%q gives %d and %v, want %d", value, got, bad, want)
		}
	}
}

func TestARunbookIsAnHTTPLinkWithNothingThatAChatCouldRead(t *testing.T) {
	for value, want := range map[string]string{
		"https://wiki.example.com/a-b_c?x=1&y=%2F#top":      "https://wiki.example.com/a-b_c?x=1&y=%2F#top",
		"HTTP://[::1]:8080":                                 "http://[::1]:8080",
		"https://wiki.example.com/Größe (alt)":              "https://wiki.example.com/Gr%C3%B6%C3%9Fe%20%28alt%29",
		"https://a.example.com/?<!channel>|@everyone)[`":    "https://a.example.com/?%3C!channel%3E%7C%40everyone%29%5B%60",
		"javascript:alert(1)":                               "",
		"wiki.example.com/backup":                           "",
		"https://a.example.com>/":                           "",
		"https://ana:hunter2@wiki.example.com/":             "",
		"https://a.example.com/" + strings.Repeat("é", 600): "",
	} {
		effective := Merge(Read(map[string]string{"jobherald/runbook": value}), nil)
		bad := effective.Check(nil, &config.Watch{})
		if got := effective.RunbookURL(); got != want || len(bad) > 0 != (want == "") || strings.Contains(fmt.Sprint(bad), "hunter2") {
			t.Errorf("%q gives %q and %v, want %q", value, got, bad, want)
		}
	}
}
