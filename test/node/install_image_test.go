//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/repo"
)

const (
	imageRepository = "localhost/jobherald"
	imageVersion    = "v0.0.0-test"
	imageRevision   = "0123abcd"
)

// builderFile stands in for the golang image, which cannot be pulled. The toolchain and its caches are mounted.
const builderFile = `FROM scratch
COPY busybox /bin/sh
COPY ca-certificates.crt /etc/ssl/certs/
ENV PATH=/usr/local/go/bin GOMODCACHE=/go/pkg/mod GOCACHE=/go/cache GOPROXY=off GOTOOLCHAIN=local GOTMPDIR=/ HOME=/
`

// loadImage builds the Dockerfile with `make image`, and puts the result on the node.
var loadImage = sync.OnceValue(func() error {
	ctx, dir := context.Background(), filepath.Join(shared.Dir, "builder")
	if _, err := exec.LookPath("buildah"); err != nil {
		return errors.New("buildah is missing; on Debian: apt-get install buildah")
	}
	busybox, err := exec.LookPath("busybox")
	if err := errors.Join(err, os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(builderFile), 0o600)); err != nil {
		return err
	}
	goEnv, err := child.Output(ctx, nil, "go", "-C", repo.Path(), "env", "GOROOT", "GOMODCACHE", "GOCACHE")
	if err != nil {
		return err
	}
	folders, archive := strings.Split(goEnv, "\n"), filepath.Join(dir, "jobherald.tar")
	args := fmt.Sprintf("--pull-never --build-arg BUILDER_IMAGE=localhost/builder -v '%s:/usr/local/go:ro' -v '%s:/go/pkg/mod' -v '%s:/go/cache'",
		folders[0], folders[1], folders[2])
	image := imageRepository + ":" + imageVersion
	for _, command := range [][]string{
		{"cp", busybox, "/etc/ssl/certs/ca-certificates.crt", dir},
		{"buildah", "build", "--tag", "localhost/builder", dir},
		{"make", "-C", repo.Path(), "image", "DOCKER=buildah", "IMAGE=" + image, "VERSION=" + imageVersion, "REVISION=" + imageRevision, "ARGS=" + args},
		{"buildah", "push", image, "docker-archive:" + archive + ":" + image},
	} {
		// buildah's store is under /var/lib, which is the sandbox's own.
		if _, err := child.Output(ctx, []string{"STORAGE_DRIVER=vfs", "BUILDAH_ISOLATION=chroot"}, command[0], command[1:]...); err != nil {
			return err
		}
	}
	return shared.ImportImage(ctx, archive)
})
