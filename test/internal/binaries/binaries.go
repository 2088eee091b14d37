// Package binaries gets the programs that the tests run, once, into a cache.
package binaries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	etcdVersion = "3.6.17" // as test/tools/etcd pins it
	// The newest API server needs etcd's progress notifications.
	oldestEtcd = "3.5.13"

	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
)

// Paths says where the programs are.
type Paths struct{ Etcd, APIServer, ControllerManager string }

type fetcher struct {
	cache      string
	releaseURL string
	progress   func(string)
}

func newFetcher(progress func(string)) (fetcher, error) {
	cache := os.Getenv("JOBHERALD_CACHE")
	if cache == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return fetcher{}, fmt.Errorf("%w; set JOBHERALD_CACHE to a folder for the control plane's programs", err)
		}
		cache = filepath.Join(base, "jobherald")
	}
	cache, err := filepath.Abs(cache)
	if err == nil {
		err = os.MkdirAll(cache, 0o750)
	}
	return fetcher{cache, "https://dl.k8s.io/release", progress}, err
}

// Get takes each program from PATH if its version fits, and otherwise fetches it. See [Kubernetes] for that version.
func Get(ctx context.Context, progress func(string)) (Paths, error) {
	f, err := newFetcher(progress)
	if err != nil {
		return Paths{}, err
	}
	dir, err := f.kubernetes(ctx)
	if err != nil {
		return Paths{}, err
	}
	etcd, err := f.etcd(ctx)
	return Paths{etcd, filepath.Join(dir, apiServer), filepath.Join(dir, controllerManager)}, err
}

// etcd is built from source, because the packaged builds are too old for this API server.
func (f fetcher) etcd(ctx context.Context) (string, error) {
	if path := onPath(ctx, "etcd", oldestEtcd); path != "" {
		return path, nil
	}
	return f.built(ctx, "etcd", etcdVersion, "go.etcd.io/etcd/server/v3")
}

// cached fills the named folder aside and then moves it into place, so that it is whole or absent.
func (f fetcher) cached(name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(f.cache, name)
	if exists(dir) {
		return dir, nil
	}
	scratch, err := os.MkdirTemp(f.cache, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	if err := fill(scratch); err != nil {
		return "", err
	}
	if err := os.Rename(scratch, dir); err != nil && !exists(dir) { // another process may have been faster
		return "", err
	}
	return dir, nil
}

func (f fetcher) fromConda(ctx context.Context, dir string, packages []string, version string, names ...string) error {
	for _, tool := range []string{"micromamba", "conda"} {
		if _, err := exec.LookPath(tool); err != nil {
			continue
		}
		f.progress("Fetching " + strings.Join(names, ", ") + " " + version + " from conda-forge (once)")
		prefix := filepath.Join(dir, "env")
		args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
		for _, name := range packages {
			args = append(args, name+"="+version)
		}
		err := run(ctx, dir, tool, args...)
		for _, name := range names {
			if err == nil {
				err = os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(dir, name))
			}
		}
		return errors.Join(err, os.RemoveAll(prefix))
	}
	return errors.New("neither micromamba nor conda is on PATH")
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// versionOf is empty for a program that is absent or does not tell.
func versionOf(ctx context.Context, path string) string {
	args := []string{"--version"}
	if filepath.Base(path) == "kubectl" {
		args = []string{"version", "--client"}
	}
	output, _ := exec.CommandContext(ctx, path, args...).Output()
	return versionNumber.FindString(string(output))
}

func onPath(ctx context.Context, name, oldest string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		return ""
	}
	if found, err := version.ParseGeneric(versionOf(ctx, path)); err != nil || found.LessThan(version.MustParseGeneric(oldest)) {
		return ""
	}
	return path
}

// run has the program keep its temporary files in scratch, which is removed even after an interruption.
func run(ctx context.Context, scratch, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "TMPDIR="+scratch)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
