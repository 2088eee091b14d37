package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/jobherald/jobherald/test/internal/child"
)

// Busybox is the image that a real node starts with, made from this machine's static busybox.
// No image can be pulled.
const Busybox = "busybox:local"

// ImportImage loads a docker-archive or OCI archive onto the real node.
func (c *Cluster) ImportImage(ctx context.Context, archive string) error {
	_, err := c.ctr(ctx, "images", "import", archive)
	return err
}

func (c *Cluster) ctr(ctx context.Context, args ...string) (string, error) {
	return child.Output(ctx, nil, c.node.programs.Ctr, append([]string{"--address", "/run/containerd/containerd.sock", "--namespace", "k8s.io"}, args...)...)
}

func (c *Cluster) importBusybox(ctx context.Context) error {
	program, readErr := os.ReadFile(c.node.programs.Busybox)
	applets, listErr := child.Output(ctx, nil, c.node.programs.Busybox, "--list")
	files := []tarEntry{
		{Header: tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}},
		{Header: tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}},
		tarFile("bin/busybox", program),
	}
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			files = append(files, tarEntry{Header: tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}})
		}
	}
	layer, layerErr := tarOf(files...)
	// The image also serves as every Pod's sandbox, which is why it sleeps by default.
	const config = `{"architecture": %q, "os": "linux", "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`
	archive, archiveErr := tarOf(
		tarFile("manifest.json", []byte(`[{"Config": "config.json", "RepoTags": ["`+Busybox+`"], "Layers": ["layer.tar"]}]`)),
		tarFile("config.json", fmt.Appendf(nil, config, runtime.GOARCH, sha256.Sum256(layer))),
		tarFile("layer.tar", layer),
	)
	if err := errors.Join(readErr, listErr, layerErr, archiveErr, os.WriteFile(c.file("busybox.tar"), archive, 0o600)); err != nil {
		return err
	}
	return c.ImportImage(ctx, c.file("busybox.tar"))
}

type tarEntry struct {
	tar.Header
	content []byte
}

func tarFile(name string, content []byte) tarEntry {
	return tarEntry{tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}, content}
}

func tarOf(entries ...tarEntry) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		if err := writer.WriteHeader(&entry.Header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(entry.content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return archive.Bytes(), err
}
