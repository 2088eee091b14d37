package binaries

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
)

const (
	actionlintVersion = "1.7.12"
	shellcheckVersion = "0.11.0"
)

// Actionlint returns the one on PATH, or else fetches the pinned version.
func Actionlint(ctx context.Context, progress func(string)) (string, error) {
	files := fmt.Sprintf("https://github.com/rhysd/actionlint/releases/download/v%[1]s/actionlint_%[1]s", actionlintVersion)
	url := fmt.Sprintf("%s_%s_%s.tar.gz", files, runtime.GOOS, runtime.GOARCH)
	return tool{"actionlint", actionlintVersion, "actionlint", url, files + "_checksums.txt"}.get(ctx, progress)
}

// Shellcheck returns the one on PATH, or else conda-forge's. Its makers publish no checksums.
func Shellcheck(ctx context.Context, progress func(string)) (string, error) {
	const name = "shellcheck"
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	f, err := newFetcher(progress)
	if err != nil {
		return "", err
	}
	dir, err := f.cached(name+"-"+shellcheckVersion, func(dir string) error {
		return f.fromConda(ctx, dir, []string{name}, shellcheckVersion, name)
	})
	if err != nil {
		return "", fmt.Errorf("cannot get shellcheck; install it (on Debian: apt-get install shellcheck): %w", err)
	}
	return filepath.Join(dir, name), nil
}
