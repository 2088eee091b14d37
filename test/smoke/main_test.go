// Package smoke is the end-to-end part of `make test`: a path from a real API server to each sink, and little else.
package smoke

import (
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
