package state_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

func TestLabelsGiveBackTheirMapAndAreStoredAsOne(t *testing.T) {
	for _, want := range []map[string]string{
		{"team": "billing"},
		{"empty": "", "a": "b", "b": "a", "example.com/" + strings.Repeat("long", 70): strings.Repeat("\x00é\"", 9000)},
	} {
		labels := state.LabelsOf(want)
		for key, value := range want {
			if got, found := labels.Lookup(key); !found || got != value {
				t.Errorf("%.20s is %.20q, %v", key, got, found)
			}
		}
		if labels.Has("billing") || labels.Has("") {
			t.Error("a value is taken for a key")
		}
		stored, _ := json.Marshal(labels)
		asMap, _ := json.Marshal(want)
		var loaded state.Labels
		if err := json.Unmarshal(asMap, &loaded); err != nil || string(stored) != string(asMap) || loaded != labels || !maps.Equal(loaded.Map(), want) {
			t.Errorf("%.80s is stored as %.80s, and loaded as %.80q, %v", asMap, stored, loaded, err)
		}
	}
}
