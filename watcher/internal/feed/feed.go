// Package feed follows one kind of object: it lists, watches, resumes, and lists again when it must.
//
// An informer will not do. It cannot resume from a saved version, so it never sees
// what came and went while no one was watching, and it keeps every object in memory.
package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// The server sends a bookmark just before a watch ends. Short watches keep the version
	// of a quiet namespace well inside the 75 seconds of history that a busy server has.
	watchTime = 20 * time.Second
	// Nothing marks the end of a replay, but it comes at once and without a pause.
	replayPause = 200 * time.Millisecond

	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
	refusedPause = 10 * time.Second
)

// Handler takes what the feed sees, one call at a time.
type Handler[O metav1.Object] interface {
	// Listed takes the whole collection, in place of a history that cannot be had.
	// It returns the list's version, from which the feed goes on.
	Listed(ctx context.Context, pages iter.Seq2[Page[O], error]) (string, error)
	// Resuming says that changes are about to be replayed, up to the server's present version.
	Resuming(present string)
	// Changed takes one change. In a bookmark, only the object's version is set.
	Changed(change watch.EventType, object O)
	// Health is given nil when a watch is open, and otherwise the error that the feed will retry.
	Health(err error)
	// Current says that the feed has caught up with the server, or is no longer sure to be.
	Current(isCurrent bool)
}

var (
	errNoHistory = errors.New("the server does not have the history")
	errHeldUp    = errors.New("the watch ran out while the handler was busy")
)

// Run feeds handler the changes after version, or starts with a list if version is empty.
// It returns when ctx ends.
func Run[O metav1.Object](ctx context.Context, source Source[O], version string, handler Handler[O]) {
	f := &feed[O]{source: source, handler: handler, version: version, pause: firstPause}
	for {
		resumed := f.version != ""
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		f.setCurrent(false)
		if f.streamBroke {
			continue // no outage: a burst can cut a stream, and pages come next
		}
		if errors.Is(err, errHeldUp) {
			continue // no outage: a command's output may be waiting in a pager
		}
		if errors.Is(err, errNoHistory) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			if f.version = ""; resumed {
				continue // until the list, a Job could come and go unseen
			}
		} else {
			handler.Health(err)
		}
		if !Sleep(ctx, wait.Jitter(f.pause, 0.5)) {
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
	present     string
	isCurrent   bool
	streamBroke bool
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
		began, from := time.Now(), f.version
		if err := f.watch(ctx); err != nil {
			return err
		}
		// client-go hands out a watch that ends at once when the connection breaks.
		// One that has brought changes was closed for falling behind, which a pause would make worse.
		if time.Since(began) < time.Second && f.version == from {
			return errors.New("the API server closed the watch")
		}
		f.pause = firstPause
	}
}

func (f *feed[O]) start(ctx context.Context) error {
	if f.version == "" {
		version, err := f.handler.Listed(ctx, f.all(ctx))
		if err == nil {
			f.version, f.present = version, version
		}
		return err
	}
	page, err := f.source.list(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	// After etcd is restored from a backup, a watch from the future would stay silent without an error.
	if f.present = page.ResourceVersion; isBehind(f.present, f.version) {
		return errNoHistory
	}
	f.handler.Resuming(f.present)
	return nil
}

func (f *feed[O]) watch(ctx context.Context) error {
	lasts := cmp.Or(f.source.WatchTime, watchTime)
	ctx, cancel := context.WithTimeout(ctx, lasts+watchTime) // in case the server has silently gone
	defer cancel()
	stream, err := f.source.Watch(ctx, metav1.ListOptions{
		ResourceVersion:     f.version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(lasts / time.Second)),
	})
	if err != nil {
		return err
	}
	defer stream.Stop()
	f.handler.Health(nil)
	for {
		var paused <-chan time.Time
		if !f.isCurrent && isBehind(f.version, f.present) {
			paused = time.After(replayPause)
		} else {
			f.setCurrent(true)
		}
		if ctx.Err() != nil {
			return errHeldUp
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-paused:
			f.setCurrent(true)
		case change, open := <-stream.ResultChan():
			if !open {
				return nil
			}
			object, err := objectOf[O](change)
			if err != nil {
				return err
			}
			if change.Type == watch.Bookmark || f.source.keeps(object) {
				f.handler.Changed(change.Type, object)
			}
			f.version = object.GetResourceVersion()
		}
	}
}

func objectOf[O metav1.Object](change watch.Event) (O, error) {
	object, ok := change.Object.(O)
	switch {
	case change.Type == watch.Error:
		return object, apierrors.FromObject(change.Object)
	case !ok:
		return object, fmt.Errorf("the watch sent a %T", change.Object)
	}
	return object, nil
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
