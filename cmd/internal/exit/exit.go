// Package exit gives errors their exit codes.
//
// It may import watcher, and no other package of cmd.
package exit

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/daemon"
)

// The exit codes. Scripts depend on them.
const (
	Failed      = 1
	Usage       = 2
	Timeout     = 3
	NotFound    = 4
	Stuck       = 5
	Cluster     = 6
	State       = 7
	Interrupted = 130 // as a shell gives for SIGINT
)

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// With gives err, if there is one, its exit code.
func With(code int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, code}
}

// Silent is for an exit code whose reason has already been printed.
func Silent(code int) error { return exitError{errors.New(""), code} }

// FromWatcher gives an error from the watcher package its exit code.
func FromWatcher(err error) error {
	switch {
	case errors.Is(err, daemon.ErrUnusableState):
		return With(State, err)
	case errors.Is(err, daemon.ErrUnsaved):
		return With(Failed, err)
	case errors.Is(err, daemon.ErrNoInstance), errors.Is(err, watcher.ErrNotFound):
		return With(NotFound, err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err): // the manifest is at fault
		return With(Usage, err)
	}
	return With(Cluster, err)
}

// AfterSignal is for the error of a command that was told to stop. That error only shows where it was cut short,
// unless it says what is left behind.
func AfterSignal(err error) error {
	switch code, _ := CodeOf(err); {
	case code == 0, code == Interrupted:
		return err
	case errors.Is(err, daemon.ErrUnanswered):
		return With(Interrupted, fmt.Errorf("interrupted: %w", err))
	}
	return With(Interrupted, errors.New("interrupted"))
}

// CodeOf returns the exit code of err. An error that was given none is about flags or arguments, and known is false.
func CodeOf(err error) (code int, known bool) {
	if err == nil {
		return 0, true
	}
	coded, ok := errors.AsType[exitError](err)
	if ok {
		return coded.code, true
	}
	return Usage, false
}
