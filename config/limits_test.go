package config_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/config"
)

// The daemon reads a changed file under its memory limit.
func TestAFileOfTinyValuesIsRefusedBeforeItIsDecoded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("cluster: a\nx-keys: {"+strings.Repeat("a,", 500_000)+"}"), 0o600); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := config.Options{}.Load(path, nil)
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), ":2: the file has too many keys") || allocated > 32 {
		t.Errorf("got %v after allocating %d MiB", err, allocated)
	}
}
