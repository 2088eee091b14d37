package cmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/dispatch"
)

func TestCheckTellsOfASinksSettingsThatAreHardlyMeant(t *testing.T) {
	const slack = `slack: {token: t, channel: "#a", teams: `
	for entry, want := range map[string]string{
		`events: [job.failed, job.aborted, job.lost], nats: {url: nats, kv: {bucket: B}}`:           "the sink's events lack job.succeeded",
		`events: [job.failed], nats: {url: nats}`:                                                   "",
		`nats: {url: nats, kv: {bucket: B}}`:                                                        "",
		`nats: {url: nats, kv: {name: B}}`:                                                          "the keys here are bucket",
		slack + `[{namespaces: ["*"], channel: "#b"}, {namespaces: [data-*], channel: "#c"}]}`:      "the entry for [data-*] is never used",
		slack + `[{namespaces: [data-*], channel: "#b"}, {namespaces: [data-a], channel: "#c"}]}`:   "the entry for [data-a] is never used",
		slack + `[{namespaces: [data-a], channel: "#b"}, {namespaces: [data-*], channel: "#c"}]}`:   "",
		slack + `[{namespaces: [data-*], channel: "#b"}, {namespaces: [data-a*], channel: "#c"}]}`:  "the entry for [data-a*] is never used",
		slack + `[{namespaces: ["data-?"], channel: "#b"}, {namespaces: [data-*], channel: "#c"}]}`: "",
		slack + `[{namespace: a, channel: "#b"}]}`:                                                  `did you mean "namespaces"?`,
		`alertmanager: {urls: "http://a", labels: {team: "{.Job.Labels.team}"}}`:                    "a template needs two braces",
	} {
		path, said := filepath.Join(t.TempDir(), "config.yaml"), ""
		if err := os.WriteFile(path, []byte("sinks: [{name: it, "+entry+"}]"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, _, err := dispatch.Load(path, dispatch.Options{Kinds: builtInKinds(), Config: config.Options{Warn: func(text string) { said += text }}})
		if err != nil {
			said = err.Error()
		}
		if !strings.Contains(said, want) || want == "" && said != "" {
			t.Errorf("%s gives %q, want %q", entry, said, want)
		}
	}
}
