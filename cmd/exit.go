package cmd

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/watcher"
)

// The exit codes. Scripts depend on them.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitTimeout     = 3
	exitNotFound    = 4
	exitStuck       = 5
	exitCluster     = 6
	exitState       = 7
	exitInterrupted = 130 // as a shell gives for SIGINT
)

// errSaid is for an exit code whose reason is already in the output.
var errSaid = errors.New("")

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
	case errors.Is(err, watcher.ErrNoInstance), errors.Is(err, watcher.ErrNotFound):
		return exitWith(exitNotFound, err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err): // the manifest is at fault
		return exitWith(exitUsage, err)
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
