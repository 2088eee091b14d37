package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func (f *feed[O]) watch(ctx context.Context) error {
	lasts := cmp.Or(f.source.watchTime, WatchTime)
	if f.isOnTrial {
		lasts = trialTime
	}
	ctx, cancel := context.WithTimeout(ctx, lasts+WatchTime) // in case the server has silently gone
	defer cancel()
	unanswered := time.AfterFunc(requestTime, cancel)
	began, from := time.Now(), f.version
	stream, err := f.source.Watch(ctx, metav1.ListOptions{
		ResourceVersion:     f.version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(lasts / time.Second)),
	})
	if !unanswered.Stop() && err != nil {
		return errUnanswered
	} else if err != nil {
		return err
	}
	defer stream.Stop()
	if !f.isOnTrial {
		f.handler.Health(nil)
	}

	err = f.receive(ctx, stream)
	broughtNothing := f.version == from
	// client-go hands out a watch that ends at once when the connection breaks.
	// One that has brought changes was closed for falling behind, which a pause would make worse.
	endedAtOnce := broughtNothing && time.Since(began) < time.Second
	switch {
	case err == nil && ctx.Err() != nil: // client-go closes the stream then
		err = errUnanswered
	case err == nil && endedAtOnce:
		err = errClosed
	}
	if err == nil {
		f.trust()
		return nil
	}
	hasAgedOut := isExpired(err) && !f.isFresh
	isRoutine := hasAgedOut || errors.Is(err, errHandlerBusy)
	neverWorked := broughtNothing && !isRoutine
	if neverWorked || errors.Is(err, errUnanswered) {
		f.isOnTrial = true
	}
	return err
}

// trust follows a sign that the watch works: a change, a bookmark, or an end in its own time.
func (f *feed[O]) trust() {
	if f.isOnTrial {
		f.handler.Health(nil)
	}
	f.isOnTrial, f.isFresh = false, false
}

func (f *feed[O]) receive(ctx context.Context, stream watch.Interface) error {
	for {
		var paused <-chan time.Time
		switch {
		case f.isOnTrial:
		case !f.isCurrent && isBehind(f.version, f.present):
			paused = time.After(replayPause)
		default:
			f.setCurrent(true)
		}
		if ctx.Err() != nil {
			return errHandlerBusy
		}
		select {
		case <-ctx.Done():
			return errUnanswered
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
			f.trust()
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
