package binaries

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/jobherald/jobherald/test/internal/fetch"
)

const (
	helmVersion         = "4.2.0"
	prometheusVersion   = "2.42.0"
	alertmanagerVersion = "0.25.0"
)

// tool is a program that comes from conda-forge if it has a package there, or else from its makers' archive.
type tool struct{ name, version, condaPackage, archiveURL, checksumsURL string }

// Helm returns the one on PATH, or else fetches the pinned version.
func Helm(ctx context.Context, progress func(string)) (string, error) {
	url := fmt.Sprintf("https://get.helm.sh/helm-v%s-%s-%s.tar.gz", helmVersion, runtime.GOOS, runtime.GOARCH)
	return tool{"helm", helmVersion, "kubernetes-helm", url, url + ".sha256sum"}.get(ctx, progress)
}

// Promtool returns the one on PATH, or else fetches the pinned version.
func Promtool(ctx context.Context, progress func(string)) (string, error) {
	return ofPrometheus("promtool", "prometheus", prometheusVersion).get(ctx, progress)
}

// Alertmanager returns the one on PATH, also under Debian's name for it, or else fetches the pinned version.
func Alertmanager(ctx context.Context, progress func(string)) (string, error) {
	if path, err := exec.LookPath("prometheus-alertmanager"); err == nil {
		return path, nil
	}
	return ofPrometheus("alertmanager", "alertmanager", alertmanagerVersion).get(ctx, progress)
}

func ofPrometheus(name, project, version string) tool {
	release := fmt.Sprintf("https://github.com/prometheus/%s/releases/download/v%s", project, version)
	url := fmt.Sprintf("%s/%s-%s.%s-%s.tar.gz", release, project, version, runtime.GOOS, runtime.GOARCH)
	return tool{name, version, "", url, release + "/sha256sums.txt"}
}

func (t tool) get(ctx context.Context, progress func(string)) (string, error) {
	if path, err := exec.LookPath(t.name); err == nil {
		return path, nil
	}
	f, err := newFetcher(progress)
	if err != nil {
		return "", err
	}
	dir, err := f.cached(t.name+"-"+t.version, func(dir string) error {
		var condaErr error
		if t.condaPackage != "" {
			condaErr = f.fromConda(ctx, dir, []string{t.condaPackage}, t.version, t.name)
			if condaErr == nil {
				return nil
			}
		}
		progress("Downloading " + t.name + " " + t.version + " (once)")
		if err := t.fromArchive(ctx, dir); err != nil {
			return fmt.Errorf("cannot get %s; install it on PATH:\n%w", t.name, errors.Join(condaErr, err))
		}
		return nil
	})
	return filepath.Join(dir, t.name), err
}

func (t tool) fromArchive(ctx context.Context, dir string) error {
	var published strings.Builder
	var archive bytes.Buffer
	if err := errors.Join(fetch.To(ctx, t.checksumsURL, &published), fetch.To(ctx, t.archiveURL, &archive)); err != nil {
		return err
	}
	if !strings.Contains(published.String(), fmt.Sprintf("%x  %s", sha256.Sum256(archive.Bytes()), path.Base(t.archiveURL))) {
		return fmt.Errorf("%s does not match its published checksum", t.archiveURL)
	}
	unzipped, err := gzip.NewReader(&archive)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("looking for %s in %s: %w", t.name, t.archiveURL, err)
		}
		if path.Base(header.Name) == t.name {
			program, err := io.ReadAll(files)
			return errors.Join(err, os.WriteFile(filepath.Join(dir, t.name), program, 0o700))
		}
	}
}
