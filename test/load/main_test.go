// Package load holds the tests that take the whole machine. Their daemon has no race detector.
// Run it with `make test-load`.
package load

import (
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
