package clip_test

import (
	"testing"

	"github.com/jobherald/jobherald/config/clip"
)

func TestTextIsCutBetweenCharactersInEachUnit(t *testing.T) {
	for _, c := range []struct {
		unit               clip.Unit
		text               string
		limit              int
		prefix, head, tail string
	}{
		{clip.Bytes, "aé😀éa", 10, "aé😀éa", "aé😀éa", "aé😀éa"},
		{clip.Bytes, "aé😀éa", 9, "aé😀é", "aé…", "…éa"},
		{clip.Bytes, "a\xffbcd\xffe", 6, "abcd", "ab…", "…de"},
		{clip.Characters, "aé😀éa", 5, "aé😀éa", "aé😀éa", "aé😀éa"},
		{clip.Characters, "aé😀éa", 4, "aé😀é", "aé😀…", "…😀éa"},
		{clip.UTF16, "aé😀éa", 4, "aé😀", "aé…", "…éa"},
		{clip.Characters, "ab", 0, "", "…", "…"},
	} {
		got := [3]string{c.unit.Prefix(c.text, c.limit), c.unit.Head(c.text, c.limit), c.unit.Tail(c.text, c.limit)}
		if want := [3]string{c.prefix, c.head, c.tail}; got != want {
			t.Errorf("%q in %d of unit %d: got %q, want %q", c.text, c.limit, c.unit, got, want)
		}
	}
}
