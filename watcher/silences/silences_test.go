package silences

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestATargetThatWouldNotSilenceWhatWasMeantIsRefused(t *testing.T) {
	for target, want := range map[string]string{
		"billing":                   "Namespace billing <nil>",
		"billing/invoices":          "Series billing/invoices <nil>",
		"billing/migrate-20261226":  "Series billing/migrate-20261226 <nil>",
		"billing/":                  "lacks the series",
		"billing/invoices-29969400": `name its series, as in "billing/invoices"`,
	} {
		silence := Silence{CreatedAt: time.Date(2026, time.December, 26, 0, 0, 0, 0, time.UTC)}
		err := silence.SetTarget(target)
		if got := fmt.Sprint(silence.Describe(), " ", err); !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", target, got, want)
		}
	}
}

func TestAValueFarPastTheLimitIsNotDecodedAndCostsNoOtherSilence(t *testing.T) {
	const sound = "namespace: billing\nendsAt: 2999-01-01T00:00:00Z\n"
	all := decodeAll(map[string]string{
		"commented": sound + "# " + strings.Repeat("x", 2*maxEntryBytes),
		"huge":      sound + "comment: {" + strings.Repeat("a,", 500_000) + "}",
	})
	if len(all.Silences) != 1 || !strings.Contains(fmt.Sprint(all.Problems), "silence huge has no effect: it is longer than") {
		t.Errorf("got %v and %.200v", all.Silences, all.Problems)
	}
}
