package store_test

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

func TestAFileThatWasReadOnlyIsWrittenAgain(t *testing.T) {
	t.Parallel()
	// Root may write to any file. The thread stays locked, and so ends with the test.
	runtime.LockOSThread()
	const nobody = 65534
	_ = syscall.Setfsuid(nobody) // it does nothing for another user
	d := blankSQLite(t)
	d.fail("before")
	d.must(d.Close())
	for _, path := range []string{d.opts.SQLite, filepath.Dir(d.opts.SQLite)} {
		mode := ok(os.Stat(path))(d).Mode().Perm()
		d.must(os.Chmod(path, mode&^0o222))
		d = d.another()
		d.wantSetupError(d.Write(t.Context(), seriesEvents("later", "failed")), "must be allowed to write")
		d.must(os.Chmod(path, mode))
		d.fail("later")
		d.wantSeries("the series", "before later")
		d.must(d.Close())
	}
}
