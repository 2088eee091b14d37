package daemon

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/history"
	"github.com/jobherald/jobherald/sinks/webhook"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// TestEveryValueOfEveryFormatSurvivesALoad fails when a saved field is renamed or dropped without a migration.
func TestEveryValueOfEveryFormatSurvivesALoad(t *testing.T) {
	fixtures := []string{"3-alerts"}
	for format := 1; format <= ledger.Format; format++ {
		fixtures = append(fixtures, fmt.Sprint(format))
	}
	for _, fixture := range fixtures {
		// On the simulated clock it is the year 2000, so nothing has expired.
		synctest.Test(t, func(t *testing.T) {
			store := ledgertest.NewMemory()
			saved, format := loadFixture(t, store, fixture), int(fixture[0]-'0')
			kept := keptValues(t, store)
			for value := range saved {
				// A sink's last error is not restored, nor is the page of an idle sink that is not in the config.
				isAboutSink := strings.HasPrefix(value, ".standing") || strings.HasPrefix(value, ".sink=")
				// Package sinks/internal/saved and old_alerts_test.go check what becomes of these.
				isMigrated := format == 2 && strings.HasPrefix(value, ".notes") || format == 3 && strings.HasPrefix(value, ".alerts.")
				if format <= 3 && strings.HasPrefix(value, ".series.") {
					value = withKindInKey(saved, value)
				}
				if !kept[value] && !kept[".known"+value] && !isAboutSink && !isMigrated {
					t.Errorf("format %s has lost %s", fixture, value)
				}
			}
			if len(saved) < 100 {
				t.Errorf("format %s has only %d values", fixture, len(saved))
			}
		})
	}
}

// withKindInKey returns where a value of a series is, now that its key has the kind too.
func withKindInKey(saved map[string]bool, value string) string {
	namespace, rest, _ := strings.Cut(value, "/")
	name, _, _ := strings.Cut(rest, ".")
	for other := range saved {
		if kind, found := strings.CutPrefix(other, namespace+"/"+name+".kind="); found {
			return namespace + "/" + strings.Trim(kind, `"`) + "/" + rest
		}
	}
	return value
}

// Notes, alerts and records are kept only for a sink that is in the config. Package slack checks that it can read what is inside its notes.
const fixtureSinks = `sinks:
  - {name: chat, alerts: {}, webhook: {url: "https://example.com"}}
  - {name: pager, alerts: {}, webhook: {url: "https://example.com"}}
  - {name: held, alerts: {}, webhook: {url: "https://example.com"}}
  - {name: history, history: {postgres: "postgres://example.com/jobs"}}
`

// keptValues returns the values that a leader has after it has loaded the state.
func keptValues(t *testing.T, store *ledgertest.Memory) map[string]bool {
	t.Helper()
	loaded, err := ledger.New(store, "").Load(t.Context())
	must(t, err)
	dispatcher := restoredSinks(t, loaded)
	kept := map[string]bool{}
	text, err := json.Marshal(loaded.Watch)
	must(t, err)
	addValues(kept, "", text)
	for _, page := range dispatcher.Undelivered() {
		text, err := page.MarshalBinary()
		must(t, err)
		addValues(kept, "", text)
	}
	return kept
}

func restoredSinks(t *testing.T, loaded ledger.State) *dispatch.Dispatcher {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(path, []byte(fixtureSinks), 0o600))
	_, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{webhook.Kind(), history.Kind()}})
	must(t, err)
	t.Cleanup(func() { must(t, dispatcher.Close()) })
	must(t, dispatcher.RestoreFrom(loaded.Backlog))
	return dispatcher
}

// loadFixture fills the store, and returns the values of all its parts.
func loadFixture(t *testing.T, store *ledgertest.Memory, name string) map[string]bool {
	t.Helper()
	text, err := os.ReadFile("../../test/e2e/testdata/state-format-" + name + ".json")
	must(t, err)
	var fixture corev1.SecretList
	must(t, json.Unmarshal(text, &fixture))
	values := map[string]bool{}
	for _, secret := range fixture.Items {
		if record := (ledger.Record{Version: "1", Data: secret.Data}); secret.Name == "jobherald-state" {
			store.HeadRecord = record
		} else {
			store.Chunks[secret.Name] = record
		}
		for _, data := range secret.Data {
			if unzipper, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
				part, err := io.ReadAll(unzipper)
				must(t, err)
				addValues(values, "", part)
			}
		}
	}
	return values
}

// addValues notes each leaf of a JSON document as "path=value". A list's items share its path.
func addValues(values map[string]bool, path string, text json.RawMessage) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if json.Unmarshal(text, &object) != nil && json.Unmarshal(text, &list) != nil {
		values[path+"="+string(text)] = true
	}
	for key, value := range object {
		addValues(values, path+"."+key, value)
	}
	for _, item := range list {
		addValues(values, path, item)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheJobsOfEarlierFormatsAreReadAgain(t *testing.T) {
	for format := 1; format <= ledger.Format; format++ {
		cursors := loadedFixture(t, format).Cursors
		if got, want := cursors["fixture"].Reread, format < 3; got != want || len(cursors) != 1 {
			t.Errorf("format %d has the cursors %+v", format, cursors)
		}
	}
}

func TestAPodThatEndedUnderFormat2BeginsANewStreak(t *testing.T) {
	for uid, summary := range loadedFixture(t, 2).Pods {
		if got := cmp.Or(summary.Streak, &state.Streak{}); *got != (state.Streak{SucceededAt: summary.FinishedAt}) {
			t.Errorf("the last Pod of %s ended at %s, and its streak is %+v", uid, summary.FinishedAt, got)
		}
	}
}

func loadedFixture(t *testing.T, format int) state.State {
	t.Helper()
	store := ledgertest.NewMemory()
	loadFixture(t, store, fmt.Sprint(format))
	loaded, err := ledger.New(store, "").Load(t.Context())
	must(t, err)
	return loaded.Watch.State
}
