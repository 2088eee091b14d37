// Package e2e tests the real binary on one control plane, where each test keeps to its own namespaces.
// Run it with `make test-e2e`.
package e2e

import (
	"testing"

	"github.com/jobherald/jobherald/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
