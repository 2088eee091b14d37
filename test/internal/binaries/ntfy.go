package binaries

import (
	"context"
	"fmt"
	"runtime"
)

const ntfyVersion = "2.21.0"

// Ntfy returns the one on PATH, or else fetches the pinned version.
func Ntfy(ctx context.Context, progress func(string)) (string, error) {
	release := "https://github.com/binwiederhier/ntfy/releases/download/v" + ntfyVersion
	url := fmt.Sprintf("%s/ntfy_%s_%s_%s.tar.gz", release, ntfyVersion, runtime.GOOS, runtime.GOARCH)
	return tool{"ntfy", ntfyVersion, "ntfy", url, release + "/checksums.txt"}.get(ctx, progress)
}
