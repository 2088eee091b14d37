package annotations

import (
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
