package binaries

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// releaseServer serves each program's name as its content. With tamper, the checksums no longer fit.
func releaseServer(t *testing.T, tamper string) *httptest.Server {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, isSum := strings.CutSuffix(path.Base(r.URL.Path), ".sha256"); isSum {
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte(name)))
		} else {
			fmt.Fprint(w, name+tamper)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestWithoutCondaTheReleaseIsDownloadedOnce(t *testing.T) {
	server := releaseServer(t, "")
	f := fetcher{t.TempDir(), server.URL, func(string) {}}
	for range 2 {
		dir, err := f.kubernetes(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if content, _ := os.ReadFile(filepath.Join(dir, controllerManager)); string(content) != controllerManager {
			t.Errorf("the cache holds %q", content)
		}
		server.Close()
	}
}

func TestADownloadWithTheWrongChecksumIsNotKept(t *testing.T) {
	f := fetcher{t.TempDir(), releaseServer(t, "!").URL, func(string) {}}
	if _, err := f.kubernetes(t.Context()); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v, want an error about the checksum", err)
	}
	if left, _ := os.ReadDir(f.cache); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
}

func TestAProgramOnPathIsUsedOnlyIfNewEnough(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for found, want := range map[string]string{"3.4.16": "", "3.5.21": filepath.Join(dir, "etcd")} {
		if err := os.WriteFile(filepath.Join(dir, "etcd"), []byte("#!/bin/sh\necho etcd Version: "+found), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := onPath(t.Context(), "etcd", oldestEtcd); got != want {
			t.Errorf("etcd %s: got %q, want %q", found, got, want)
		}
	}
}
