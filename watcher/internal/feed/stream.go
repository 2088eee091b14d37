package feed

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

var errStreamCut = errors.New("the API server's stream of objects ended before the last one")

// Read hands take the collection as of one moment, in the order of the server's keys, and returns take's error.
//
// A collection that is longer than the first page comes as a stream. The server walks the rest of a collection for
// each page, so the time that pages take grows with the square of its size. A stream can break off, as in a burst.
// Then take gets an error, and is called again with pages.
func (s Source[O]) Read(ctx context.Context, take func(Pages[O]) error) error {
	streamBroke := false
	err := take(func(yield func(Page[O], error) bool) {
		first, err := s.list(ctx, metav1.ListOptions{Limit: smallPage})
		if err != nil || first.Continue == "" {
			yield(first, err)
			return
		}
		began := false
		for page, err := range s.streamedPages(ctx) {
			if err != nil && !began { // as without the WatchList feature, or the right to watch
				s.Pages(ctx)(yield)
				return
			}
			began, streamBroke = true, err != nil
			if !yield(page, err) {
				return
			}
		}
	})
	if streamBroke {
		return take(s.Pages(ctx))
	}
	return err
}

// streamedPages is Pages by a watch that begins with every object. Only the last page has a version.
func (s Source[O]) streamedPages(ctx context.Context) Pages[O] {
	return func(yield func(Page[O], error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stalled := time.AfterFunc(requestTime, cancel)
		defer stalled.Stop()
		stream, err := s.Watch(ctx, metav1.ListOptions{
			SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
		})
		if err != nil {
			yield(Page[O]{}, err)
			return
		}
		defer stream.Stop()
		for {
			stalled.Reset(requestTime)
			page, err := s.nextPage(stream)
			isLast := err != nil || page.ResourceVersion != ""
			if !yield(page, err) || isLast {
				return
			}
		}
	}
}

func (s Source[O]) nextPage(stream watch.Interface) (page Page[O], err error) {
	for added := 0; added < smallPage; {
		change, isOpen := <-stream.ResultChan()
		if !isOpen {
			return Page[O]{}, errStreamCut
		}
		switch object, err := objectOf[O](change); {
		case err != nil:
			return Page[O]{}, err
		case change.Type == watch.Added:
			added++
			if s.keeps(object) {
				page.Items = append(page.Items, object)
			}
		case change.Type != watch.Bookmark: // it has gone on to changes, and left the end unmarked
			return Page[O]{}, errStreamCut
		case object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			page.ResourceVersion = object.GetResourceVersion()
			return page, nil
		}
	}
	return page, nil
}
