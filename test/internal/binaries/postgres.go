package binaries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const postgresVersion = "17"

// Postgres returns the folder that holds initdb and postgres: the one on PATH, Debian's, or else one from conda-forge.
func Postgres(ctx context.Context, progress func(string)) (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	f, err := newFetcher(progress)
	if err != nil {
		return "", err
	}
	dir, err := f.cached("postgresql-"+postgresVersion, func(dir string) error {
		tool, err := exec.LookPath("micromamba")
		if err != nil {
			tool, err = exec.LookPath("conda")
		}
		if err != nil {
			return errors.New("cannot get PostgreSQL; install it (on Debian: apt-get install postgresql), or install micromamba")
		}
		progress("Fetching PostgreSQL " + postgresVersion + " from conda-forge (once)")
		// Its programs need the rest of their environment where it was made, so only a link is moved into place.
		prefix := filepath.Join(f.cache, fmt.Sprint("postgresql-env-", os.Getpid()))
		err = run(ctx, dir, tool, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "postgresql="+postgresVersion)
		if err != nil {
			return errors.Join(err, os.RemoveAll(prefix))
		}
		return os.Symlink(filepath.Join(prefix, "bin"), filepath.Join(dir, "bin"))
	})
	return filepath.Join(dir, "bin"), err
}
