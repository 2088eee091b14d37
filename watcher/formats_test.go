package watcher

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
)

// TestEveryValueOfEveryFormatSurvivesALoad fails when a saved field is renamed or dropped without a migration.
func TestEveryValueOfEveryFormatSurvivesALoad(t *testing.T) {
	for format := 1; format <= ledger.Format; format++ {
		m := &model{T: t, store: ledgertest.NewMemory()}
		saved := m.loadFixture(format)
		state, _, err := ledger.New(m.store, "").Load(t.Context())
		m.must(err)
		_, dispatcher, err := sinks.Load("", sinks.Options{Kinds: []sinks.Kind{{Name: "console", New: func(sinks.Setup) sinks.Sink { return nil }}}})
		m.must(err)
		m.must(dispatcher.Restore(state.Backlog))

		kept := map[string]bool{}
		text, err := json.Marshal(state.Watch)
		m.must(err)
		addValues(kept, "", text)
		for _, page := range dispatcher.Undelivered() {
			text, err := page.MarshalBinary()
			m.must(err)
			addValues(kept, "", text)
		}
		for value := range saved {
			// A sink's last error is not restored, nor are the notes of one that is not in the config.
			if !kept[value] && !kept[".known"+value] && !strings.HasPrefix(value, ".standing") && !strings.HasPrefix(value, ".notes") && !strings.HasPrefix(value, ".sink=") {
				t.Errorf("format %d has lost %s", format, value)
			}
		}
		if len(saved) < 100 {
			t.Errorf("format %d has only %d values", format, len(saved))
		}
	}
}

// loadFixture fills the store, and returns the values of all its parts.
func (m *model) loadFixture(format int) map[string]bool {
	text, err := os.ReadFile(fmt.Sprintf("../test/e2e/testdata/state-format-%d.json", format))
	m.must(err)
	var fixture corev1.SecretList
	m.must(json.Unmarshal(text, &fixture))
	values := map[string]bool{}
	for _, secret := range fixture.Items {
		if record := (ledger.Record{Version: "1", Data: secret.Data}); secret.Name == "jobherald-state" {
			m.store.HeadRecord = record
		} else {
			m.store.Chunks[secret.Name] = record
		}
		for _, data := range secret.Data {
			if unzipper, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
				part, err := io.ReadAll(unzipper)
				m.must(err)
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
