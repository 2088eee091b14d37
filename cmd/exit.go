package cmd

import (
	"errors"

	"github.com/jobherald/jobherald/watcher"
)

// The exit codes. Scripts depend on them.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitTimeout  = 3
	exitNotFound = 4
	exitCluster  = 6
	exitState    = 7
)

type exitError struct {
	error
	code int
}

// exitWith gives err, if there is one, its exit code.
func exitWith(code int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, code}
}

// fromWatcher gives an error from the watcher package its exit code.
func fromWatcher(err error) error {
	switch {
	case errors.Is(err, watcher.ErrUnusableState):
		return exitWith(exitState, err)
	case errors.Is(err, watcher.ErrNoInstance):
		return exitWith(exitNotFound, err)
	}
	return exitWith(exitCluster, err)
}

// exitCodeOf takes an error without a code of its own for one about flags or arguments.
func exitCodeOf(err error) (code int, known bool) {
	if err == nil {
		return 0, true
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code, true
	}
	return exitUsage, false
}
