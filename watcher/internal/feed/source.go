package feed

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// A decoded object is many times its size on the wire, and a page of them sets the peak of memory.
	// So pages are small until the size of the objects is known, and in a stream, where they cost no request.
	smallPage, largePage = 5, 100
	pageBytes            = 1 << 20

	requestTime = time.Minute
)

// Page is part of a list.
type Page[O metav1.Object] struct {
	metav1.ListMeta
	Items []O
	// LargestBytes is the encoded size of its largest object, or 0 if that is not known.
	LargestBytes int
}

// Pages is a list. It ends at its first error.
type Pages[O metav1.Object] = iter.Seq2[Page[O], error]

// Source is one collection on the API server.
type Source[O metav1.Object] struct {
	List  func(context.Context, metav1.ListOptions) (Page[O], error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)

	watchTime time.Duration // zero for WatchTime
	keep      func(O) bool
}

// Untyped lets collections of different types go to one handler.
func Untyped[O metav1.Object](s Source[O]) Source[metav1.Object] {
	untyped := Source[metav1.Object]{Watch: s.Watch, watchTime: s.watchTime}
	untyped.List = func(ctx context.Context, opts metav1.ListOptions) (Page[metav1.Object], error) {
		typed, err := s.List(ctx, opts)
		page := Page[metav1.Object]{ListMeta: typed.ListMeta, LargestBytes: typed.LargestBytes}
		for _, object := range typed.Items {
			page.Items = append(page.Items, object)
		}
		return page, err
	}
	if s.keep != nil {
		untyped.keep = func(object metav1.Object) bool {
			typed, ok := object.(O)
			return ok && s.keep(typed)
		}
	}
	return untyped
}

// Lasting has each watch last for d.
func (s Source[O]) Lasting(d time.Duration) Source[O] {
	s.watchTime = d
	return s
}

// Where has the server narrow the collection by a field selector.
func (s Source[O]) Where(fields string) Source[O] {
	return s.with(func(opts *metav1.ListOptions) { opts.FieldSelector = fields })
}

// Labelled has the server narrow the collection by a label selector. It reports an object that stops matching as deleted.
func (s Source[O]) Labelled(selector string) Source[O] {
	return s.with(func(opts *metav1.ListOptions) { opts.LabelSelector = selector })
}

func (s Source[O]) with(narrow func(*metav1.ListOptions)) Source[O] {
	all := s
	s.List = func(ctx context.Context, opts metav1.ListOptions) (Page[O], error) {
		narrow(&opts)
		return all.List(ctx, opts)
	}
	s.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		narrow(&opts)
		return all.Watch(ctx, opts)
	}
	return s
}

// whenSlow calls report, from another goroutine, for each request that is still unanswered after patience. The request goes on.
func (s Source[O]) whenSlow(patience time.Duration, report func()) Source[O] {
	all := s
	watchOver := func() (end func()) {
		reported := make(chan struct{})
		timer := time.AfterFunc(patience, func() {
			defer close(reported)
			report()
		})
		return func() {
			if !timer.Stop() {
				<-reported // so that the caller never runs beside the report
			}
		}
	}
	s.List = func(ctx context.Context, opts metav1.ListOptions) (Page[O], error) {
		defer watchOver()()
		return all.List(ctx, opts)
	}
	s.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		defer watchOver()()
		return all.Watch(ctx, opts)
	}
	return s
}

// Only passes over the objects that keep does not hold for.
func (s Source[O]) Only(keep func(O) bool) Source[O] {
	all := s
	s.List = func(ctx context.Context, opts metav1.ListOptions) (Page[O], error) {
		page, err := all.List(ctx, opts)
		page.Items = slices.DeleteFunc(page.Items, func(object O) bool { return !keep(object) })
		return page, err
	}
	s.keep = keep
	return s
}

func (s Source[O]) keeps(object O) bool { return s.keep == nil || s.keep(object) }

// Pages lists the collection as of one moment, with a request for each page. Read is faster for a long one.
func (s Source[O]) Pages(ctx context.Context) Pages[O] {
	return func(yield func(Page[O], error) bool) {
		opts := metav1.ListOptions{Limit: smallPage}
		for {
			page, err := s.list(ctx, opts)
			isLast := err != nil || page.Continue == ""
			if !yield(page, err) || isLast {
				return
			}
			opts.Continue, opts.Limit = page.Continue, int64(min(max(pageBytes/(page.LargestBytes+1), smallPage), largePage))
		}
	}
}

func (s Source[O]) list(ctx context.Context, opts metav1.ListOptions) (Page[O], error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	return s.List(ctx, opts)
}

// EachPage hands take the pages of a list, each object cut down by trim, and returns the list's version.
func EachPage[O metav1.Object, T any](pages Pages[O], trim func(O) (T, bool), take func([]T)) (version string, err error) {
	for page, err := range pages {
		if err != nil {
			return "", err
		}
		version = cmp.Or(version, page.ResourceVersion)
		trimmed := make([]T, 0, len(page.Items))
		for _, object := range page.Items {
			if small, wanted := trim(object); wanted {
				trimmed = append(trimmed, small)
			}
		}
		take(trimmed)
	}
	return version, nil
}
