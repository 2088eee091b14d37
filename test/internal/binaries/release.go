package binaries

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/jobherald/jobherald/test/internal/fetch"
)

// fromRelease downloads the official builds, which exist only for Linux.
func (f fetcher) fromRelease(ctx context.Context, dir, version string, names []string) error {
	for _, name := range names {
		f.progress("Downloading " + name + " " + version + " (once)")
		url := fmt.Sprintf("%s/v%s/bin/%s/%s/%s", f.releaseURL, version, runtime.GOOS, runtime.GOARCH, name)
		if err := downloadChecked(ctx, url, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func downloadChecked(ctx context.Context, url, path string) error {
	var published strings.Builder
	if err := fetch.To(ctx, url+".sha256", &published); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o700)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(fetch.To(ctx, url, io.MultiWriter(file, hash)), file.Close()); err != nil {
		return err
	}
	if !strings.HasPrefix(published.String(), hex.EncodeToString(hash.Sum(nil))) {
		return fmt.Errorf("%s does not match its published checksum", url)
	}
	return nil
}
