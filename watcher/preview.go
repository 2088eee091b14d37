package watcher

import (
	"context"

	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

var (
	// ErrNotFound is wrapped by the error for a Job that is not there, or a selector that matches none.
	ErrNotFound = tracker.ErrNotFound
	// ErrNotReported is wrapped by the error for a Job that the config or an annotation silences.
	ErrNotReported = tracker.ErrNotReported
)

// Preview returns the events that one Job's present state gives, as if none had been sent. It only reads.
func Preview(ctx context.Context, opts Options, namespace, name string) ([]Notice, error) {
	env, err := opts.env()
	if err != nil {
		return nil, err
	}
	found, err := tracker.Preview(ctx, env, namespace, name)
	var notices []Notice
	for _, n := range found {
		notices = append(notices, noticeOf(n))
	}
	return notices, err
}
