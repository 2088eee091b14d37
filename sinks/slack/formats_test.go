package slack

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// The dispatcher passes a note's value through unread, so only this package can tell that a stored field was renamed or dropped.
func TestEveryValueOfASavedNoteSurvivesALoad(t *testing.T) {
	t.Parallel()
	values := savedNoteValues(t)
	if len(values) == 0 {
		t.Fatal("the fixtures hold no notes")
	}
	// No fixture was saved in the moment between a post and the update of its first message.
	values = append(values, json.RawMessage(`{"told":"uid_verdict"}`))
	for _, saved := range values {
		var loaded note
		if err := json.Unmarshal(saved, &loaded); err != nil {
			t.Fatal(err)
		}
		kept, err := json.Marshal(loaded)
		var want, got any
		if err != nil || json.Unmarshal(saved, &want) != nil || json.Unmarshal(kept, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("saved as %s\nbecame   %s (%v)", saved, kept, err)
		}
	}
}

// savedNoteValues reads the notes in the Secrets that each release saved, from format 3 on. Package saved migrates those of format 2.
func savedNoteValues(t *testing.T) (values []json.RawMessage) {
	t.Helper()
	paths, _ := filepath.Glob("../../test/e2e/testdata/state-format-[3-9].json")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var secrets struct {
			Items []struct{ Data map[string][]byte }
		}
		if err := json.Unmarshal(text, &secrets); err != nil {
			t.Fatal(err)
		}
		for _, secret := range secrets.Items {
			for _, data := range secret.Data {
				unzipper, err := gzip.NewReader(bytes.NewReader(data))
				if err != nil {
					continue // the manifest, its checksum or the format's number
				}
				var page struct {
					Sink  string
					Notes map[string]struct{ Value json.RawMessage }
				}
				if err := json.NewDecoder(unzipper).Decode(&page); err != nil {
					t.Fatal(err)
				}
				for _, note := range page.Notes {
					if isThread := page.Sink == "chat" && !strings.Contains(string(note.Value), `"posts"`); isThread {
						values = append(values, note.Value)
					}
				}
			}
		}
	}
	return values
}
