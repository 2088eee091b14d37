package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/jobherald/jobherald/config/yamlfile"
)

func TestADocumentThatExpandsPastTheLimitIsRefused(t *testing.T) {
	var nested strings.Builder
	for i := range 30 {
		fmt.Fprintf(&nested, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	const expanded = "aliases (*name) written out: the limit is 1 MiB"
	for name, c := range map[string]struct{ text, want string }{
		"values within it":      {"x: [" + strings.Repeat("1,", 16_000) + "]", ""},
		"many values, no alias": {"x: [" + strings.Repeat("1,", 16_200) + "]", "too many keys and values: the limit is 1 MiB"},
		"aliases of aliases":    {"a0: &a0 []\n" + nested.String(), expanded},
		"an alias in itself":    {"x: &x [*x]", expanded},
	} {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(c.text), &document); err != nil {
			t.Fatal(err)
		}
		_, err := yamlfile.CheckExpanded(1, &document)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAFileMayBeAsLargeAsTheLimit(t *testing.T) {
	for size, fits := range map[int]bool{1 << 20: true, 1<<20 + 1: false} {
		text, err := yamlfile.Read("a.yaml", strings.NewReader(strings.Repeat("a", size)), 1)
		if fits != (err == nil) || fits != (len(text) == size) {
			t.Errorf("%d bytes give %d, and %v", size, len(text), err)
		}
	}
}
