package binaries

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestWithoutCondaAToolComesFromItsArchiveIfTheChecksumFits(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("JOBHERALD_CACHE", t.TempDir())
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	err := files.AddFS(fstest.MapFS{"linux/LICENSE": {Data: []byte("terms")}, "linux/helm": {Data: []byte("the program")}})
	if err := errors.Join(err, files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"helm.tar.gz": {Data: archive.Bytes()},
		"right":       {Data: fmt.Appendf(nil, "%x  helm.tar.gz\n", sha256.Sum256(archive.Bytes()))},
		"wrong":       {Data: fmt.Appendf(nil, "%x  helm.tar.gz\n", sha256.Sum256(nil))},
	}))
	defer server.Close()
	get := func(checksums string) (string, error) {
		return tool{"helm", "1", "helm", server.URL + "/helm.tar.gz", server.URL + checksums}.get(t.Context(), func(string) {})
	}

	if _, err := get("/wrong"); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v, want an error about the checksum", err)
	}
	path, err := get("/right")
	if content, _ := os.ReadFile(path); err != nil || string(content) != "the program" {
		t.Errorf("got %q, %v", content, err)
	}
}
