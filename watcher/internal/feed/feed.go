// Package feed follows one kind of object: it lists, watches, resumes, and lists again when it must.
//
// An informer will not do. It cannot resume from a saved version, so it never sees
// what came and went while no one was watching, and it keeps every object in memory.
//
// Of this module, it may import only config/clock.
package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config/clock"
)

// WatchTime is how long a watch lasts by default. The server sends a bookmark just before a watch ends, so short
// watches keep the version of a quiet namespace well inside the 75 seconds of history that a busy server has.
const WatchTime = 20 * time.Second

const (
	// Nothing marks the end of a replay, but it comes at once and without a pause.
	replayPause = 200 * time.Millisecond
	// trialTime is the length of a watch that follows one that opened and then failed. Only its end shows that the server is there.
	trialTime = 2 * time.Second

	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
	refusedPause = 10 * time.Second
)

// Handler takes what the feed sees, one call at a time.
type Handler[O metav1.Object] interface {
	// Listed takes the whole collection, in place of a history that cannot be had.
	// It returns the list's version, from which the feed goes on.
	Listed(ctx context.Context, pages Pages[O]) (string, error)
	// Resuming says that changes are about to be replayed, up to the server's present version.
	Resuming(present string)
	// Changed takes one change. In a bookmark, only the object's version is set.
	Changed(change watch.EventType, object O)
	// Health is given nil when a watch works, and otherwise the error that the feed will retry.
	Health(err error)
	// Current says that the feed has caught up with the server, or is no longer sure to be.
	Current(isCurrent bool)
}

// SlowRequest is how long a request may go unanswered before the handler is given ErrSlow. The feed goes on waiting.
const SlowRequest = 15 * time.Second

// ErrSlow reaches Health also while Listed waits for a page.
var ErrSlow = fmt.Errorf("a request has had no answer for %s", SlowRequest)

var (
	errNoHistory   = errors.New("the server does not have the history")
	errHandlerBusy = errors.New("the watch ran out while the handler was busy")
	errUnanswered  = errors.New("the API server left the watch unanswered")
	errClosed      = errors.New("the API server closed the watch")
)

// Run feeds handler the changes after version, or starts with a list if version is empty.
// It returns when ctx ends.
func Run[O metav1.Object](ctx context.Context, source Source[O], version string, handler Handler[O]) {
	f := &feed[O]{handler: handler, version: version, pause: firstPause}
	f.source = source.whenSlow(SlowRequest, func() {
		f.setCurrent(false)
		handler.Health(ErrSlow)
	})
	for {
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		f.setCurrent(false)
		if errors.Is(err, errHandlerBusy) {
			continue // no outage: a command's output may be waiting in a pager
		}
		if isExpired(err) {
			f.version = ""
			if !f.isFresh {
				continue // no outage, and until the list a Job could come and go unseen
			}
		}
		handler.Health(err)
		if !clock.Sleep(ctx, wait.Jitter(f.pause, 0.5)) {
			return
		}
		if apierrors.IsForbidden(err) {
			f.pause = min(2*f.pause, refusedPause)
		} else {
			f.pause = min(2*f.pause, longestPause)
		}
	}
}

type feed[O metav1.Object] struct {
	source  Source[O]
	handler Handler[O]
	version string
	pause   time.Duration
	// present is the server's version when the feed last started.
	present   string
	isCurrent bool
	// isFresh means that the feed has come no further than its list, so that another list is unlikely to help.
	isFresh bool
	// isOnTrial means that an open watch is not enough to go by, because the last one brought nothing and failed.
	isOnTrial bool
}

func isExpired(err error) bool {
	return errors.Is(err, errNoHistory) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
}

func (f *feed[O]) setCurrent(isCurrent bool) {
	if f.isCurrent != isCurrent {
		f.isCurrent = isCurrent
		f.handler.Current(isCurrent)
	}
}

// isBehind reports whether version comes before other, or cannot be compared with it.
func isBehind(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err != nil || order < 0
}

// follow returns only with an error.
func (f *feed[O]) follow(ctx context.Context) error {
	if err := f.start(ctx); err != nil {
		return err
	}
	for {
		if err := f.watch(ctx); err != nil {
			return err
		}
		f.pause = firstPause
	}
}

func (f *feed[O]) start(ctx context.Context) error {
	if f.version == "" {
		f.isFresh = true
		return f.source.Read(ctx, func(pages Pages[O]) error {
			version, err := f.handler.Listed(ctx, pages)
			if err == nil {
				f.version, f.present = version, version
			}
			return err
		})
	}
	page, err := f.source.list(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	// After etcd is restored from a backup, a watch from the future would stay silent without an error.
	f.present = page.ResourceVersion
	if isBehind(f.present, f.version) {
		return errNoHistory
	}
	f.handler.Resuming(f.present)
	return nil
}
