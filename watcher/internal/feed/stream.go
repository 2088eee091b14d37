package feed

import (
	"context"
	"errors"
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// A page of a stream costs no request, so it can be smaller.
const streamedPageSize = 20

var errStreamCut = errors.New("the API server's stream of objects ended before the last one")

// all lists the collection, as a stream if it is longer than a page. The server walks the rest of
// a collection for each page, so the time that pages take grows with the square of its size.
func (f *feed[O]) all(ctx context.Context) iter.Seq2[Page[O], error] {
	return func(yield func(Page[O], error) bool) {
		if !f.streamBroke { // whatever cut the last one may cut every one
			if page, err := f.source.list(ctx, metav1.ListOptions{Limit: pageSize}); err != nil || page.Continue == "" {
				yield(page, err)
				return
			}
			if f.stream(ctx, yield) {
				return
			}
		}
		f.streamBroke = false
		f.source.Pages(ctx)(yield)
	}
}

// stream reports false if it has yielded nothing, as on a server without the WatchList feature.
func (f *feed[O]) stream(ctx context.Context, yield func(Page[O], error) bool) (began bool) {
	for page, err := range f.source.streamedPages(ctx) {
		if err != nil && !began {
			return false
		}
		if began, f.streamBroke = true, err != nil; !yield(page, err) {
			break
		}
	}
	return true
}

// streamedPages is Pages by a watch that begins with every object. Only the last page has a version.
func (s Source[O]) streamedPages(ctx context.Context) iter.Seq2[Page[O], error] {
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
			if !yield(page, err) || err != nil || page.ResourceVersion != "" {
				return
			}
		}
	}
}

func (s Source[O]) nextPage(stream watch.Interface) (page Page[O], err error) {
	for added := 0; added < streamedPageSize; {
		change, isOpen := <-stream.ResultChan()
		if !isOpen {
			return Page[O]{}, errStreamCut
		}
		switch object, err := objectOf[O](change); {
		case err != nil:
			return Page[O]{}, err
		case change.Type == watch.Added:
			if added++; s.keeps(object) {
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
