package ledger

import (
	"compress/gzip"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

type spelled string

func (s spelled) encode(w io.Writer) error {
	_, err := io.WriteString(w, string(s))
	return err
}

// readSpelled reads a state that has a first part and then shards.
func readSpelled(t *testing.T, parts ...spelled) state.State {
	t.Helper()
	l, h := New(nil, ""), head{Shards: len(parts) - 1}
	for _, text := range parts {
		p, err := l.packer.pack(text, gzip.BestSpeed)
		if err != nil {
			t.Fatal(err)
		}
		h.Parts = append(h.Parts, p)
	}
	loaded, err := l.readState(t.Context(), h, nil)
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Watch.State
}

// The fixture of format 3 is too small to have outdated records, so this spells out how they are stored.
func TestTheMarksOfFormat3KeepTheirMeaning(t *testing.T) {
	loaded := readSpelled(t, `{"known":{},"outdated":{"1":"BQE="}}`,
		`{"series":{"j":{},"i":{},"h":{},"g":{},"f":{},"e":{},"d":{},"c":{},"b":{},"a":{}}}`, `{"series":{"k":{}}}`)
	if got := strings.Join(slices.Sorted(maps.Keys(loaded.Series)), ""); got != "acdefgik" {
		t.Errorf("the records %s count, want all but the first, third and ninth of the first shard", got)
	}
}
