package main

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// copyToDisk copies a program, and leaves none of the copy in the page cache.
func copyToDisk(from, to string) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = file.Write(program)
	return errors.Join(err, file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
